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

	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/heldset"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/revision"
)

// A dry run is exact with the agent's inventory, which most users may not read. For them one is
// rebuilt from the ownership marks on the live objects, and notes say what only the agent can know.

const (
	runOfAnnotation  = "hawser.dev/run-of"
	copyOfAnnotation = "hawser.dev/copy-of"
)

// loadStored reads the agent's inventory, if the user may and there is one.
func (r *Run) loadStored(ctx context.Context) {
	state, err := inventory.New(inventory.NewSecrets(r.Client, agentNamespaceOf(r.App), ownerOf(r.App))).Load(ctx)
	if err == nil && (len(state.Entries) > 0 || len(state.ChartState) > 0) {
		r.stored = state
	}
}

// history is empty without the agent's inventory.
func (r *Run) history() revision.History { return cmp.Or(r.stored, &inventory.State{}).History }

// baseState returns a copy of the agent's inventory, or else one with no entries that has what the status tells.
func (r *Run) baseState() *inventory.State {
	if r.stored != nil {
		return r.stored.Clone()
	}
	state := &inventory.State{Entries: map[kube.Ref]inventory.Entry{}, Completed: int(r.App.Status.Objects)}
	if r.App.Status.Commit != "" {
		state.Done.Number = 1
		state.Revision.Number = 1
	}
	return state
}

// A knownState is an App's inventory, as far as the user can know it.
type knownState struct {
	*inventory.State
	// marked holds the live objects that the entries were rebuilt from. It is empty for the agent's own inventory.
	marked map[kube.Ref]*kube.Object
}

// knownState returns the agent's inventory, or else rebuilds it.
func (r *Run) knownState(ctx context.Context, target *kube.Client) (knownState, error) {
	known := knownState{State: r.baseState(), marked: map[kube.Ref]*kube.Object{}}
	if r.stored != nil {
		return known, nil
	}
	for _, kind := range r.App.Status.Kinds {
		if err := r.addKind(ctx, target, schema.ParseGroupKind(kind), known); err != nil {
			return known, fmt.Errorf("list the App's objects of kind %s: %w", kind, err)
		}
	}
	for _, held := range heldset.Objects(r.App.Status.HeldPrune) {
		known.setPruneState(kube.Ref(held), inventory.Held)
	}
	return known, nil
}

func (r *Run) addKind(ctx context.Context, client *kube.Client, kind schema.GroupKind, known knownState) error {
	resource, err := client.Find(ctx, kind.WithVersion(""), time.Time{})
	if errors.Is(err, kube.ErrNoKind) {
		return nil
	} else if err != nil {
		return err
	}
	owner := ownerOf(r.App)
	listIn := func(namespace string) error {
		options := kube.ListOptions{Labels: ownership.AppLabel + "=" + owner.ID(), Detail: kube.Metadata}
		_, err := client.List(ctx, resource.At(namespace, ""), options, func(data []byte) error {
			object, err := kube.Decode[kube.Object](data, nil)
			if err == nil && isOwned(object, owner) {
				known.add(kube.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name}, object)
			}
			return err
		})
		if apierrors.IsForbidden(err) {
			r.note("you may not list %s in %s, so their deletions are not shown", resource.Plural, cmp.Or(namespace, "the cluster"))
			return nil
		}
		return err
	}
	if !resource.Namespaced || int(r.App.Status.NamespaceCount) > len(r.App.Status.Namespaces) {
		return listIn("")
	}
	for _, namespace := range r.App.Status.Namespaces {
		if err := listIn(namespace); err != nil {
			return err
		}
	}
	return nil
}

// isOwned goes by the field manager, since controllers copy labels.
func isOwned(object *kube.Object, owner apply.Owner) bool {
	return slices.ContainsFunc(object.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == owner.Manager() })
}

func (k knownState) add(ref kube.Ref, object *kube.Object) {
	k.marked[ref] = object
	k.Entries[ref] = inventory.Entry{
		Baseline:  inventory.Baseline{UID: object.UID},
		Digest:    "unknown",
		Ephemeral: ownership.IsEphemeral(object.Annotations),
		Hook:      object.Annotations[health.HookRunAnnotation] != "",
	}
}

func (k knownState) setPruneState(ref kube.Ref, state inventory.PruneState) {
	if entry, ok := k.Entries[ref]; ok {
		entry.PruneState = state
		k.Entries[ref] = entry
	}
}

// runs returns the rebuilt entries of hooks and of run-on-sync Jobs. Their names may come from the agent's inventory.
func (k knownState) runs() (refs []kube.Ref) {
	for ref, object := range k.marked {
		if k.Entries[ref].Hook || object.Annotations[runOfAnnotation] != "" {
			refs = append(refs, ref)
		}
	}
	return refs
}

// readOnly returns an inventory with the state as it is when the inventory is first used.
func readOnly(state *inventory.State) *apply.Inventory {
	return apply.NewInventory(readOnlyStore{state})
}

type readOnlyStore struct{ state *inventory.State }

var errReadOnly = errors.New("a diff writes no inventory")

func (s readOnlyStore) Load(context.Context) ([]byte, string, error) {
	data, err := inventory.Encode(s.state)
	return data, "copy", err
}

func (readOnlyStore) Save(context.Context, []byte, string) (string, error) { return "", errReadOnly }
func (readOnlyStore) Delete(context.Context) error                         { return errReadOnly }
