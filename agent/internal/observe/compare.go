package observe

import (
	"cmp"
	"context"
	"errors"
	"time"

	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/redact"
)

// A comparison is the outcome of one call of the Comparer.
type comparison struct {
	drifts  []apply.Drift
	repairs Repairs
	err     error
}

// compareWithWorker takes a worker that syncs do not use, so that no sync stands between an edit and its repair.
func (d *driftTracker) compareWithWorker(ctx context.Context, in Input, state *inventory.State, refs []apply.Ref) comparison {
	release, err := in.Limiter.Acquire(ctx)
	if err != nil {
		return comparison{err: err}
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, in.Timeout)
	defer cancel()

	var repair func(apply.Drift) bool
	if d.policy.repairs {
		repair = func(drift apply.Drift) bool { return d.backoff.allows(drift.Ref, time.Now()) }
	}
	return d.compare(ctx, in, state, refs, repair)
}

// compare checks objects against the cluster, repairs those that repair picks, and records the results.
func (d *driftTracker) compare(
	ctx context.Context, in Input, state *inventory.State, refs []apply.Ref, repair func(apply.Drift) bool,
) comparison {
	results := make(map[apply.Ref]*driftResult, len(refs))
	for _, ref := range refs {
		seen := d.view.watches.Get(ref).ObjectState
		results[ref] = &driftResult{Drift: apply.Drift{Ref: ref}, seen: seen, digest: state.Entries[ref].Digest}
	}
	drifts, manifests, err := in.Comparer.Compare(ctx, refs, repair)
	if errors.Is(ctx.Err(), context.Canceled) {
		return comparison{err: err}
	}
	now := time.Now()
	d.lastCompare = now
	d.view.lastWrite = now

	for _, result := range results {
		result.Err = err
	}
	mask := len(drifts) > 0 && in.Confidential()
	for _, drift := range drifts {
		results[drift.Ref].Drift = drift
		results[drift.Ref].wanted = wantedValues(manifests[drift.Ref].JSON, drift, mask)
	}
	var repaired []*driftResult
	for _, result := range results {
		result.Err = redact.Error(result.Err, in.Comparer.Secrets())
		d.record(result, in.Status, repair != nil, now)
		if result.Repaired {
			repaired = append(repaired, result)
		}
	}
	return comparison{drifts: drifts, repairs: Repairs{First: firstByRef(repaired, status.MaxDriftEvents), Count: len(repaired)}, err: err}
}

// record stores the result of comparing one object, and plans when it is compared again.
func (d *driftTracker) record(result *driftResult, shown *v1alpha1.Status, repairing bool, now time.Time) {
	ref := result.Ref
	last := cmp.Or(d.results[ref], &driftResult{})
	result.since = cmp.Or(result.Time, last.since, driftedSince(shown, ref), status.Now().Time)
	d.results[ref] = result

	switch {
	case result.Repaired:
		byController := result.Manager != "" && !d.humans.Include(result.Manager)
		d.backoff.recordRepair(ref, byController, now)
		delete(d.results, ref)
	case result.Err != nil:
		result.failures = last.failures + 1
		result.retryAt = now.Add(schedule.Backoff.Delay(result.failures))
		if !result.Found() { // A comparison that failed clears no drift.
			result.Missing = last.Missing
			result.Fields = last.Fields
			result.Differences = last.Differences
			result.Manager = last.Manager
			result.wanted = last.wanted
		}
	case result.Found() && repairing && !d.backoff.allows(ref, now):
		result.postponed = true
		result.retryAt = d.backoff.postpone(ref)
	case !result.Found():
		result.since = time.Time{}
		// A clean object that the watch does not show keeps its result, or it would be a candidate for ever.
		if result.seen.Present() {
			delete(d.results, ref)
		}
		if last.postponed {
			delete(d.backoff, ref)
		}
	}
}

// driftedSince returns the time that status gives for an object's drift, so that a restart does not change it.
func driftedSince(shown *v1alpha1.Status, ref apply.Ref) time.Time {
	for _, d := range shown.Drift {
		if apply.Ref(d.ObjectRef) == ref {
			return d.Since.Time
		}
	}
	return time.Time{}
}
