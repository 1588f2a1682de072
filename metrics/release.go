package metrics

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/rollout"
)

var (
	waitingFamily    = appGauge("waiting", "1 while a change waits at a gate.")
	planFamily       = appGauge("plan_timestamp_seconds", "When the App began to wait for approval; 0 if no plan waits.")
	haltedFamily     = appGauge("rollout_halted", "1 while a change that has begun will not end by waiting.")
	rolledBackFamily = appGauge("rolled_back", "1 while the App runs an earlier revision, since a newer one failed.")
	pinnedFamily     = appGauge("pinned_timestamp_seconds", "When the App was pinned; 0 if it is not.")
)

// release reads all from status, so that its series are the same after a restart and on another replica.
func (s appSeries) release() {
	status := &s.app.Status
	why := reason.Reason(condition(status, v1alpha1.ConditionSynced).Reason)
	var planned, pinned float64
	if status.Plan != nil {
		planned = unixSeconds(status.Plan.Since.Time)
	}
	if status.PinnedSince != nil && appsource.Of(s.app).Pinned { // A suspended App does not note the end of its pin.
		pinned = unixSeconds(status.PinnedSince.Time)
	}
	s.add(waitingFamily, boolValue(why.Action() == reason.Gate))
	s.add(planFamily, planned)
	s.add(haltedFamily, boolValue(rollout.IsHalted(s.app)))
	s.add(rolledBackFamily, boolValue(status.RolledBack != nil || why == reason.RolledBack))
	s.add(pinnedFamily, pinned)
}

func condition(status *v1alpha1.Status, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(status.Conditions, kind); c != nil {
		return *c
	}
	return metav1.Condition{}
}
