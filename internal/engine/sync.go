package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/render"
)

// A Stage is a part of a sync, as status shows it.
type Stage string

// The stages, in order.
const (
	Source Stage = "Source"
	Render Stage = "Render"
	Apply  Stage = "Apply"
	Prune  Stage = "Prune"
)

// Rendered is the result of a render, with its objects moved to their namespaces.
type Rendered struct {
	Objects []apply.Object
	result  *render.Result
	remotes []render.Resolved
}

// HasRandomValues reports whether a chart made up any values for the objects.
func (r *Rendered) HasRandomValues() bool { return len(r.result.Memory) > 0 }

// Result returns the render's own result, in which no object is moved. The caller must not change it.
func (r *Rendered) Result() *render.Result { return r.result }

// Sync renders and applies, whether or not the job is up to date.
func (j *Job) Sync(ctx context.Context) (apply.Result, error) {
	rendered, err := j.RestoreAndRender(ctx)
	if err != nil {
		return apply.Result{}, err
	}
	return j.Apply(ctx, rendered)
}

// UpToDate reports whether the inventory shows that a sync would change nothing, and if so returns that sync's result.
func (j *Job) UpToDate(state *inventory.State) (apply.Result, bool) {
	recheck := j.Applier.Prune.Recheck && dependsOnCluster(state)
	if recheck || !state.Settled {
		return apply.Result{}, false
	}
	return j.AlreadySynced(state)
}

// AlreadySynced is UpToDate, but also true if a sync would only follow up on what the last one has left, such as a postponed prune.
func (j *Job) AlreadySynced(state *inventory.State) (apply.Result, bool) {
	hold := state.Hold
	confirmed := hold != nil && j.Applier.Confirm == hold.Token
	if confirmed || len(j.Extra) > 0 || !state.Synced() {
		return apply.Result{}, false
	}
	// A later revision may have begun, and failed before it wrote anything.
	if record := DecodeRecord(state.RenderRecord); record.Revision != state.History.Current().ID || !j.MatchesRecord(record) {
		return apply.Result{}, false
	}
	result := apply.Result{Digest: state.Digest}
	if hold != nil && !j.Applier.Prune.Disabled {
		result.Hold = &apply.Hold{
			Token: hold.Token, Reason: hold.Reason, Objects: state.HeldRefs(), Provisional: hold.Provisional, Minor: hold.Minor,
		}
	}
	return result, true
}

// dependsOnCluster reports whether the last sync went by something in the cluster, which a resync must look at again.
func dependsOnCluster(state *inventory.State) bool {
	ignored := state.Refs(func(e inventory.Entry) bool { return e.Ignored })
	return state.Hold != nil || len(ignored) > 0 || DecodeRecord(state.RenderRecord).Live
}

// Restore gives a chart what it needs to render as it did before: its random values, the live objects
// that may hold others, and whether it is installed.
func (j *Job) Restore(state *inventory.State) {
	j.Applier.Upgrade = j.Applier.Upgrade || state.Done.Number > 0
	j.Spec.Memory = state.ChartState
	j.Spec.Cluster = j.chartCluster(j.Applier.Upgrade)
	j.Spec.LiveObjects = newLiveObjects(j, state)
	if heldSecrets(state) { // A refusal can quote the values that are being replaced.
		WithholdObjects(&j.Applier)
	}
}

func (j *Job) chartCluster(synced bool) chartCluster {
	scope := j.scope
	scope.clusterID = j.Applier.ClusterID
	scope.ignoreRules = rulesDigest(j.Applier.Drift.Ignore)
	return chartCluster{
		client: (*kube.Client)(j.Applier.Cluster), synced: synced, began: time.Now(), scope: scope, home: j.Spec.App.Namespace,
	}
}

// Render turns the files into objects. It does not use the inventory, so it may run while something else does.
func (j *Job) Render(ctx context.Context) (*Rendered, error) {
	spec, err := j.lockedSpec()
	if err != nil {
		return nil, err
	}
	result, err := j.Renderer.Render(ctx, j.Files, spec)
	if err != nil {
		return nil, err
	}
	j.Applier.Upgrade = j.Applier.Upgrade || result.Upgrade
	j.confidential = j.confidential || mayHoldSecrets(result)
	if j.confidential {
		WithholdObjects(&j.Applier)
	}
	objects, err := j.Placement.Objects(result.Objects)
	if err != nil {
		return nil, err
	}
	markSharedCRDs(objects, result)
	remotes := slices.DeleteFunc(slices.Clone(result.Remotes), func(r render.Resolved) bool { return !j.IsRemote(r.Remote) })
	return &Rendered{Objects: append(objects, j.Extra...), result: result, remotes: remotes}, nil
}

// markSharedCRDs lets other Apps have the CRDs of a chart's crds/ too, as other releases may under Helm.
func markSharedCRDs(objects []apply.Object, result *render.Result) {
	for i, o := range result.Objects {
		objects[i].Shared = o.Kind == kube.CRDs.Kind && slices.Contains(result.SharedCRDs, o.Name)
	}
}

// Apply applies the objects that have changed, runs the hooks and prunes.
func (j *Job) Apply(ctx context.Context, rendered *Rendered) (apply.Result, error) {
	if result, err := j.saveChartState(ctx, rendered); err != nil {
		return result, err
	}
	state, err := j.inventory().Load(ctx)
	if err != nil {
		return apply.Result{}, err
	}
	record, err := json.Marshal(j.recordOf(rendered))
	if err != nil {
		return apply.Result{}, fmt.Errorf("encode the render record: %w", err)
	}
	applier := j.applierFor(rendered, state)
	applier.Notes = record
	for _, warning := range rendered.result.Warnings {
		if applier.OnEvent != nil {
			applier.OnEvent(apply.Event{Type: apply.Warning, Message: warning})
		}
	}
	return applier.Sync(ctx, rendered.Objects)
}

// Plan is [apply.Applier.Plan] for the rendered objects.
func (j *Job) Plan(ctx context.Context, rendered *Rendered) (apply.Plan, apply.Result, error) {
	state, err := j.inventory().Load(ctx)
	if err != nil {
		return apply.Plan{}, apply.Result{}, err
	}
	return j.applierFor(rendered, state).Plan(ctx, rendered.Objects)
}

func (j *Job) applierFor(rendered *Rendered, state *inventory.State) apply.Applier {
	a := j.applier()
	a.Prune.Suspicion = cmp.Or(suspicion(DecodeRecord(state.RenderRecord), rendered.result, j.Files), sourceSuspicion(state, j.Spec))
	return a
}

// RestoreAndRender is Restore, with the state of the inventory, and then Render.
func (j *Job) RestoreAndRender(ctx context.Context) (*Rendered, error) {
	state, err := j.inventory().Load(ctx)
	if err != nil {
		return nil, err
	}
	j.Restore(state)
	return j.Render(ctx)
}

func (j *Job) inventory() *inventory.Inventory { return (*inventory.Inventory)(j.Applier.Inventory) }

// applier is the job's Applier, with the generator of its copied Secrets.
func (j *Job) applier() apply.Applier {
	a := j.Applier
	if len(j.Copies) > 0 {
		a.Generators = append(slices.Clone(a.Generators), copier(j.Copies))
	}
	return a
}

// SumRepairs counts the objects that a comparison repaired, and joins the errors of the others.
func SumRepairs(drifts []apply.Drift) (repaired int, err error) {
	var errs []error
	for _, drift := range drifts {
		errs = append(errs, drift.Err)
		if drift.Repaired {
			repaired++
		}
	}
	return repaired, errors.Join(errs...)
}
