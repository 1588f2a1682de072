package agent

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/redact"
)

const (
	mostDrifted = 20
	mostFields  = 20
	// mostDriftEvents bounds the Events of one turn; a deleted namespace is one mistake and not a thousand.
	mostDriftEvents = 5
)

// The reasons of the Drifted condition, and of Events about drift.
const (
	reasonNoDrift        = "NoDrift"
	reasonDriftDetected  = "DriftDetected"
	reasonDriftCorrected = "DriftCorrected"
	reasonContested      = "FieldContested"
	reasonNotWatched     = "NotWatched"
	reasonNotCompared    = "NotCompared"
	reasonDriftDisabled  = "Disabled"
)

func byRef(a, b *finding) int { return a.Ref.Compare(b.Ref) }

func (f *finding) status() v1alpha1.Drift {
	d := v1alpha1.Drift{
		ObjectRef: v1alpha1.ObjectRef(f.Ref), Missing: f.Missing, Manager: f.Manager, Since: metav1.NewTime(f.since).Rfc3339Copy(), Contested: f.withheld, Wanted: f.wanted,
	}
	for _, field := range f.Fields[:min(len(f.Fields), mostFields)] {
		d.Fields = append(d.Fields, clip(field, 256))
	}
	if f.Err != nil {
		d.Error = clip(f.Err.Error(), longestLine)
	}
	return d
}

// wantedValues shows what was applied in the drifted fields. Where a secret may be
// in any object, because values came from Secrets, files were decrypted or a chart may have made one up, it shows none.
func (l *loop) wantedValues(manifest []byte, drift apply.Drift, chart bool) (values []string) {
	var tree fields.Tree
	if kjson.Unmarshal(manifest, &tree) != nil {
		return nil
	}
	secret := chart || drift.Ref.Kind == "Secret" || l.object.Spec.Render.Decrypt != nil || len(l.secrets) > 0
	for _, field := range drift.Fields[:min(len(drift.Fields), mostFields)] {
		value, rendered := fields.Pointer(field).Get(tree)
		text, _ := json.Marshal(value)
		switch {
		case secret && (rendered || drift.Ref.Kind == "Secret"):
			text = []byte(redact.Mask)
		case !rendered:
			text = nil
		}
		values = append(values, clip(string(text), 200))
	}
	return values
}

func describeDrift(d v1alpha1.Drift) string {
	what := "was deleted"
	if !d.Missing {
		what = "was changed in " + strings.Join(d.Fields, ", ")
	}
	if d.Manager != "" {
		what += " by " + d.Manager
	}
	return fmt.Sprintf("%s %s at %s", apply.Ref(d.ObjectRef), what, d.Since.UTC().Format(time.RFC3339))
}

func (l *loop) reportRepairs(repaired []*finding) {
	slices.SortFunc(repaired, byRef)
	l.change(func() { l.counts.Corrections += uint64(len(repaired)) })
	for _, f := range repaired[:min(len(repaired), mostDriftEvents)] {
		l.report.status.LastCorrection = &v1alpha1.Correction{Drift: f.status(), Time: now()}
		l.report.emit(corev1.EventTypeNormal, reasonDriftCorrected, describeDrift(f.status())+", and is repaired")
		l.log.Info("repaired drift", "object", f.Ref.String(), "fields", f.status().Fields, "manager", f.Manager, "repaired", len(repaired))
	}
}

func (l *loop) reportDrift(s survey) {
	var drifted, failed []*finding
	for _, f := range l.watching.drift.findings {
		if l.wakeAt(future(f.retry)); f.Found() {
			drifted = append(drifted, f)
		} else if f.Err != nil {
			failed = append(failed, f)
		}
	}
	contested, end := l.watching.drift.fights.contested()
	l.wakeAt(end)
	l.change(func() {
		if l.objects.Contested = contested; s.unsettled == 0 || s.unwatched > 0 {
			l.objects.Unwatched = s.unwatched
		}
	})
	if s.unsettled > 0 && len(drifted) < int(l.report.status.DriftCount) {
		return // What status says is not yet known to be wrong.
	}
	slices.SortFunc(drifted, byRef)
	slices.SortFunc(failed, byRef)
	l.report.listDrift(drifted)
	l.judgeDrift(s, failed)
}

// future returns a time that is yet to come, or else the zero time.
func future(t time.Time) time.Time {
	if time.Now().Before(t) {
		return t
	}
	return time.Time{}
}

func (l *loop) judgeDrift(s survey, failed []*finding) {
	r := &l.report
	switch {
	case l.driftMode() == v1alpha1.DriftDisabled:
		r.setUnknown(v1alpha1.ConditionDrifted, reasonDriftDisabled, "drift.mode is Disabled")
	case r.status.DriftCount > 0:
		first := r.status.Drift[0]
		r.set(v1alpha1.ConditionDrifted, true, driftReason(first), clip(describeDrift(first), longestLine)+andMore(int(r.status.DriftCount)-1))
	case s.unwatched > 0:
		// The first cause stands, so that changing port numbers cause no write.
		if was := r.condition(v1alpha1.ConditionDrifted); was.Reason != reasonNotWatched || was.ObservedGeneration != r.generation {
			r.setUnknown(v1alpha1.ConditionDrifted, reasonNotWatched, clip(fmt.Sprintf("some objects are compared only at each poll: %v", s.why), longestLine))
		}
	case len(failed) > 0:
		r.setUnknown(v1alpha1.ConditionDrifted, reasonNotCompared, clip(failed[0].Err.Error(), longestLine)+andMore(len(failed)-1))
	case s.unsettled == 0:
		r.set(v1alpha1.ConditionDrifted, false, reasonNoDrift, "")
	}
}

func driftReason(d v1alpha1.Drift) string {
	if d.Contested {
		return reasonContested
	}
	return reasonDriftDetected
}

func (r *report) listDrift(drifted []*finding) {
	var list []v1alpha1.Drift
	events := 0
	for _, f := range drifted[:min(len(drifted), mostDrifted)] {
		d := f.status()
		list = append(list, d)
		told := slices.ContainsFunc(r.status.Drift, func(old v1alpha1.Drift) bool {
			return old.ObjectRef == d.ObjectRef && old.Manager == d.Manager && old.Contested == d.Contested && slices.Equal(old.Fields, d.Fields)
		})
		if !told && events < mostDriftEvents {
			events++
			r.emit(corev1.EventTypeWarning, driftReason(d), describeDrift(d)+contestAdvice(d))
		}
	}
	r.status.Drift, r.status.DriftCount = list, int32(len(drifted))
}

func contestAdvice(d v1alpha1.Drift) string {
	if !d.Contested {
		return ""
	}
	return ", again and again, so repairs are slowed down. Take the field out of Git, or add it to drift.ignore"
}

// driftSince keeps the time of a drift that names none over a restart.
func (r *report) driftSince(ref apply.Ref) time.Time {
	for _, d := range r.status.Drift {
		if apply.Ref(d.ObjectRef) == ref {
			return d.Since.Time
		}
	}
	return time.Time{}
}
