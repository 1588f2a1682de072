package status

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
)

// MaxUnhealthy is how many unhealthy objects status names.
const MaxUnhealthy = 10

// A HealthReport says which of an App's objects are not ready.
type HealthReport struct {
	// Worst lists up to MaxUnhealthy of them, the worst first. Count counts them all.
	Worst []v1alpha1.Unhealthy
	Count int
}

// SetHealth sets the App's health and its Healthy condition.
func (b *Builder) SetHealth(report HealthReport) {
	s := b.status
	s.Unhealthy = report.Worst
	s.UnhealthyCount = int32(report.Count)
	if report.Count == 0 {
		s.Health = v1alpha1.HealthReady
		b.set(v1alpha1.ConditionHealthy, metav1.ConditionTrue, string(s.Health), "")
		return
	}
	worst := report.Worst[0]
	s.Health = worst.State
	message := fmt.Sprintf("%s: %s%s", apply.Ref(worst.ObjectRef), worst.Message, andMore(report.Count-1))
	b.set(v1alpha1.ConditionHealthy, metav1.ConditionFalse, string(s.Health), message)
}

// AnnounceHealth emits an Event if the App has begun to fail, or has recovered, since the last such Event.
// Call it when status is about to be written, so that no Event tells of a state that status never showed.
func (b *Builder) AnnounceHealth() {
	switch h := b.status.Health; {
	case isFailing(h) && h != b.announced:
		b.emit(Warning(string(h), b.condition(v1alpha1.ConditionHealthy).Message))
		b.announced = h
	case h == v1alpha1.HealthReady && isFailing(b.announced):
		b.emit(normal(v1alpha1.ConditionHealthy, "all objects are ready again"))
		b.announced = h
	}
}

// isFailing is true of the states that will not become Ready by waiting.
func isFailing(h v1alpha1.Health) bool {
	return h != "" && h != v1alpha1.HealthReady && h != v1alpha1.HealthUpdating
}
