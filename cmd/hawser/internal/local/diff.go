package local

import (
	"context"
	"slices"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/redact"
)

// configDigests are what restart-on-config writes. They are keyed with a salt from the agent's inventory.
var configDigests = apply.IgnoreRule{Paths: []string{
	"/spec/template/metadata/annotations/hawser.dev~1config-digest",
	"/spec/jobTemplate/spec/template/metadata/annotations/hawser.dev~1config-digest",
}}

// Diff says what a sync would do. It writes nothing.
func (r *Run) Diff(ctx context.Context) (diff.Report, error) {
	compare := r.compareFolder
	if r.InCluster {
		compare = r.compareApp
	}
	report, err := r.collect(ctx, compare)
	if err == nil && r.chosen.plan != nil {
		report = report.WithPlan(r.chosen.plan)
	}
	return report, err
}

// Rendered returns the objects that Diff has compared, hooks included.
func (r *Run) Rendered() []kube.Ref { return r.rendered }

// collect returns the report of a comparison, with the run's notes, and with no secret in it or in the error.
func (r *Run) collect(ctx context.Context, compare func(context.Context, *collector) error) (diff.Report, error) {
	c := &collector{}
	err := compare(ctx, c)
	c.Secrets = append(c.Secrets, r.secrets...)
	if err != nil {
		return diff.Report{}, redact.Error(err, c.Secrets)
	}
	for _, m := range c.manifests {
		r.rendered = append(r.rendered, m.Ref)
	}
	c.Notes = slices.Compact(slices.Sorted(slices.Values(append(c.Notes, r.notes...))))
	return c.Build(r.App.Name), nil
}

// compareFolder dry-runs a local folder, whose inventory is the user's own.
func (r *Run) compareFolder(ctx context.Context, c *collector) error {
	job, err := r.folderJob(ctx, true)
	if err != nil {
		return err
	}
	rendered, err := job.RestoreAndRender(ctx)
	if err != nil {
		return err
	}
	if err := c.dryRun(ctx, &job, rendered); err != nil {
		return err
	}
	c.addChanges(nil)
	c.addHooks(nil, nil)
	return nil
}

// compareApp dry-runs an App that the agent syncs.
func (r *Run) compareApp(ctx context.Context, c *collector) error {
	if r.stored == nil {
		r.loadStored(ctx)
	}
	job, err := r.appJob(ctx)
	if err != nil {
		return err
	}
	known, err := r.knownState(ctx, (*kube.Client)(job.Applier.Cluster))
	if err != nil {
		return err
	}
	rendered, err := r.prepare(ctx, &job, known.State)
	if err != nil {
		return err
	}

	hooks := newHookForecast(r, placedResult{job.Placement, rendered.Result()})
	hooks.leaveEarlierRuns(ctx, known)
	others := newPeers(r)
	job.Applier.Peers = others
	job.Applier.Approved = plannedDeletions(r.chosen.plan, known.State)
	if err := c.dryRun(ctx, &job, rendered); err != nil {
		return err
	}
	c.addChanges(others)
	hooks.addTo(ctx, c)
	if len(c.changes) > 0 && engine.Confidential(r.App, nil) {
		hooks.compareWithRunning(ctx) // A field that goes may hold a secret that only that revision has.
	}
	c.maskAttempted(ctx, r, rendered.Result().Memory)

	mode := r.App.Spec.Drift.Mode
	if mode != "" && mode != v1alpha1.DriftCorrect && slices.ContainsFunc(c.changes, isUpdate) {
		r.note("drift.mode is %s, so the agent undoes a hand edit only when Git changes that object", mode)
	}
	return nil
}

func isUpdate(e apply.Event) bool { return e.Type == apply.Updated }

// prepare renders an App's job, and readies it for a dry run with the state. The state may be changed until that begins.
func (r *Run) prepare(ctx context.Context, job *engine.Job, state *inventory.State) (*engine.Rendered, error) {
	if err := r.addCopies(ctx, job, state); err != nil {
		return nil, err
	}
	a := &job.Applier
	a.Inventory = readOnly(state)
	if r.stored == nil {
		a.Generators = nil
		a.Drift.Ignore = append(a.Drift.Ignore, configDigests)
	}
	job.Restore(state)
	rendered, err := job.Render(ctx)
	if err != nil {
		return nil, err
	}
	r.secrets = append(r.secrets, rendered.Result().Secrets...)
	if !r.isExact(rendered) {
		r.note("%s", r.chosen.assumed.doubt())
	}
	unknown, err := r.ignoreUnknownValues(ctx, *job, rendered)
	a.Drift.Ignore = append(a.Drift.Ignore, unknown...)
	return rendered, err
}
