package observe

import (
	"encoding/json"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"hawser.dev/hawser/agent/internal/live"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/redact"
)

// Bounds on what status says of one drifted object.
const (
	maxFields      = 20
	maxFieldLength = 256
	maxValueLength = 200
)

// A driftResult is the result of comparing one object. It is reused until the object or its manifest changes, or retryAt comes.
type driftResult struct {
	apply.Drift
	// seen is what the watch said just before the comparison, and digest that of the manifest.
	seen   live.ObjectState
	digest string

	wanted    []string // the applied values of the fields that differ
	since     time.Time
	retryAt   time.Time
	failures  int
	postponed bool // it was not repaired, because of the repairBackoff
}

// A driftState says what the watches and the last comparison tell of one object.
type driftState string

const (
	// notEnforced is an object that is being written, so that there is nothing to compare it with yet.
	notEnforced   driftState = "NotEnforced"
	watchStarting driftState = "WatchStarting"
	unwatched     driftState = "Unwatched"
	// clean is an object that is as it was applied.
	clean driftState = "Clean"
	// resolved is an object whose drift has ended with no repair: it was changed back, or is a Job that its TTL removed.
	resolved driftState = "Resolved"
	// alreadyCompared is an object that has not changed since a comparison whose result still holds.
	alreadyCompared driftState = "AlreadyCompared"
	// candidate is an object that may have drifted, and has to be compared.
	candidate driftState = "Candidate"
)

// classify returns an object's state. The last result is nil if there is none.
func classify(o observedObject, last *driftResult, now time.Time) driftState {
	switch {
	case !o.entry.Enforced() || o.lagging:
		return notEnforced
	case o.WatchState == live.Starting:
		return watchStarting
	case o.WatchState == live.Unwatched:
		return unwatched
	case (o.unchanged || o.intact) && (last == nil || !last.Found()):
		return clean
	case last != nil && last.stillHolds(o, now):
		return alreadyCompared
	case o.unchanged && last.seen.Unchanged(o.ref.GroupKind(), o.Baseline):
		return candidate // Only an audit saw this drift, so only a comparison can clear it.
	case o.unchanged || (o.entry.Expires && !o.Present()):
		return resolved
	}
	return candidate
}

func (r *driftResult) stillHolds(o observedObject, now time.Time) bool {
	if !r.retryAt.IsZero() && !now.Before(r.retryAt) {
		return false
	}
	return r.digest == o.entry.Digest && r.seen.Terminating == o.Terminating && r.seen.Unchanged(o.ref.GroupKind(), o.Baseline)
}

func (r *driftResult) toStatus() v1alpha1.Drift {
	d := v1alpha1.Drift{
		ObjectRef:  v1alpha1.ObjectRef(r.Ref),
		Missing:    r.Missing,
		FieldCount: int32(len(r.Fields)),
		Wanted:     r.wanted,
		Manager:    r.Manager,
		Since:      metav1.NewTime(r.since).Rfc3339Copy(),
		Contested:  r.postponed,
	}
	for _, field := range r.Fields[:min(len(r.Fields), maxFields)] {
		d.Fields = append(d.Fields, status.Truncate(field, maxFieldLength))
	}
	if r.Manager != "" { // Otherwise no field has one.
		for _, difference := range r.Differences[:min(len(r.Differences), maxFields)] {
			d.Managers = append(d.Managers, difference.Manager)
		}
	}
	if r.Err != nil {
		d.Error = status.Line(r.Err.Error())
	}
	return d
}

func sortByRef(results []*driftResult) {
	slices.SortFunc(results, func(a, b *driftResult) int { return a.Ref.Compare(b.Ref) })
}

// firstByRef returns the first few results, as status shows them.
func firstByRef(results []*driftResult, limit int) (drifts []v1alpha1.Drift) {
	sortByRef(results)
	for _, r := range results[:min(len(results), limit)] {
		drifts = append(drifts, r.toStatus())
	}
	return drifts
}

// wantedValues returns what was applied in each drifted field, as JSON, or "" if nothing was.
// The values are masked for a Secret, and for every object of an App whose manifests may hold secrets.
func wantedValues(manifest []byte, drift apply.Drift, mayHoldSecrets bool) (values []string) {
	var tree fields.Tree
	if kjson.Unmarshal(manifest, &tree) != nil {
		return nil
	}
	for _, difference := range drift.Differences[:min(len(drift.Differences), maxFields)] {
		value, rendered := fields.Pointer(difference.InManifest).Get(tree)
		switch {
		case drift.Ref.Kind == "Secret" || (rendered && mayHoldSecrets):
			values = append(values, redact.Mask)
		case !rendered:
			values = append(values, "")
		default:
			text, _ := json.Marshal(value) // It has just been decoded from JSON.
			values = append(values, status.Truncate(string(text), maxValueLength))
		}
	}
	return values
}
