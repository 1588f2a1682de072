package notify

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
)

// proof has passed no soak if soaked is 0.
func proof(soaked time.Duration, commits ...string) v1alpha1.Proof {
	if soaked == 0 {
		return v1alpha1.Proof{Commits: commits}
	}
	return v1alpha1.Proof{Commits: commits, Soaked: &metav1.Duration{Duration: soaked}}
}

func reportsOf(tracker *ProofTracker, proofs ...v1alpha1.Proof) string {
	var reports []string
	for _, c := range tracker.Changes(proofs, time.Hour) {
		report := c.Commit + " " + c.State
		if c.IsRepeat {
			report += " again"
		}
		reports = append(reports, report)
	}
	return strings.Join(reports, ", ")
}

func TestEachProofIsReportedOnce(t *testing.T) {
	tracker := NewProofTracker(nil, time.Hour)
	for i, step := range []struct {
		proofs []v1alpha1.Proof
		want   string
	}{
		{[]v1alpha1.Proof{proof(0, "a")}, ""},
		{[]v1alpha1.Proof{proof(time.Minute, "a")}, ""},
		{[]v1alpha1.Proof{proof(time.Hour, "a")}, "a success"},
		{[]v1alpha1.Proof{proof(2*time.Hour, "b", "a")}, "b success"},
		{[]v1alpha1.Proof{proof(0, "c"), proof(time.Hour, "b", "a")}, ""},
		{[]v1alpha1.Proof{proof(0, "b"), proof(time.Hour, "b", "a")}, "b pending"},
		{[]v1alpha1.Proof{proof(time.Hour, "b")}, "b success"},
		{[]v1alpha1.Proof{proof(0, "b")}, "b pending"},
	} {
		equal(t, fmt.Sprint("step ", i), step.want, reportsOf(tracker, step.proofs...))
	}
}

func TestAProofThatMayBeLostIsReportedAgain(t *testing.T) {
	proofs := []v1alpha1.Proof{proof(time.Hour, "c", "b"), proof(0, "a")}
	tracker := NewProofTracker(proofs, time.Hour)
	equal(t, "after a restart", "c success again", reportsOf(tracker, proofs...))
	tracker.Lost("a")
	tracker.Lost("b")
	tracker.Lost("gone")
	equal(t, "after failures", "b success again, a pending again", reportsOf(tracker, proofs...))
	equal(t, "afterwards", "", reportsOf(tracker, proofs...))
}

func TestTheStatusProvenHasANameOfItsOwn(t *testing.T) {
	change := NewProofTracker(nil, 0).Changes([]v1alpha1.Proof{proof(time.Hour, "abc")}, time.Hour)[0]
	sent := func(app App) (message statusMessage) {
		_ = json.Unmarshal(receiverAt(t, "Gitea", "", "https://git.example/a/b").CommitStatus(app, change).body, &message)
		return message
	}
	want := statusMessage{State: "success", Context: "hawser/prod/team/shop/proven", Description: "Ready for 1h0m0s"}
	equal(t, "status", want, sent(shop))
	long := sent(App{Name: strings.Repeat("a", 253)}).Context
	equal(t, "a long name", "255 .../proven", fmt.Sprint(len(long), " ", long[245:]))
	equal(t, "whether Slack wants it", false, Wants(v1alpha1.Notify{Type: "Slack"}, change))
}
