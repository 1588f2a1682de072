package notify

import (
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/cause"
	"hawser.dev/hawser/internal/cronspec"
	"hawser.dev/hawser/internal/reason"
)

// failureEvents are the events that can tell of a failure.
var failureEvents = []v1alpha1.NotifyEvent{v1alpha1.NotifySync, v1alpha1.NotifyHealth}

// A state is how an App is doing now.
type state struct {
	app          App
	findings     map[v1alpha1.NotifyEvent]finding
	pollInterval time.Duration
	isSuspended  bool
}

// A finding is how an App's sync, or its health, is doing. The zero value is well.
type finding struct {
	cause.Cause
	// isUndecided is true while it neither fails nor works, as during a rollout that may end a failure.
	isUndecided bool
}

// A part is the sync, or the health, of one App. Each can fail for a cause of its own.
type part struct {
	app   App
	event v1alpha1.NotifyEvent
}

func stateOf(app App, object *v1alpha1.HawserApp) state {
	sync, health := finding{Cause: cause.OfSync(object)}, finding{Cause: cause.OfHealth(object)}
	sync.isUndecided = condition(object.Status, v1alpha1.ConditionSynced).Reason == string(reason.Waiting)
	health.isUndecided = health.Key == "" && object.Status.Health != "" && object.Status.Health != v1alpha1.HealthReady
	s := state{app: app, findings: map[v1alpha1.NotifyEvent]finding{v1alpha1.NotifySync: sync, v1alpha1.NotifyHealth: health}}
	s.isSuspended = object.Suspended()
	if schedule, err := cronspec.Parse(object.Spec.Schedule); err == nil {
		now := time.Now()
		s.pollInterval = schedule.Next(now).Sub(now)
	}
	return s
}
