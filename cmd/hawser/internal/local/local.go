// Package local runs the agent's sync engine on the user's machine, with the user's rights.
// It does the work of hawser diff, of hawser sync with --path or --dry-run, and of the forecast that hawser delete shows.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/clusterlist"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/redact"
	"hawser.dev/hawser/internal/revision"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// instance is the instance name in the ownership marks of objects that a local sync applies.
const instance = "cli"

// A Run is one sync or diff.
type Run struct {
	Client *kube.Client
	Pool   *render.Pool
	Limits render.Limits
	// Sources keeps the commits that were fetched. If it is nil, Fetch makes one for this run.
	Sources *source.Pool
	// App gives the settings.
	App *v1alpha1.HawserApp
	// InCluster is true if the App exists in the cluster. Otherwise it was made up for a local folder,
	// whose inventory is kept in the App's namespace.
	InCluster bool
	// Files is the root of the repository.
	Files fs.FS
	// Secrets are read in the place of the cluster's, by name. They are for an App that has yet to be created.
	Secrets map[string]engine.Data
	// Programs are the credential helpers and kubeconfig plugins that the App's Secrets may name.
	Programs []string
	// AdjustSpec gives every render the user's keys and ways of building.
	AdjustSpec func(*render.Spec) error
	// Adjust applies the command's flags to the job, after the App's settings. It is not for other revisions or Apps.
	Adjust func(*engine.Job) error

	// asDefined is the App as the cluster has it, before App was given a revision's settings or a folder's path.
	asDefined *v1alpha1.HawserApp
	// chosen is the revision that Files are from, and commit what it resolved to. Both are empty for a local folder.
	chosen selection
	commit string
	// stored is the agent's inventory, or nil if the user may not read it.
	stored *inventory.State
	// isBystander is set for an App of another namespace, which the user has not asked about.
	isBystander bool
	// renderer, if set, may hold the result of an earlier run.
	renderer *engine.Renderer

	secrets, notes []string
	rendered       []kube.Ref
}

// sibling returns a run with the same means, for another revision or App.
func (r *Run) sibling(app *v1alpha1.HawserApp) *Run {
	return &Run{
		Client: r.Client, Pool: r.Pool, Limits: r.Limits, Sources: r.Sources, Programs: r.Programs, AdjustSpec: r.AdjustSpec,
		App: app, InCluster: true,
	}
}

func (r *Run) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *Run) read(ctx context.Context) engine.Reader {
	return func(kind kube.Resource, name string) (engine.Data, error) {
		if data, given := r.Secrets[name]; given && kind == kube.Secrets {
			return data, nil
		}
		at := kind.At(r.App.Namespace, name)
		raw, err := r.Client.Get(ctx, at, kube.Full)
		if kube.IsGone(err, at) {
			return nil, nil
		}
		data, _, err := kube.DecodeData(kind, raw, err)
		return data, err
	}
}

// readTokens refuses a ServiceAccount's token, as the agent does. A user who may not read a Secret goes without.
func (r *Run) readTokens(ctx context.Context) engine.Reader {
	return func(kind kube.Resource, name string) (engine.Data, error) {
		if data, given := r.Secrets[name]; given && kind == kube.Secrets {
			return data, nil
		}
		at := kind.At(r.App.Namespace, name)
		raw, err := r.Client.Get(ctx, at, kube.Full)
		data, meta, err := kube.DecodeData(kind, raw, err)
		switch {
		case kube.IsGone(err, at):
			return nil, nil
		case apierrors.IsForbidden(err):
			return engine.Data{}, nil
		case meta.SecretType == corev1.SecretTypeServiceAccountToken:
			return nil, engine.ErrServiceAccountToken
		}
		return data, err
	}
}

// versionsFor adds the images that the agent has chosen, since it goes by more than their registries.
func (r *Run) versionsFor(spec render.Spec) revision.Versions {
	images := r.App.Status.Images
	switch {
	case r.chosen.plan != nil:
		images = r.chosen.plan.Images
	case r.chosen.newestImages:
		images = nil
	}
	chosen, versions := engine.VersionsOfImages(images), revision.Versions{}
	for _, policy := range spec.ImagePolicies {
		id := policy.Remote().ID()
		versions[id] = policy.Next(chosen[id], "")
	}
	maps.Copy(versions, r.chosen.versions)
	return versions
}

func (r *Run) job(ctx context.Context, owner apply.Owner) (engine.Job, error) {
	job, err := engine.NewJob(r.App, engine.Environment{
		Owner:           owner,
		Limits:          r.Limits,
		Renderer:        cmp.Or(r.renderer, &engine.Renderer{Pool: r.Pool}),
		ReadValues:      r.read(ctx),
		ReadCredentials: r.read(ctx),
		ReadTokens:      r.readTokens(ctx),
		Adjust:          func(job *engine.Job) error { return r.adjust(ctx, job) },
	})
	r.secrets = job.Secrets
	job.Spec.ListSecrets = true
	job.Files = r.Files
	job.Commit = r.commit
	job.Versions = r.versionsFor(job.Spec)
	job.Spec.Remotes.Clusters = func(ctx context.Context, selector string) (string, error) {
		return clusterlist.List(ctx, r.Client, r.App.Namespace, selector)
	}
	job.Spec.Remotes.Home, _ = engine.SourceOf(r.App, r.Programs, r.read(ctx)) // A user who may not read its Secret goes without.
	job.Applier.Cluster = (*apply.Cluster)(r.Client)
	job.Applier.Prune.Recheck = true
	job.Applier.Drift.KeepEdits = false
	return job, err
}

func (r *Run) adjust(ctx context.Context, job *engine.Job) error {
	if r.AdjustSpec != nil {
		if err := r.AdjustSpec(&job.Spec); err != nil {
			return err
		}
		withholdKeys(ctx, r, &job.Spec)
	}
	if r.Adjust == nil {
		return nil
	}
	return r.Adjust(job)
}

// folderJob returns the job for a local folder. A dry run compares every object anyway,
// so it needs no digest key, and creates none.
func (r *Run) folderJob(ctx context.Context, dryRun bool) (engine.Job, error) {
	owner := apply.Owner{Instance: instance, Namespace: r.App.Namespace, Name: r.App.Name}
	job, err := r.job(ctx, owner)
	job.Applier.Inventory = apply.NewInventory(inventory.NewSecrets(r.Client, owner.Namespace, owner))
	if err != nil || dryRun {
		return job, err
	}
	key, err := inventory.LoadKey(ctx, r.Client, owner.Namespace)
	job.Applier.DigestKey = key.For("digest " + owner.ID())
	return job, err
}

// Sync applies a folder. Nothing watches its objects, so it then compares the unchanged ones, as a resync does.
func (r *Run) Sync(ctx context.Context, confirm string, timeout time.Duration, onEvent func(apply.Event)) (apply.Result, error) {
	job, err := r.folderJob(ctx, false)
	if err != nil {
		return apply.Result{}, err
	}
	written := map[apply.Ref]bool{}
	job.Applier.Confirm = confirm
	job.Applier.HookTimeout = timeout
	job.Applier.RetryHooks = true
	job.Applier.OnEvent = func(e apply.Event) {
		written[e.Ref] = written[e.Ref] || e.Type == apply.Created || e.Type == apply.Updated
		e.Message = redact.Text(e.Message, r.secrets)
		onEvent(e)
	}
	result, err := job.Sync(ctx)
	if err == nil {
		err = repair(ctx, job.Applier, &result, written)
	}
	return result, redact.Error(err, r.secrets)
}

func repair(ctx context.Context, applier apply.Applier, result *apply.Result, written map[apply.Ref]bool) error {
	var unchanged []apply.Object
	for ref, object := range result.Applied {
		if !written[ref] {
			unchanged = append(unchanged, object)
		}
	}
	drifts, err := applier.Compare(ctx, unchanged, func(apply.Drift) bool { return true })
	repaired, repairErr := engine.SumRepairs(drifts)
	result.Updated += repaired
	return errors.Join(err, repairErr)
}
