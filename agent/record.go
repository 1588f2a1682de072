package agent

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/reason"
)

// recordResult gives the end of a sync to the schedule, the metrics, the log and status.
// A cancelled sync has no result yet: the next one either goes on with it, or records it as cancelled.
func (r *reconciler) recordResult(ctx context.Context, job syncJob, result status.SyncResult) {
	if ctx.Err() == nil || result.Changes() > 0 {
		r.status.RecordCancelled(r.partial.Abandon(&result))
	}
	if ctx.Err() != nil {
		r.partial.Interrupt(result)
		return
	}
	r.schedule.Finished(job.key, result.Result, result.Err, time.Now())
	r.chooser.syncEnded(job, result)
	rollout{r.scope()}.syncEnded(job, result)
	ended := result.Err == nil || reason.Of(result.Err).Action() == reason.Stall
	if ended {
		r.lastRender.forget()
	}
	if result.Err == nil {
		r.passed = passedCommits{}
	}
	if ended && len(result.Unfinished) == 0 {
		r.app.renderer.Forget() // No retry is going to reuse the render.
	}

	result = r.partial.Add(result)
	r.countAndLog(result)
	if result.Waits() && job.gitIsDown() {
		r.status.Steps().Record(result)
		return // The rest of status goes on showing the outage.
	}
	state, _ := r.inventory.Load(ctx) // Without it, status keeps what it said of the objects.
	r.status.RecordSync(result, state)
}

// recordSetupError is recordResult for an error that kept a sync from starting.
// Every reconcile meets that error again, so it is counted and logged only when it is new.
func (r *reconciler) recordSetupError(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	fromPoll := errors.Is(err, r.app.polled().Err)
	r.requeue.At(r.schedule.SetupFailed(err, fromPoll, time.Now()))
	r.showSourceError(err)
}

// recordOutage shows that Git is down, while a sync that began before goes on.
func (r *reconciler) recordOutage(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	r.schedule.OutageShown()
	r.showSourceError(err)
}

func (r *reconciler) showSourceError(err error) {
	result := status.SyncResult{Err: err, Stage: engine.Source}
	if r.status.ResyncRequested() || !r.status.HasFailure(err) {
		r.countAndLog(result)
	}
	r.status.RecordSync(result, nil)
}

// recordTargetError is recordSetupError for an App that cannot reach its objects, or must leave them alone.
func (r *reconciler) recordTargetError(ctx context.Context, err error) {
	if ctx.Err() != nil {
		return
	}
	if reason.Of(err) != reason.ClusterUnreachable { // In that case the watches stay, and tell when it is back.
		r.source.unsubscribe()
		r.outside.stop()
		r.stopObserving()
	}
	r.recordSetupError(ctx, err)
	r.status.MarkUnknown(err)
	rollout{r.scope()}.healthUnknown()
}

func (r *reconciler) countAndLog(result status.SyncResult) {
	r.app.stats.recordPoll(r.app.polled())
	r.app.stats.recordSync(result)
	logResult(r.app.log, result)
}

func logResult(log *slog.Logger, r status.SyncResult) {
	switch {
	case r.Waits():
		log.Debug("waiting", "commit", r.Commit, "for", r.Err)
	case reason.Of(r.Err) == reason.RolledBack:
		log.Info("not trying a rejected release again", "commit", r.Commit)
	case r.Err != nil:
		log.Error("sync failed", "commit", r.Commit, "reason", reason.Of(r.Err), "error", status.ErrorMessage(r.Err))
	case r.Changes() > 0 || r.Hold != nil:
		log.Info("synced", "commit", r.Commit, "revision", r.Revision,
			"created", r.Created, "updated", r.Updated, "deleted", r.Deleted, "held", r.Hold != nil)
	default:
		log.Debug("nothing to apply", "commit", r.Commit)
	}
}

// writeStatus derives the summary conditions, writes the status if it has changed, and sends the Events.
func (r *reconciler) writeStatus(ctx context.Context) error {
	if ctx.Err() != nil {
		return nil // The next reconcile is about a newer App, or the agent is stopping.
	}
	r.status.Summarize()
	err := r.publisher.publish(ctx, r.status, r.requeue)
	r.events.send(ctx, r.status.TakeEvents()...)
	return err
}
