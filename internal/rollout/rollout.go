// Package rollout tells from an App's status whether its rollout has halted. The metric and the overview go by the same rule.
package rollout

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

// HoldsSlot reports whether an App counts towards its group's maxUpdating.
func HoldsSlot(app *v1alpha1.HawserApp) bool {
	promotion := app.Status.Promotion
	return promotion != nil && promotion.Slot != nil && promotion.Slot.State == v1alpha1.SlotHeld
}

// IsHalted reports whether a change that the App has begun, or the rollout of its group, needs a fix or a person to go on.
func IsHalted(app *v1alpha1.HawserApp) bool {
	status := &app.Status
	holdsSlot := HoldsSlot(app)
	if holdsSlot && (status.RolledBack != nil || status.Pinned || app.Suspended()) {
		return true
	}
	if !holdsSlot && (status.Rollout == nil || app.Suspended()) {
		return false
	}
	synced := cmp.Or(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSynced), &metav1.Condition{})
	healthy := cmp.Or(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHealthy), &metav1.Condition{})
	why := reason.Reason(synced.Reason)
	syncFails := synced.Status == metav1.ConditionFalse && !why.Waits() && why != reason.RolledBack
	objectsFail := healthy.Status == metav1.ConditionFalse && status.Health != v1alpha1.HealthUpdating
	return syncFails || objectsFail || healthy.Status == metav1.ConditionUnknown
}
