package status

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

// These functions answer questions about a status, such as the one that an agent finds when it starts.

func conditionOf(s *v1alpha1.Status, kind string) metav1.Condition {
	if c := meta.FindStatusCondition(s.Conditions, kind); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// ResyncRequested reports whether an App's resync annotation has a value that the status does not show as handled.
func ResyncRequested(app *v1alpha1.HawserApp, s *v1alpha1.Status) bool {
	token := app.Annotations[v1alpha1.ResyncAnnotation]
	return token != "" && token != s.LastHandledResync
}

// LastSuccess returns the time of the newest sync in the history that succeeded, or the zero time.
func LastSuccess(s *v1alpha1.Status) time.Time {
	for _, record := range s.History {
		if record.Result == stageSucceeded {
			return record.Time.Time
		}
	}
	return time.Time{}
}

// SourceFailed reports whether the last sync failed before it had a commit's files.
func SourceFailed(s *v1alpha1.Status) bool {
	return len(s.Stages) == 1 && s.Stages[0].Result == stageFailed
}

// RenderFailed reports whether the last sync failed in its render.
func RenderFailed(s *v1alpha1.Status) bool {
	return len(s.Stages) == 2 && s.Stages[1].Result == stageFailed
}

// WantsAnothersObject reports whether the last sync failed because an object is another App's.
func WantsAnothersObject(s *v1alpha1.Status) bool {
	return conditionOf(s, v1alpha1.ConditionSynced).Reason == string(reason.OwnedByAnotherApp)
}

// WouldBeReady reports whether an App's last commit is applied and healthy, and Ready is False only for a cause outside the App.
// Either its prune waits for another App, or Git is down and the App has the commit that is asked about.
func WouldBeReady(s *v1alpha1.Status, commit string) bool {
	if !s.Completed || conditionOf(s, v1alpha1.ConditionHealthy).Status != metav1.ConditionTrue {
		return false
	}
	if s.HeldPrune.Blocks() && !s.HeldPrune.Provisional {
		return false
	}
	why := reason.Reason(conditionOf(s, v1alpha1.ConditionSynced).Reason)
	return (why == reason.PruneHeld && s.HeldPrune != nil) || (why.IsGitOutage() && s.Commit == commit)
}

// WaitsWhileHealthy reports whether an App waits at a gate, and what it has applied so far is all there and healthy.
func WaitsWhileHealthy(s *v1alpha1.Status) bool {
	isSettled := s.Commit != "" && s.Rollout == nil && s.RolledBack == nil && !s.HeldPrune.Blocks()
	return isSettled && syncedReason(s).Action() == reason.Gate && conditionOf(s, v1alpha1.ConditionHealthy).Status == metav1.ConditionTrue
}

// AwaitsParent reports whether an App waits for its parent to apply its spec.
func AwaitsParent(s *v1alpha1.Status) bool { return syncedReason(s) == reason.AwaitingParent }

// WaitsForObjects reports whether a sync has applied some objects, and goes on only when they are ready.
func WaitsForObjects(s *v1alpha1.Status) bool {
	return syncedReason(s) == reason.Waiting || syncedReason(s) == reason.PhaseNotReady
}

// IsSynced reports whether the Synced condition is True.
func IsSynced(s *v1alpha1.Status) bool {
	return conditionOf(s, v1alpha1.ConditionSynced).Status == metav1.ConditionTrue
}

// IsFailing reports whether an App is known to have an object that will not get ready by waiting.
func IsFailing(s *v1alpha1.Status) bool {
	return conditionOf(s, v1alpha1.ConditionHealthy).Status == metav1.ConditionFalse && isFailing(s.Health)
}

// ReadySince returns a time from which an App has been Ready with the objects that it has, or the zero time.
func ReadySince(s *v1alpha1.Status) time.Time {
	ready := conditionOf(s, v1alpha1.ConditionReady)
	if ready.Status != metav1.ConditionTrue || len(s.History) == 0 {
		return time.Time{}
	}
	since := slices.MaxFunc([]time.Time{ready.LastTransitionTime.Time, s.History[0].Time.Time}, time.Time.Compare)
	return since.Add(time.Second) // Both are rounded down.
}

func syncedReason(s *v1alpha1.Status) reason.Reason {
	return reason.Reason(conditionOf(s, v1alpha1.ConditionSynced).Reason)
}

// KnowsInventory reports whether a sync of this very App has used its inventory. A restore from a backup drops status.
func KnowsInventory(s *v1alpha1.Status) bool { return s.InventorySerial != 0 || s.Digest != "" }

// HasBadFiles reports whether the last sync failed for a fault in the App's own files.
func HasBadFiles(s *v1alpha1.Status) bool {
	return RenderFailed(s) && reason.Reason(conditionOf(s, v1alpha1.ConditionSynced).Reason).Action() == reason.Stall
}

// PollsDueSince returns the time from which missed polls are counted. That is now, unless the status shows
// that Git has been failing. So an App keeps its count when it moves to another replica, or the agent restarts.
func PollsDueSince(s *v1alpha1.Status, now time.Time) time.Time {
	if SourceFailed(s) && conditionOf(s, v1alpha1.ConditionReady).Reason != reasonSuspended {
		return conditionOf(s, v1alpha1.ConditionSynced).LastTransitionTime.Time
	}
	return now
}

// HasUnwatched reports whether the status says that some objects have no working watch.
func HasUnwatched(s *v1alpha1.Status) bool {
	return conditionOf(s, v1alpha1.ConditionDrifted).Reason == reasonNotWatched
}

// OnlyCommitDiffers reports whether next does no more than record a commit that changed nothing.
func OnlyCommitDiffers(stored, next v1alpha1.Status) bool {
	if stored.Commit == next.Commit {
		return false
	}
	sameConditions := slices.EqualFunc(stored.Conditions, next.Conditions, func(a, b metav1.Condition) bool {
		a.Message = b.Message // Messages name the commit.
		return equality.Semantic.DeepEqual(a, b)
	})
	stored.InventorySerial = next.InventorySerial
	stored.RecordsLate = next.RecordsLate
	stored.Commit = next.Commit
	stored.ShortCommit = next.ShortCommit
	stored.AttemptedCommit = next.AttemptedCommit
	stored.Conditions = next.Conditions
	return sameConditions && equality.Semantic.DeepEqual(stored, next)
}

// MinWriteInterval returns the least time between the agent's last write of a status and its next.
func MinWriteInterval(written, next v1alpha1.Status) time.Duration {
	switch {
	case equality.Semantic.DeepEqual(written, next):
		return 5 * time.Second // Someone else has overwritten it, and two writers must not spin.
	case equality.Semantic.DeepEqual(withoutHealth(written), withoutHealth(next)):
		return time.Second
	}
	return 0
}

// withoutHealth leaves out what a busy cluster can change many times a second.
func withoutHealth(s v1alpha1.Status) v1alpha1.Status {
	s.Health = ""
	s.Unhealthy = nil
	s.UnhealthyCount = 0
	s.Proofs = nil
	s.History = slices.Clone(s.History)
	for i := range s.History {
		s.History[i].Health = ""
	}
	s.Conditions = slices.DeleteFunc(slices.Clone(s.Conditions), func(c metav1.Condition) bool {
		return c.Type != v1alpha1.ConditionSynced && c.Reason != reasonSuspended
	})
	return s
}
