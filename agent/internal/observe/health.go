package observe

import (
	"context"
	"slices"
	"strings"
	"time"

	"hawser.dev/hawser/agent/internal/live"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/redact"
)

// A healthTracker judges an App's objects, and remembers what it had to learn beyond the shared watches.
type healthTracker struct {
	view  *view
	drift *driftTracker
	pods  podWatches

	unhealthy map[apply.Ref]unhealthyObject
	// reads are the verdicts that no watch could give. Confirmed are those of watches, read again with the App's own rights.
	reads, confirmed healthResults
	// reported is true once this tracker has made a report. Until then, status may know more than it does.
	reported bool
}

func newHealthTracker(v *view, drift *driftTracker) *healthTracker {
	return &healthTracker{view: v, drift: drift, pods: podWatches{changed: v.changed}, reads: healthResults{}}
}

// check returns the App's health, or nil if status should stay as it is for now.
func (h *healthTracker) check(ctx context.Context, in Input, state *inventory.State, requeue *schedule.Requeue) *status.HealthReport {
	defer h.lookAgain(in, requeue)
	if !h.judgeAll(ctx, in, state) || ctx.Err() != nil {
		return nil
	}

	timeout, now := HealthTimeout(in.App), time.Now()
	worst := worstOf(h.unhealthy, timeout, now)
	h.confirm(ctx, in, worst)
	podsAnswered := h.pods.explain(in, worst)
	if !podsAnswered && h.justStarted() {
		return nil // Status may name a Pod's problem already.
	}
	h.reported = true

	for i := range worst {
		worst[i].Verdict = in.showable(worst[i].Verdict)
		worst[i] = worst[i].afterTimeout(timeout, now)
		worst[i].Message = redact.Text(worst[i].Message, in.Comparer.Secrets())
	}
	slices.SortFunc(worst, worstFirst)
	report := &status.HealthReport{Count: len(h.unhealthy)}
	for _, u := range worst {
		report.Worst = append(report.Worst, u.toStatus())
	}
	return report
}

// justStarted is true after a restart, for as long as the App has neither reported nor written anything.
func (h *healthTracker) justStarted() bool { return !h.reported && h.view.lastWrite.IsZero() }

// lookAgain asks for a reconcile when a result or a watch of Pods expires, or an object has been updating for too long.
func (h *healthTracker) lookAgain(in Input, requeue *schedule.Requeue) {
	h.pods.lookAgain(requeue)
	for _, results := range []healthResults{h.reads, h.confirmed} {
		for _, result := range results {
			requeue.At(result.expires)
		}
	}
	for _, u := range h.unhealthy {
		if u.SilentSince != 0 {
			requeue.At(time.Unix(u.SilentSince, 0).Add(health.StatusGrace))
		} else if u.State == health.Updating {
			requeue.At(u.since.Add(HealthTimeout(in.App)))
		}
	}
}

// judgeAll finds the objects that are not ready. It gives up, and reports false, if a watch is
// starting and status is likely to be right: it has a health, and the App has changed nothing since.
func (h *healthTracker) judgeAll(ctx context.Context, in Input, state *inventory.State) bool {
	statusIsCurrent := in.Status.Health != "" && !h.view.wroteRecently()
	checks := in.Checks
	reads, unhealthy := healthResults{}, map[apply.Ref]unhealthyObject{}
	for o := range h.view.objects(state) {
		if o.WatchState == live.Starting && statusIsCurrent {
			return false
		}
		if o.entry.Optional {
			continue
		}
		verdict := h.judge(ctx, in, o, checks, reads)
		if verdict.State == health.Ready || isApp(o.ref, in.App) {
			continue
		}
		u := unhealthyObject{Verdict: verdict, ref: o.ref, digest: o.entry.Digest, since: h.unhealthySince(o, in.Status)}
		_, wasRead := reads[o.ref]
		cameFromWatch := !wasRead && o.Present() && verdict == o.Health
		if cameFromWatch && in.impersonates() {
			u.toConfirm = new(ignoringUpdates(o))
		}
		unhealthy[o.ref] = u
	}
	h.reads = reads
	h.unhealthy = unhealthy
	return true
}

// isApp is true for an App among its own objects, which could never be ready before it is.
func isApp(ref apply.Ref, app *v1alpha1.HawserApp) bool {
	return ref.GroupKind() == kube.Apps.GroupKind() && ref.Namespace == app.Namespace && ref.Name == app.Name
}

// judge returns one object's health. If it has to read the object, it adds the result to reads.
func (h *healthTracker) judge(ctx context.Context, in Input, o observedObject, checks health.Checks, reads healthResults) health.Verdict {
	if h.drift.isTaken(o.ref) {
		return withAnotherApp
	}
	verdict := h.findVerdict(ctx, in, o, checks.For(o.ref.GroupKind()), reads)
	if verdict.SilentSince != 0 && in.Client.HasStatusSubresource(o.ref.GroupKind()) {
		return verdict.AwaitStatus(time.Now())
	}
	return verdict
}

func (h *healthTracker) findVerdict(
	ctx context.Context, in Input, o observedObject, check health.Check, reads healthResults,
) health.Verdict {
	switch sourceOfVerdict(o, check, h.drift.isMissing(o.ref), in.impersonates()) {
	case assumeReady:
		return health.Verdict{}
	case assumeUpdating:
		return health.Verdict{State: health.Updating, Message: "it has just been applied"}
	case foundMissing:
		return doesNotExist
	case removedByTTL:
		return h.judgeRemovedJob(o, in.Status)
	case fromWatch:
		return o.Health
	case readAsApp:
		o = ignoringUpdates(o)
	case readFromServer:
	}
	reads[o.ref] = h.reads.reuseOrRead(ctx, in, o, check)
	return reads[o.ref].Verdict
}

// judgeRemovedJob counts a Job that its TTL has removed as ready. But one that was seen to fail stays failed until it changes in Git.
func (h *healthTracker) judgeRemovedJob(o observedObject, shown *v1alpha1.Status) health.Verdict {
	if o.Health.State == health.Degraded {
		return health.Verdict{State: health.Degraded, Message: o.Health.Message}
	}
	if last, ok := h.lastVerdict(o); ok && last.State == health.Degraded {
		return last.Verdict
	}
	if u := shownUnhealthy(shown, o.ref); !h.reported && strings.HasPrefix(u.Message, health.JobFailed) {
		return health.Verdict{State: health.Degraded, Message: u.Message}
	}
	return health.Verdict{}
}

// lastVerdict returns how an object was last found unhealthy, unless its manifest has changed since.
func (h *healthTracker) lastVerdict(o observedObject) (unhealthyObject, bool) {
	last, ok := h.unhealthy[o.ref]
	return last, ok && last.digest == o.entry.Digest
}

func (h *healthTracker) unhealthySince(o observedObject, shown *v1alpha1.Status) time.Time {
	if last, ok := h.lastVerdict(o); ok {
		return last.since
	}
	if since := shownUnhealthy(shown, o.ref).Since.Time; !since.IsZero() && h.justStarted() {
		return since
	}
	return status.Now().Time
}

func shownUnhealthy(shown *v1alpha1.Status, ref apply.Ref) v1alpha1.Unhealthy {
	for _, u := range shown.Unhealthy {
		if apply.Ref(u.ObjectRef) == ref {
			return u
		}
	}
	return v1alpha1.Unhealthy{}
}

// confirm replaces the messages that came from a shared watch with what the App's ServiceAccount
// can read for itself, so that status shows a tenant nothing that it may not see.
func (h *healthTracker) confirm(ctx context.Context, in Input, unhealthy []unhealthyObject) {
	confirmed := healthResults{}
	for i, u := range unhealthy {
		if u.toConfirm == nil {
			continue
		}
		read := h.confirmed.reuseOrRead(ctx, in, *u.toConfirm, in.Checks.For(u.ref.GroupKind()))
		confirmed[u.ref] = read
		unhealthy[i].Message = read.Message
		unhealthy[i].Unquoted = read.Unquoted
		unhealthy[i].Pods = read.Pods
	}
	h.confirmed = confirmed
}
