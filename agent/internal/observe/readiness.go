package observe

import (
	"context"
	"time"

	"hawser.dev/hawser/agent/internal/live"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/health"
)

// A sync that has to wait for a phase or a hook ends, and frees its worker. The
// watches tell when it is worth running again, so the wait costs no request.

// minTrackInterval keeps a sync that asks about thousands of objects from going through its whole inventory for each.
const minTrackInterval = 100 * time.Millisecond

// Readiness returns the [apply.Applier.Readiness] of one sync.
func (o *Observer) Readiness(in Input) func(context.Context, apply.Ref) apply.Readiness {
	var tracked time.Time
	return func(ctx context.Context, ref apply.Ref) apply.Readiness {
		state := in.Inventory.Peek() // The sync owns the inventory.
		if state == nil {
			return apply.Readiness{}
		}
		if isApp(ref, in.App) {
			return apply.Readiness{Ready: true}
		}
		o.NoteWrite()
		if time.Since(tracked) > minTrackInterval {
			o.view.track(in.Watcher, state)
			tracked = time.Now()
		}
		return o.readiness(ctx, in, o.view.get(ref, state.Entries[ref]))
	}
}

func (o *Observer) readiness(ctx context.Context, in Input, object observedObject) apply.Readiness {
	judged := unhealthyObject{
		Verdict: in.showable(o.health.judge(ctx, in, object, in.Checks, o.health.reads)),
		since:   o.health.unhealthySince(object, in.Status),
	}.afterTimeout(HealthTimeout(in.App), time.Now())

	if in.impersonates() {
		judged.Message = "see status.unhealthy" // What is shown there has been read with the App's rights.
	}
	aboutToBeRepaired := judged.State == health.Missing && o.drift.policy.repairs
	return apply.Readiness{
		Ready:   judged.State == health.Ready,
		Failed:  judged.State > health.Updating && !aboutToBeRepaired,
		Message: judged.Message,
	}
}

// WaitIsOver reports whether a sync that had to wait would get further now: a hook may have
// ended, an object has newly failed, or all the objects are ready.
func (o *Observer) WaitIsOver(ctx context.Context, in Input, wait schedule.Wait, requeue *schedule.Requeue) bool {
	state, err := in.Inventory.Load(ctx)
	if err != nil || o.view.watches == nil {
		return false
	}
	objects, ready := 0, 0
	for _, ref := range wait.Objects {
		object := o.view.get(ref, state.Entries[ref])
		if object.entry.PruneState != "" && !object.entry.Hook {
			continue // No watch follows an object that is being deleted. The sync has said when to look again.
		}
		if object.lagging {
			requeue.At(o.view.lagDeadline())
		}
		if object.entry.Hook {
			if hookMayHaveEnded(object) {
				return true
			}
			continue
		}
		readiness := o.readiness(ctx, in, object)
		if readiness.Failed && !wait.Failed {
			return true
		}
		objects++
		if readiness.Ready {
			ready++
		}
	}
	return objects > 0 && ready == objects
}

// hookMayHaveEnded is also true where the watch cannot tell, so that the sync looks for itself.
func hookMayHaveEnded(hook observedObject) bool {
	if hook.WatchState == live.Unwatched || hook.HealthUnknown {
		return true
	}
	return !hook.pending() && (hook.UID != hook.entry.UID || hook.Health.State != health.Updating)
}
