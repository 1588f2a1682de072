package status

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// A state says which of the conditions that kstatus reads is True. At most one is.
type state string

const (
	ready       state = v1alpha1.ConditionReady
	reconciling state = v1alpha1.ConditionReconciling
	stalled     state = v1alpha1.ConditionStalled
	// idle is a suspended App that is not ready, for which none is True.
	idle state = ""
)

// A summary is an App's state as a whole.
type summary struct {
	state           state
	reason, message string
}

// Summarize derives Ready, Reconciling and Stalled from the other conditions, once those are about the current spec.
func (b *Builder) Summarize() {
	if b.status.ObservedGeneration != b.app.Generation {
		return
	}
	sum := summarize(b.status)
	if b.app.Suspended() && b.app.DeletionTimestamp == nil {
		sum = whileSuspended(sum, b.app)
		if b.condition(v1alpha1.ConditionReady).Reason != reasonSuspended {
			b.emit(normal(reasonSuspended, sum.message))
		}
	}
	b.setSummary(sum)
}

func summarize(s *v1alpha1.Status) summary {
	synced, healthy := conditionOf(s, v1alpha1.ConditionSynced), conditionOf(s, v1alpha1.ConditionHealthy)
	switch {
	case synced.Status == "" || (synced.Status == metav1.ConditionTrue && healthy.Status == ""):
		return summary{reconciling, reasonProgressing, "the first sync is under way"}
	case reason.Reason(synced.Reason).Action() == reason.Stall:
		return summary{stalled, synced.Reason, synced.Message}
	case synced.Status != metav1.ConditionTrue:
		return summary{reconciling, synced.Reason, synced.Message}
	case isFailing(s.Health):
		return summary{stalled, healthy.Reason, healthy.Message}
	case healthy.Status != metav1.ConditionTrue:
		return summary{reconciling, healthy.Reason, healthy.Message}
	}
	return summary{ready, synced.Reason, synced.Message}
}

func whileSuspended(sum summary, app *v1alpha1.HawserApp) summary {
	why := cmp.Or(app.Annotations[v1alpha1.SuspendAnnotation], "spec.suspend is true")
	suspended := summary{state: idle, reason: reasonSuspended, message: Line("the App is suspended: " + why)}
	if sum.state == ready {
		suspended.state = ready
	}
	return suspended
}

// Progress is how far a running sync has got.
type Progress struct {
	Commit string
	Stage  engine.Stage
	// Done and Total count the objects that have been written, and that are to be.
	Done, Total int32
	// Steps is nil until the sync has begun one.
	Steps []apply.Step
}

// SetProgress shows a sync that is still running.
func (b *Builder) SetProgress(p Progress) {
	stages := stagesUpTo(p.Stage, stageRunning)
	running := &stages[len(stages)-1]
	running.Done = p.Done
	running.Total = p.Total
	b.status.Stages = stages
	if p.Steps != nil {
		b.Steps().set(p.Steps)
	} else {
		b.Steps().dropUnlessOf(p.Commit)
	}
	b.setSummary(summary{reconciling, reasonProgressing, "syncing " + revision.ShortCommit(p.Commit)})
}

func (b *Builder) setSummary(sum summary) {
	for _, kind := range []state{ready, reconciling, stalled} {
		switch kind {
		case sum.state:
			b.set(string(kind), metav1.ConditionTrue, sum.reason, sum.message)
		case ready:
			b.set(string(kind), metav1.ConditionFalse, sum.reason, sum.message)
		default:
			b.set(string(kind), metav1.ConditionFalse, sum.reason, "")
		}
	}
}
