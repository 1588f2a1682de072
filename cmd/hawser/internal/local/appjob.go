package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/heldset"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

// Most users cannot read an App's inventory. So a diff rebuilds one from the ownership marks on
// the live objects, and leaves out what only the real inventory could predict.

// unpredictable are the annotations of objects whose names or content come from the inventory or from the agent's rights.
var unpredictable = []string{health.HookRunAnnotation, "hawser.dev/run-of", "hawser.dev/copy-of"}

var configDigests = apply.IgnoreRule{Paths: []string{
	"/spec/template/metadata/annotations/hawser.dev~1config-digest",
	"/spec/jobTemplate/spec/template/metadata/annotations/hawser.dev~1config-digest",
}}

// appJob returns the job for a dry run of an App that the agent syncs.
func (r *Run) appJob(ctx context.Context) (engine.Job, error) {
	owner := apply.Owner{Instance: cmp.Or(r.App.Status.Instance, "default"), Namespace: r.App.Namespace, Name: r.App.Name}
	job, err := r.job(ctx, owner)
	if err != nil {
		return job, err
	}
	target, err := r.Target(ctx)
	if err != nil {
		return job, err
	}
	state, err := r.rebuildInventory(ctx, target, owner)
	if err != nil {
		return job, err
	}
	a := &job.Applier
	a.Cluster = (*apply.Cluster)(target)
	a.Inventory = apply.NewInventory(readOnlyStore{state})
	a.Confirm = ""
	a.Approved = plannedDeletions(r.plan, state)
	a.Generators = nil
	a.Peers = previousNamePeers{owner, r.App.Spec.PreviousNames}
	a.Drift.Ignore = append(a.Drift.Ignore, configDigests)
	unknown, err := r.prepareGeneratedValues(ctx, job, state)
	a.Drift.Ignore = append(a.Drift.Ignore, unknown...)
	return job, err
}

// plannedDeletions returns the UIDs of what a plan deletes, so that the dry run goes past holds as an approval would. The plan may be nil.
func plannedDeletions(plan *v1alpha1.Plan, state *inventory.State) (uids []string) {
	for _, change := range cmp.Or(plan, &v1alpha1.Plan{}).Objects {
		entry, found := state.Entries[kube.Ref(change.ObjectRef)]
		if action := apply.Action(change.Action); found && (action == apply.ActionDelete || action == apply.ActionRecreate) {
			uids = append(uids, string(entry.UID))
		}
	}
	return uids
}

// Target returns a client for the cluster that holds the App's objects.
func (r *Run) Target(ctx context.Context) (*kube.Client, error) {
	ref := r.App.Spec.Target.KubeconfigSecretRef
	if ref == nil {
		return r.Client, nil
	}
	secret, err := engine.ReadSecret(r.App, &ref.LocalRef, r.read(ctx))
	if err != nil {
		return nil, err
	}
	kubeconfig, err := kube.KubeconfigIn(secret, ref.Key)
	if err != nil {
		return nil, err
	}
	config, err := kube.UntrustedConfig(kubeconfig, nil, r.Programs)
	if err != nil {
		return nil, err
	}
	return kube.ConnectUntrusted(config, nil)
}

func (r *Run) rebuildInventory(ctx context.Context, client *kube.Client, owner apply.Owner) (*inventory.State, error) {
	status := r.App.Status
	state := &inventory.State{Entries: map[kube.Ref]inventory.Entry{}, Completed: int(status.Objects)}
	if status.Commit != "" {
		state.Done.Number = 1
		state.Revision.Number = 1
	}
	for _, kind := range status.Kinds {
		if err := r.addKind(ctx, client, schema.ParseGroupKind(kind), owner, state); err != nil {
			return nil, fmt.Errorf("list the App's objects of kind %s: %w", kind, err)
		}
	}
	for _, held := range heldset.Objects(status.HeldPrune) {
		if entry, ok := state.Entries[kube.Ref(held)]; ok {
			entry.PruneState = inventory.Held
			state.Entries[kube.Ref(held)] = entry
		}
	}
	return state, nil
}

func (r *Run) addKind(ctx context.Context, client *kube.Client, kind schema.GroupKind, owner apply.Owner, state *inventory.State) error {
	resource, err := client.Find(ctx, kind.WithVersion(""), time.Time{})
	if errors.Is(err, kube.ErrNoKind) {
		return nil
	} else if err != nil {
		return err
	}
	namespaces := r.App.Status.Namespaces
	if !resource.Namespaced || int(r.App.Status.NamespaceCount) > len(namespaces) {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		options := kube.ListOptions{Labels: ownership.AppLabel + "=" + owner.ID(), Detail: kube.Metadata}
		_, err := client.List(ctx, resource.At(namespace, ""), options, func(data []byte) error {
			object, err := kube.Decode[kube.Object](data, nil)
			if err == nil && isPredictablyOwned(object, owner) {
				ref := kube.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name}
				state.Entries[ref] = inventory.Entry{
					Baseline: inventory.Baseline{UID: object.UID}, Digest: "unknown", Ephemeral: ownership.IsEphemeral(object.Annotations),
				}
			}
			return err
		})
		if apierrors.IsForbidden(err) {
			scope := cmp.Or(namespace, "the cluster")
			r.notes = append(r.notes, fmt.Sprintf("you may not list %s in %s, so their prunes are not shown", resource.Plural, scope))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func isPredictablyOwned(object *kube.Object, owner apply.Owner) bool {
	return slices.ContainsFunc(object.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == owner.Manager() }) &&
		!slices.ContainsFunc(unpredictable, func(key string) bool { return object.Annotations[key] != "" })
}

// readOnlyStore is the store of a rebuilt inventory.
type readOnlyStore struct{ state *inventory.State }

var errReadOnly = errors.New("a diff writes no inventory")

func (s readOnlyStore) Load(context.Context) ([]byte, string, error) {
	data, err := inventory.Encode(s.state)
	return data, "rebuilt", err
}

func (readOnlyStore) Save(context.Context, []byte, string) (string, error) { return "", errReadOnly }
func (readOnlyStore) Delete(context.Context) error                         { return errReadOnly }

// previousNamePeers lets a diff take objects over from the Apps in spec.previousNames. It knows of no other App.
type previousNamePeers struct {
	owner apply.Owner
	names []string
}

func (previousNamePeers) Wanted(context.Context, []apply.Ref) (map[apply.Ref]string, error) {
	return nil, nil
}

func (p previousNamePeers) Yields(_ context.Context, id string, _ apply.Ref) bool {
	return slices.ContainsFunc(p.names, func(name string) bool {
		return apply.Owner{Instance: p.owner.Instance, Namespace: p.owner.Namespace, Name: name}.ID() == id
	})
}
