package agent

import (
	"cmp"
	"context"
	"errors"
	"time"

	"hawser.dev/hawser/agent/internal/handover"
	"hawser.dev/hawser/agent/internal/release"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// gatedFollowUpInterval is how often a follow-up asks a closed gate again.
const gatedFollowUpInterval = 15 * time.Second

// sync takes one revision into the cluster. runSync, below, calls it, and finds what it did in run.result.
//
// A sync never waits for a phase or a hook. It ends with reason Waiting, and the
// schedule starts another when the watches show that it would get further.
func (r *reconciler) sync(ctx context.Context, job syncJob, run *syncRun) error {
	// Doubt what may be from a backup.
	if err := r.restored.mark(ctx, r.inventory, &job.Job, r.app.renderer); err != nil {
		return err
	}

	// Open the commit, and check its signature.
	snapshot, err := job.revisions.open(ctx, job.decision.Revision)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	job.Files = snapshot.FS
	run.result.Author = snapshot.Author
	run.result.Subject = snapshot.Subject
	if err := verify(snapshot, job.signers); err != nil {
		return err
	}
	if job.isAtTip() {
		r.heads.Observe(appsource.Of(r.object), headOf(snapshot), time.Now())
	}

	// Take over the objects of the App's previous names.
	if err := r.inherit(ctx, job.Applier); err != nil {
		return err
	}

	// Skip the rest if nothing that the App reads has changed.
	state, err := r.inventory.Load(ctx)
	if err != nil {
		return err
	}
	if result, upToDate := job.UpToDate(state); upToDate {
		skip(&run.result, result, state)
		return r.compareIfRequested(ctx, job.target, run)
	}

	// Stop at a closed gate. A resync still compares what is applied.
	s := r.scope()
	err = gates{s}.check(ctx, job)
	if err == nil {
		err = r.admitter.checkQueue(s, job)
	}
	if reason.Of(err).Action() == reason.Gate {
		return cmp.Or(r.compareIfRequested(ctx, job.target, run), stopAtGate(s, job, state, &run.result, err))
	}
	if err != nil {
		return err
	}

	// Render.
	job.Base = engine.PruneBase(state, r.passed.latest(r.status.Status().Commit), job.Commit)
	rendered, err := renderJob(ctx, &job, state, run)
	r.outside.rendered(job, rendered, run.remotes)
	r.lastRender.note(rendered, err)
	if err != nil {
		return err
	}
	r.inform(&job, rendered)
	run.result.Images = engine.ImagesOf(rendered.Remotes())
	run.result.Confidential = job.IsConfidential()

	// Stop if the release was rolled back before, or waits for approval or for its turn in a group.
	err = r.admitter.admit(ctx, s, &job, rendered, &run.result)
	if reason.Of(err).Action() == reason.Gate || reason.Of(err) == reason.RolledBack {
		return cmp.Or(r.compareIfRequested(ctx, job.target, run), err)
	}
	if err != nil {
		return err
	}

	// Apply what has changed, run the hooks, and prune.
	run.setStage(engine.Apply)
	if err := r.apply(ctx, job, rendered, &run.result); err != nil {
		return err
	}
	return r.compareIfRequested(ctx, job.target, run)
}

// skip makes a sync's result that of the one before.
func skip(result *status.SyncResult, last apply.Result, state *inventory.State) {
	current := state.History.Current()
	result.Result = last
	result.Skipped = true
	result.Revision = current.ID
	result.Chart = current.Chart
}

// stopAtGate returns a closed gate's error, unless the commit is applied. Then only a follow-up waits, and the App stays Synced.
func stopAtGate(s scope, job syncJob, state *inventory.State, result *status.SyncResult, closed error) error {
	last, synced := job.AlreadySynced(state)
	if !synced || !state.FollowUp {
		return closed
	}
	s.status.SetWindow(nil)
	last.Updated = result.Updated
	last.Deadline = time.Now().Add(gatedFollowUpInterval)
	skip(result, last, state)
	return nil
}

// renderJob waits for a worker, and renders. Both can be slow, so drift is repaired meanwhile.
// If the App holds itself and the commit changes its definition, the job becomes one with that definition.
func renderJob(ctx context.Context, job *syncJob, state *inventory.State, run *syncRun) (*engine.Rendered, error) {
	render := func(job *engine.Job) (rendered *engine.Rendered, err error) {
		job.Restore(state)
		run.remotes.listenTo(job)
		run.observeDuring(func() {
			err = run.acquireWorker(ctx)
			if err == nil {
				run.setStage(engine.Render)
				rendered, err = job.Render(ctx)
			}
		})
		return rendered, err
	}
	rendered, err := render(&job.Job)
	if err != nil {
		return nil, err
	}

	final, rendered, err := job.RenderOwnDefinition(rendered, func(d revision.Definition) (*engine.Job, *engine.Rendered, error) {
		job.decision.Revision = revision.New(job.Commit, d)
		own, err := job.revisions.job(ctx, job.decision.Revision)
		if err != nil {
			return nil, nil, err
		}
		own.Files = job.Files
		own.Base = job.Base
		own.Applier.OnEvent = job.Applier.OnEvent
		own.Applier.OnSteps = job.Applier.OnSteps
		rendered, err := render(&own)
		return &own, rendered, err
	})
	job.Job = *final
	return rendered, err
}

// inform gives a job what only the agent knows.
func (r *reconciler) inform(job *syncJob, rendered *engine.Rendered) {
	remotes := engine.VersionsOf(engine.Undeclared(rendered.Remotes())).Lock()
	if job.decision.Why == release.Newest {
		r.heads.ObserveRemotes(remotes, time.Now())
	}
	if r.schedule.CompareDue() {
		r.heads.Trust()
	}
	rewound, _ := r.heads.Postponement(time.Now())
	job.Applier.Prune.Postpone = cmp.Or(rewound, family{r.scope()}.postponement(job.Commit, job.Self(rendered)))
	asker := handover.Sync{RenderKey: handover.RenderKey{Remotes: remotes}, Behind: !job.isAtTip(), Doubt: job.doubt}
	job.Applier.Peers = r.peers(job.target, asker, job.Base, job.Commit)
	job.Applier.Readiness = r.observer.Readiness(r.observeInput(job.target))
	job.Applier.NoWait = true
	if job.decision.Why == release.Rollback || job.pinsRevision { // As under Helm, going back leaves a chart's CRDs as they are.
		job.Applier.KeepShared = true
	}
}

// apply applies the job, and fills in the result.
func (r *reconciler) apply(ctx context.Context, job syncJob, rendered *engine.Rendered, result *status.SyncResult) (err error) {
	_, pruneAt := r.heads.Postponement(time.Now())
	if job.IsConfidential() {
		r.status.Release().MarkConfidential()
	}
	result.Result, err = job.Apply(ctx, rendered)
	if len(result.Unfinished) > 0 {
		result.Deadline = cmp.Or(result.Deadline, pruneAt)
	}

	// Drift detection needs to know what was applied, also after a failure halfway.
	if state, err := r.inventory.Load(ctx); err == nil && result.Applied != nil {
		r.manifests.store(state, result.Applied)
	}
	if result.Changes() > 0 || len(result.Waiting) > 0 {
		r.observer.NoteWrite()
	}
	return err
}

// runSync calls sync within the App's timeout, and shows its progress in status.
func (r *reconciler) runSync(ctx context.Context, job syncJob) status.SyncResult {
	isRetry := r.schedule.Starting(job.key)
	r.app.retryRequested.Store(false)
	r.lastRender.forget()
	r.status.SetWindow(nil)
	syncEnded := r.svc.throttle.SyncStarted()
	defer syncEnded()

	run := &syncRun{
		limiter:  job.target.cluster.syncLimiter,
		metrics:  r.svc.metrics,
		progress: startProgressReporter(ctx, r.publisher, r.object, r.status, job.Commit, isRetry),
		timeout:  timeoutOf(r.object),
	}
	run.observeDuring = func(slow func()) { r.observeDuring(ctx, job.target, run.progress, slow) }
	job.Applier.OnEvent = run.onEvent
	job.Applier.OnSteps = run.onSteps
	syncCtx := run.start(ctx, job.newResult(r.object))
	err := r.sync(syncCtx, job, run)
	result := run.finish(syncCtx, err, r.secrets.values)

	// Also after a cancellation, other Apps must learn what this one now holds and offers.
	if state, err := r.inventory.Load(ctx); err == nil && !result.Skipped {
		r.app.handover.Publish(state)
	}
	return result
}

// inherit runs once for each version of the App's spec.
func (r *reconciler) inherit(ctx context.Context, applier apply.Applier) error {
	if r.inherited == r.object.Generation {
		return nil
	}
	engine.WithholdObjects(&applier) // Nothing says what another App's objects hold.
	err := r.svc.handovers.Inherit(ctx, r.app.handover, r.object.Spec.PreviousNames, func(from ownership.Owner) error {
		return applier.Inherit(ctx, from, (*apply.Inventory)(r.svc.openInventory(from, false)))
	})
	if err != nil {
		return err
	}
	r.inherited = r.object.Generation
	return nil
}

// compareIfRequested compares every object with the cluster and repairs it, if a person has asked for a resync.
func (r *reconciler) compareIfRequested(ctx context.Context, t target, run *syncRun) error {
	if !r.schedule.CompareDue() {
		return nil
	}
	if err := run.acquireWorker(ctx); err != nil {
		return err
	}
	run.setStage(engine.Apply)
	drifts, repairs, compareErr := r.observer.Resync(ctx, r.observeInput(t))
	r.recordRepairs(repairs)
	repaired, repairErr := engine.SumRepairs(drifts)
	run.result.Updated += repaired
	if err := errors.Join(compareErr, repairErr); err != nil {
		return err
	}
	r.schedule.Compared()
	return nil
}
