package status

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
)

const (
	// MaxDrifted is how many drifted objects status names.
	MaxDrifted = 20
	// MaxDriftEvents bounds the Events of one comparison. A deleted namespace is one mistake, and not a thousand.
	MaxDriftEvents = 5
)

// A DriftReport says how an App's objects differ from what was applied.
type DriftReport struct {
	// Disabled is true if the App does not look for drift.
	Disabled bool
	// Drifted lists up to MaxDrifted of the objects that differ, by name. Count counts them all.
	Drifted []v1alpha1.Drift
	Count   int
	// Errors are those of the objects that could not be compared, by name.
	Errors []error
	// Incomplete is true if some objects are yet to be looked at, for instance because their watch is starting.
	Incomplete bool
	// Unwatched counts the objects that no working watch covers, and WatchError gives the cause for one of them.
	Unwatched  int
	WatchError error
	// Contested counts the objects whose repairs are slowed down because the change keeps coming back.
	Contested int
}

// SetDrift lists the drifted objects, and sets the Drifted condition.
func (b *Builder) SetDrift(report DriftReport) {
	if report.Incomplete && report.Count < int(b.status.DriftCount) {
		return // What status says is not yet known to be wrong.
	}
	for _, d := range firstN(newDrift(report.Drifted, b.status.Drift), MaxDriftEvents) {
		b.emit(Warning(driftReason(d), DescribeDrift(d)+adviceOn(d)))
	}
	b.status.Drift = report.Drifted
	b.status.DriftCount = int32(report.Count)

	const kind = v1alpha1.ConditionDrifted
	switch {
	case report.Disabled:
		b.set(kind, metav1.ConditionUnknown, reasonDriftDisabled, "drift.mode is Disabled")
	case report.Count > 0:
		first := report.Drifted[0]
		b.set(kind, metav1.ConditionTrue, driftReason(first), Line(DescribeDrift(first))+andMore(report.Count-1))
	case report.Unwatched > 0:
		// The first message stays, so that errors which differ only in a port number cause no write.
		if was := b.condition(kind); was.Reason != reasonNotWatched || was.ObservedGeneration != b.app.Generation {
			message := fmt.Sprintf("some objects are compared only at each poll: %v", report.WatchError)
			b.set(kind, metav1.ConditionUnknown, reasonNotWatched, Line(message))
		}
	case len(report.Errors) > 0:
		b.set(kind, metav1.ConditionUnknown, reasonNotCompared, Line(report.Errors[0].Error())+andMore(len(report.Errors)-1))
	case !report.Incomplete:
		b.set(kind, metav1.ConditionFalse, reasonNoDrift, "")
	}
}

// RecordRepair shows a drift that has been repaired.
func (b *Builder) RecordRepair(d v1alpha1.Drift) {
	b.status.LastCorrection = &v1alpha1.Correction{Drift: d, Time: Now()}
	b.emit(normal(reasonDriftCorrected, DescribeDrift(d)+", and is repaired"))
}

// newDrift returns the drift that was not shown before.
func newDrift(drifted, shown []v1alpha1.Drift) []v1alpha1.Drift {
	return slices.DeleteFunc(slices.Clone(drifted), func(d v1alpha1.Drift) bool {
		return slices.ContainsFunc(shown, func(old v1alpha1.Drift) bool {
			sameChange := old.Manager == d.Manager && slices.Equal(old.Fields, d.Fields)
			return old.ObjectRef == d.ObjectRef && sameChange && old.Contested == d.Contested
		})
	})
}

// DescribeDrift returns a sentence such as "ConfigMap shop/web was changed in /data/a by kubectl-edit at TIME".
func DescribeDrift(d v1alpha1.Drift) string {
	what, when := "was deleted", " at "
	if !d.Missing {
		what = "was changed " + describeEdits(d)
	}
	if d.Manager == "" {
		when = ", as first seen at " // The server has no record of a removal.
	}
	return fmt.Sprintf("%s %s%s%s", apply.Ref(d.ObjectRef), what, when, d.Since.UTC().Format(time.RFC3339))
}

// describeEdits returns such as "in /a, /b by kubectl-edit and in /c by kubectl-set and in 5 more fields".
func describeEdits(d v1alpha1.Drift) string {
	fieldsOf := map[string][]string{}
	for i, field := range d.Fields {
		manager := d.Manager // An older agent has named only one.
		if i < len(d.Managers) {
			manager = d.Managers[i]
		}
		fieldsOf[manager] = append(fieldsOf[manager], field)
	}
	var parts []string
	for _, manager := range slices.Sorted(maps.Keys(fieldsOf)) {
		if manager != "" {
			parts = append(parts, fmt.Sprintf("in %s by %s", strings.Join(fieldsOf[manager], ", "), manager))
		}
	}
	if unsigned := fieldsOf[""]; len(unsigned) > 0 {
		parts = append(parts, "in "+strings.Join(unsigned, ", "))
	}
	if more := int(d.FieldCount) - len(d.Fields); more > 0 {
		parts = append(parts, "in "+plural(more, "more field"))
	}
	return strings.Join(parts, " and ")
}

func driftReason(d v1alpha1.Drift) string {
	if d.Contested {
		return reasonContested
	}
	return reasonDriftDetected
}

func adviceOn(d v1alpha1.Drift) string {
	if !d.Contested {
		return ""
	}
	return ", again and again, so repairs are slowed down. Take the field out of Git, or add it to drift.ignore"
}
