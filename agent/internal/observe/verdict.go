package observe

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/agent/internal/live"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/health"
)

const defaultHealthTimeout = 5 * time.Minute

// A verdictSource says where an object's health comes from.
type verdictSource string

const (
	// assumeReady is for an object that only has to exist.
	assumeReady verdictSource = "AssumeReady"
	// assumeUpdating is for an object that the watch has not caught up with.
	assumeUpdating verdictSource = "AssumeUpdating"
	// foundMissing is for an object that a comparison did not find.
	foundMissing verdictSource = "FoundMissing"
	// removedByTTL is for a Job that the cluster has deleted, as its manifest asked.
	removedByTTL verdictSource = "RemovedByTTL"
	fromWatch    verdictSource = "FromWatch"
	// readAsApp is for a verdict by an expression. That can ask anything about an object, so it needs the App's own rights.
	readAsApp verdictSource = "ReadAsApp"
	// readFromServer is for an object that no watch has judged by the App's rule, or whose health depends on its storage class.
	readFromServer verdictSource = "ReadFromServer"
)

// sourceOfVerdict picks the cheapest source that can be trusted. Impersonating is true for an App with a ServiceAccount.
func sourceOfVerdict(o observedObject, check health.Check, missing, impersonating bool) verdictSource {
	hasHealth := health.HasStatus(o.ref.GroupKind()) || check.Ready != "" || o.entry.Waits
	watched := o.WatchState == live.Watched
	judgedByWatch := watched && o.Present() && !o.HealthUnknown && o.Health.Rule == check.Key()
	switch {
	case o.pending() && hasHealth:
		return assumeUpdating
	case o.pending():
		return assumeReady
	case missing:
		return foundMissing
	case !watched && !hasHealth:
		return assumeReady
	case watched && !o.Present() && o.entry.Expires:
		return removedByTTL
	case judgedByWatch && impersonating && o.Health.Custom:
		return readAsApp
	case judgedByWatch && o.Health.StorageClass == "":
		return fromWatch
	}
	return readFromServer
}

// An unhealthyObject is an object that is not ready.
type unhealthyObject struct {
	health.Verdict
	ref apply.Ref
	// digest is that of the manifest that was judged.
	digest string
	since  time.Time
	// toConfirm is set if the verdict is from a shared watch, which may see more than the App may.
	toConfirm *observedObject
}

// HealthTimeout returns an App's health.timeout.
func HealthTimeout(app *v1alpha1.HawserApp) time.Duration {
	if timeout := app.Spec.Health.Timeout; timeout != nil {
		return timeout.Duration
	}
	return defaultHealthTimeout
}

// afterTimeout returns the object as failed if it has been updating for too long, and otherwise as it is.
func (u unhealthyObject) afterTimeout(timeout time.Duration, now time.Time) unhealthyObject {
	if u.State == health.Updating && u.SilentSince == 0 && !now.Before(u.since.Add(timeout)) {
		u.Verdict = u.Failed(fmt.Sprintf("not ready within %s: %s", timeout, u.Message))
	}
	return u
}

func worstFirst(a, b unhealthyObject) int {
	return cmp.Or(cmp.Compare(b.State, a.State), a.ref.Compare(b.ref))
}

// worstOf returns as many objects as status shows, by the states that they have after the timeout. It does not sort them all.
func worstOf(all map[apply.Ref]unhealthyObject, timeout time.Duration, now time.Time) []unhealthyObject {
	worst := make([]unhealthyObject, 0, status.MaxUnhealthy+1)
	for _, u := range all {
		u = u.afterTimeout(timeout, now)
		place, _ := slices.BinarySearchFunc(worst, u, worstFirst)
		worst = slices.Insert(worst, place, u)
		worst = worst[:min(len(worst), status.MaxUnhealthy)]
	}
	for i, u := range worst {
		worst[i] = all[u.ref]
	}
	return worst
}

func (u unhealthyObject) toStatus() v1alpha1.Unhealthy {
	return v1alpha1.Unhealthy{
		ObjectRef: v1alpha1.ObjectRef(u.ref),
		State:     v1alpha1.Health(u.State.String()),
		Message:   status.Line(u.Message),
		Since:     metav1.NewTime(u.since),
	}
}
