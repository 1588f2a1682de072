package operate

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

// The states of an App that its status does not name.
const (
	statePending  = "Pending"
	stateDeleting = "Deleting"
	// StateSuspended is also the reason that the agent gives.
	StateSuspended = "Suspended"
	// StateNoAgent is the state of every App that Qualify has found no agent for.
	StateNoAgent = "NoAgent"
	// StateReady is the state of an App that needs nothing.
	StateReady = "Ready"
)

// Condition returns a condition of the App, or the zero one.
func Condition(app *v1alpha1.HawserApp, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(app.Status.Conditions, kind); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// State is one word for an App: Ready, or the reason why it is not.
func State(app *v1alpha1.HawserApp) string {
	state, _ := stateOf(app)
	return state
}

func stateOf(app *v1alpha1.HawserApp) (state, why string) {
	ready := Condition(app, v1alpha1.ConditionReady)
	switch {
	case Condition(app, conditionAgent).Status == metav1.ConditionFalse:
		return StateNoAgent, AgentNote(app)
	case app.DeletionTimestamp != nil && ready.Status != metav1.ConditionFalse:
		return stateDeleting, "the App is being deleted"
	case app.Suspended() && app.DeletionTimestamp == nil:
		return StateSuspended, whySuspended(app)
	case ready.Status == "" || ready.ObservedGeneration != app.Generation || ready.Reason == StateSuspended:
		return statePending, "no agent has reported on the App as it is now"
	case ready.Status == metav1.ConditionTrue:
		return StateReady, ""
	}
	return ready.Reason, cmp.Or(ready.Message, ready.Reason)
}

func whySuspended(app *v1alpha1.HawserApp) string {
	return "the App is suspended: " + cmp.Or(app.Annotations[v1alpha1.SuspendAnnotation], "spec.suspend is true")
}

// Explain says why an App is not Ready, or is suspended, and what to do next. Otherwise both are empty.
// It looks at no other App: [Client.Advise] does.
func Explain(app *v1alpha1.HawserApp) (why, next string) {
	state, why := stateOf(app)
	if state == StateReady {
		return "", ""
	}
	return strings.Join(append([]string{why}, hiddenFailures(app, state)...), "\n"), NextStep(app, state)
}

// hiddenFailures returns a line for each failure that the App's state does not tell of, because it is suspended or waits at a gate.
func hiddenFailures(app *v1alpha1.HawserApp, state string) (lines []string) {
	if state != StateSuspended && reason.Reason(state).Action() != reason.Gate {
		return nil
	}
	if SyncFailed(app) {
		synced := Condition(app, v1alpha1.ConditionSynced)
		lines = append(lines, "its last sync ended in "+synced.Reason+": "+synced.Message)
	}
	if healthy := Condition(app, v1alpha1.ConditionHealthy); healthy.Status == metav1.ConditionFalse && IsFailing(app.Status.Health) {
		lines = append(lines, "it is also "+healthy.Reason+": "+healthy.Message)
	}
	return lines
}

// SyncFailed reports whether the App's last sync failed, rather than succeeded or had to wait. A suspension leaves that as it is.
func SyncFailed(app *v1alpha1.HawserApp) bool {
	synced := Condition(app, v1alpha1.ConditionSynced)
	return synced.Status == metav1.ConditionFalse && !reason.Reason(synced.Reason).Waits()
}

// IsFailing is true of the states of health that will not become Ready by waiting.
func IsFailing(health v1alpha1.Health) bool {
	return health != "" && health != v1alpha1.HealthReady && health != v1alpha1.HealthUpdating
}

// NextStep says what to do about a reason.
func NextStep(app *v1alpha1.HawserApp, why string) string {
	if why == StateSuspended && app.Spec.Suspend {
		return "set spec.suspend to false where the App is defined"
	}
	if pin := PinOf(app); why == string(reason.WindowClosed) && pin != "" {
		return "wait for the window to open, or go past it with hawser rollback " + arguments(app) + " --to " + pin + " --force"
	}
	step := cmp.Or(nextSteps[reason.Reason(why)], "read the App's Events with hawser events {app}")
	if child, ok := unreadyChild(app); ok && step == seePods {
		return stepToChild(app, child)
	}
	step = strings.ReplaceAll(step, "{agent}", app.Status.AgentNamespace)
	return strings.ReplaceAll(step, "{app}", arguments(app))
}
