package agent

import (
	"context"
	"time"

	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/reason"
)

// reconcile brings one App's objects and its status up to date, and returns when to do so again.
// It runs for every event that concerns the App, and sends no request if there is nothing to do.
func (r *reconciler) reconcile(ctx context.Context, object *v1alpha1.HawserApp) (requeue time.Time) {
	r.begin(ctx, object)
	defer r.status.DropCopy()

	// A deleted App removes its objects.
	if object.DeletionTimestamp != nil {
		return r.end(ctx, r.finalize(ctx))
	}

	// Find the target cluster.
	t, err := r.resolveTarget(ctx)
	if err != nil {
		r.recordTargetError(ctx, err)
		return r.end(ctx, r.writeStatus(ctx))
	}

	// A suspended App is only observed.
	if object.Suspended() {
		return r.end(ctx, r.reconcileSuspended(ctx, t))
	}

	if err := (finalizer{r.scope()}).add(ctx); err != nil {
		return r.end(ctx, err)
	}

	// Choose the revision, read its values and credentials, and sync if the schedule says so.
	job, err := r.resolveJob(ctx, t)
	switch {
	case err != nil:
		r.recordSetupError(ctx, err)
	case r.shouldSync(ctx, job):
		result := r.runSync(ctx, job)
		r.recordResult(ctx, job, result)
	}
	if job.gitIsDown() {
		r.recordOutage(ctx, job.polled.Err)
	}

	// Repair drift, judge health, and give up a rollout that has failed.
	sawHealth := r.observe(ctx, t, r.requeue)
	if (rollout{r.scope()}).rejectIfFailed(ctx, sawHealth) {
		r.chooser.rollbackEnded = false
	}

	// With nothing left to do, the App may let others go first at a commit that does not touch it, or pass over it.
	rest := rester{r.scope()}
	rest.showPace()
	writeErr := r.writeStatus(ctx)
	if err == nil && writeErr == nil && ctx.Err() == nil {
		rest.restIfIdle(job)
	}
	return r.end(ctx, writeErr)
}

func (r *reconciler) begin(ctx context.Context, object *v1alpha1.HawserApp) {
	r.object = object
	r.requeue = schedule.NewRequeue(time.Now())
	r.status.SetApp(object)
	rester{r.scope()}.wake(&r.heads, &r.passed)
	r.secrets.stale = true
	r.resolver = resolver{svc: r.svc, app: r.app, object: object, reader: r.inputs, bypassCache: r.status.ResyncRequested()}
	if r.app.relisted.Swap(false) {
		r.inventory.Recheck()
	}

	again := r.notifier.refresh(ctx, object)
	if again {
		r.requeue.At(schedule.NextPoll(object, time.Now()))
	}
	if object.DeletionTimestamp == nil {
		r.app.stats.expectPolls(!object.Suspended(), r.status.Status())
	}
}

// end returns when to reconcile again. Its error is one that status cannot show: a write to the App has failed.
func (r *reconciler) end(ctx context.Context, err error) time.Time {
	r.schedule.LookAgain(r.requeue)
	r.chooser.end(r.scope())
	rollout{r.scope()}.settleSlot()
	r.watches.releaseUnread(r.svc.apps, r.app)
	unwatched := r.inputs.ReleaseUnread()
	if unwatched {
		r.requeue.At(schedule.NextPoll(r.object, time.Now()))
	}
	if err == nil || ctx.Err() != nil {
		r.writeFailures = 0
		return r.requeue.Time()
	}
	r.writeFailures++
	r.app.log.Warn("will try again", "error", err)
	r.requeue.At(time.Now().Add(schedule.Backoff.Delay(r.writeFailures)))
	return r.requeue.Time()
}

func (r *reconciler) resolveTarget(ctx context.Context) (target, error) {
	if err := r.checkSuperseded(); err != nil {
		return target{}, err
	}
	t, err := r.target.resolve(ctx, r.resolver)
	if err != nil {
		return t, err
	}
	t.recognize(r.inventory)
	t.awaitIdentity(ctx, r.inventory, r.requeue)
	return t, r.account.check(ctx, r.resolver, t)
}

// shouldSync asks the schedule.
func (r *reconciler) shouldSync(ctx context.Context, job syncJob) bool {
	if r.restored.syncDue {
		r.restored.syncDue = false
		r.schedule.ObjectsRestored()
	}
	if r.schedule.BacksOffAtOtherCommit(job.key) && r.lastRender.isRepeatedBy(ctx, job, appsource.Of(r.object), &r.heads) {
		r.schedule.KeepBackoff(job.key)
		r.status.Release().NoteSameFailure(job.Commit)
	}
	trigger := r.schedule.Decide(job.key, schedule.Signals{
		Now:            time.Now(),
		PollPending:    job.polled.Pending || job.pending,
		GitIsDown:      job.gitIsDown(),
		RetryRequested: r.app.retryRequested.Load(),
		WaitIsOver: func(wait schedule.Wait) bool {
			return r.observer.WaitIsOver(ctx, r.observeInput(job.target), wait, r.requeue)
		},
	})
	if trigger == schedule.None {
		return false
	}
	r.app.log.Debug("syncing", "commit", job.Commit, "trigger", trigger)
	return true
}

// reconcileSuspended neither polls nor changes anything, but still reports drift and health. A resync only compares.
func (r *reconciler) reconcileSuspended(ctx context.Context, t target) error {
	r.source.unsubscribe()
	r.outside.stop()
	r.schedule.Suspended()
	r.status.RecordCancelled(r.partial.Abandon(nil))
	r.status.Release().DropClaim()
	if r.status.ResyncRequested() {
		r.observer.AuditNow()
	}
	r.status.MarkObserved()
	r.observe(ctx, t, r.requeue)
	if state := r.inventory.Peek(); state != nil && state.Rewound {
		r.status.RecordFailure(reason.InventoryUnavailable.Errorf("%w, once the App is resumed", inventory.ErrRewound))
	}
	return r.writeStatus(ctx)
}
