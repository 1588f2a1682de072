package local

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/install"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
)

func ownerOf(app *v1alpha1.HawserApp) apply.Owner {
	return apply.Owner{Instance: cmp.Or(app.Status.Instance, "default"), Namespace: app.Namespace, Name: app.Name}
}

func agentNamespaceOf(app *v1alpha1.HawserApp) string {
	return cmp.Or(app.Status.AgentNamespace, install.Namespace)
}

// appJob returns the job for a dry run of an App that the agent syncs, without an inventory.
func (r *Run) appJob(ctx context.Context) (engine.Job, error) {
	job, err := r.job(ctx, ownerOf(r.App))
	if err != nil {
		return job, err
	}
	target, err := r.Target(ctx)
	job.Applier = asAgent(job.Applier, r.App, target)
	return job, err
}

// asAgent adds to an App's applier what the agent would, and makes it a dry run.
func asAgent(a apply.Applier, app *v1alpha1.HawserApp, target *kube.Client) apply.Applier {
	a.Cluster = (*apply.Cluster)(target)
	a.DryRun = true
	a.Confirm = ""
	a.Prune.Protected = []apply.Ref{{Kind: "Namespace", Name: agentNamespaceOf(app)}}
	return a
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

// addCopies gives a job the Secrets of target.copySecrets. Those that it cannot compare it takes out
// of the state, or their copies would show as prunes.
func (r *Run) addCopies(ctx context.Context, job *engine.Job, state *inventory.State) error {
	for _, spec := range r.App.Spec.Target.CopySecrets {
		resolved, err := r.resolveCopy(ctx, (*kube.Client)(job.Applier.Cluster), spec)
		switch {
		case err == nil:
			job.Copies = append(job.Copies, resolved)
			continue
		case apierrors.IsForbidden(err):
			r.note("the copies of Secret %s are not compared: %v", spec.Name, err)
		case apierrors.IsNotFound(err):
			r.note("the sync fails until Secret %s/%s exists, which target.copySecrets names", r.App.Namespace, spec.Name)
		default:
			return fmt.Errorf("copy Secret %s/%s: %w", r.App.Namespace, spec.Name, err)
		}
		for ref := range state.Entries {
			if ref.GroupKind() == kube.Secrets.GroupKind() && ref.Name == spec.Name {
				delete(state.Entries, ref)
			}
		}
	}
	return nil
}

func (r *Run) resolveCopy(ctx context.Context, target *kube.Client, spec v1alpha1.SecretCopy) (engine.Copy, error) {
	raw, err := r.Client.Get(ctx, kube.Secrets.At(r.App.Namespace, spec.Name), kube.Full)
	data, meta, err := kube.DecodeData(kube.Secrets, raw, err)
	var existing []string
	if err == nil && slices.Contains(spec.Namespaces, engine.EveryNamespace) {
		existing, err = listNamespaces(ctx, target)
	}
	resolved := engine.CopyOf(r.App, spec, existing, ClusterOf(r.App) == "")
	resolved.Type = meta.SecretType
	resolved.Data = data
	return resolved, err
}

// listNamespaces leaves out those that are being deleted.
func listNamespaces(ctx context.Context, client *kube.Client) (names []string, err error) {
	_, err = client.List(ctx, kube.Namespaces.At("", ""), kube.ListOptions{Detail: kube.Metadata}, func(data []byte) error {
		namespace, err := kube.Decode[kube.Object](data, nil)
		if err == nil && namespace.DeletionTimestamp == nil {
			names = append(names, namespace.Name)
		}
		return err
	})
	return names, err
}
