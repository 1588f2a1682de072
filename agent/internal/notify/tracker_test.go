package notify

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

var agentsWording = TrackerOptions{IsWait: func(why string) bool { return reason.Reason(why).Waits() }}

// A release is a status in which commit C has the revision rC and the chart version vC.
type release struct{ v1alpha1.Status }

func chartAt(commit string) *v1alpha1.Chart {
	return &v1alpha1.Chart{Name: "web", Version: "v" + commit}
}

func (r *release) attempt(commit, why string) {
	r.AttemptedCommit = commit
	r.Conditions = []metav1.Condition{{Type: "Synced", Status: "False", Reason: why}}
	if why == "Synced" {
		r.Conditions[0].Status = "True"
	}
}

func (r *release) record(commit, result string) {
	record := v1alpha1.SyncRecord{Commit: commit, Result: result, Revision: "r" + commit, Chart: chartAt(commit)}
	r.History = append([]v1alpha1.SyncRecord{record}, r.History...)
}

func (r *release) apply(commit string) {
	r.attempt(commit, "Synced")
	r.record(commit, "Succeeded")
	r.Commit = commit
	r.Revision = "r" + commit
	r.Chart = chartAt(commit)
	r.Completed = true
	r.Plan = nil
	r.Health = v1alpha1.HealthReady
}

func (r *release) plan(commit, token string) {
	r.attempt(commit, "AwaitingApproval")
	r.Completed = false
	r.Plan = &v1alpha1.Plan{Token: token, Commit: commit, Revision: "r" + commit, Chart: chartAt(commit)}
}

type releaseStep struct {
	edit func()
	want string
}

// follow starts at commit 1. It also wants a restart after any step to repeat nothing.
func follow(t *testing.T, r *release, steps []releaseStep) {
	t.Helper()
	r.apply("1")
	tracker := NewTracker(agentsWording, r.Status)
	describe := func(changes []Change) string {
		var all []string
		for _, c := range changes {
			text := fmt.Sprintf("%s %s %s", c.Event, c.State, c.Commit)
			if c.Event != commitStatus {
				text += " " + c.Revision + " " + c.Chart.Version
			}
			all = append(all, text)
		}
		return strings.Join(all, "; ")
	}
	for i, step := range steps {
		step.edit()
		equal(t, fmt.Sprint("step ", i), step.want, describe(tracker.Changes(r.Status, "")))
		equal(t, fmt.Sprint("a restart after step ", i), "", describe(NewTracker(agentsWording, r.Status).Changes(r.Status, "")))
	}
}

func TestAPersonIsToldOnceThatAPlanWaits(t *testing.T) {
	r := &release{}
	follow(t, r, []releaseStep{
		{func() { r.plan("2", "first") }, "Commit pending 2; Sync AwaitingApproval 2 r2 v2"},
		{func() { r.plan("3", "first") }, "Commit overtaken 2; Commit pending 3"},
		{func() { r.attempt("3", "WindowClosed"); r.Plan = nil }, ""},
		{func() { r.plan("3", "first") }, ""},
		{func() { r.Health = "Degraded" }, "Health Degraded 1 r1 v1"},
		{func() { r.Health = "Ready" }, "Health Ready 1 r1 v1"},
		{func() { r.plan("4", "second") }, "Commit overtaken 3; Commit pending 4; Sync AwaitingApproval 4 r4 v4"},
		{func() { r.attempt("5", "Synced"); r.Plan = nil }, "Commit overtaken 4; Commit success 5"},
		{func() { r.plan("6", "second") }, "Commit pending 6; Sync AwaitingApproval 6 r6 v6"},
		{func() { r.apply("6") }, "Commit success 6; Sync Synced 6 r6 v6"},
	})

	r.plan("7", "third")
	r.attempt("7", "GitUnreachable")
	restarted := NewTracker(agentsWording, r.Status)
	r.plan("7", "third")
	equal(t, "the event after a restart in an outage", "", restarted.planChange(r.Status).Event)
}

func TestAFailureNamesTheRevisionThatFailed(t *testing.T) {
	r := &release{}
	follow(t, r, []releaseStep{
		{func() {
			r.attempt("2", "HookFailed")
			r.record("2", "HookFailed")
			r.Completed = false
			r.Rollout = &v1alpha1.Rollout{Revision: "r2"}
		}, "Commit failure 2; Sync HookFailed 2 r2 v2"},
		{func() { r.Health = "Degraded" }, "Health Degraded 2 r2 v2"},
		{func() {
			r.apply("1")
			r.attempt("2", "RolledBack")
			r.History[0].Result = "RolledBack"
			r.RolledBack = &v1alpha1.RolledBack{Revision: "r2", Commit: "2", To: "r1"}
			r.Rollout = nil
		}, "Sync RolledBack 2 r2 v2; Health Ready 1 r1 v1"},
	})
}

func TestAPromotedCommitGetsItsResultWhileANewerOneWaits(t *testing.T) {
	r := &release{}
	follow(t, r, []releaseStep{
		{func() { r.attempt("2", "AwaitingPromotion"); r.Selected = &v1alpha1.Selection{} }, "Commit pending 2"},
		{func() { r.attempt("3", "AwaitingPromotion") }, "Commit overtaken 2; Commit pending 3"},
		{func() { r.apply("2"); r.attempt("3", "AwaitingPromotion"); r.Rollout = &v1alpha1.Rollout{} }, "Sync Synced 2 r2 v2"},
		{func() { r.Rollout = nil }, "Commit success 2"},
	})
}
