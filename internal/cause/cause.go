// Package cause says why an App fails, in a way that tells which Apps fail for the same reason.
//
// It has only the App's conditions to go by, and errs towards two causes: two Apps that
// crash with the same exit code share one only if they run the same workload of one repository.
package cause

import (
	"crypto/sha256"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

// A Cause is why an App fails. The zero value is that of an App that does not.
type Cause struct {
	// Key is equal for Apps that fail for the same cause. It is a short hash, which may change between releases.
	Key string
	// Reason and Message are those of the App's own condition, so they can differ between Apps with one Key.
	Reason, Message string
}

// Of returns why an App's sync fails, or else why its objects do. A suspended App keeps the cause that it had.
func Of(app *v1alpha1.HawserApp) Cause {
	if c := OfSync(app); c.Key != "" {
		return c
	}
	return OfHealth(app)
}

// OfSync goes by the condition Synced alone. A sync that waits has not failed.
func OfSync(app *v1alpha1.HawserApp) Cause {
	synced := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionSynced)
	if synced == nil || synced.Status != metav1.ConditionFalse || reason.Reason(synced.Reason).Waits() {
		return Cause{}
	}
	return newCause(synced, syncKey(app, reason.Reason(synced.Reason), synced.Message))
}

// OfHealth goes by the condition Healthy alone. Objects that are still updating have not failed.
func OfHealth(app *v1alpha1.HawserApp) Cause {
	healthy := meta.FindStatusCondition(app.Status.Conditions, v1alpha1.ConditionHealthy)
	if healthy == nil || healthy.Status != metav1.ConditionFalse || healthy.Reason == string(v1alpha1.HealthUpdating) {
		return Cause{}
	}
	return newCause(healthy, healthKey(app, healthy.Message))
}

func newCause(condition *metav1.Condition, k key) Cause {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", k))
	return Cause{Key: fmt.Sprintf("%x", sum[:8]), Reason: condition.Reason, Message: condition.Message}
}
