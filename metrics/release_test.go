package metrics

import (
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"hawser.dev/hawser/api/v1alpha1"
)

var releaseSeries = regexp.MustCompile(`(?m)^hawser_app_(waiting|rollout_halted|rolled_back|plan|pinned)\w*\{.*\} ([1-9]\d*)$`)

// scrapeRelease returns the series of a release that are not 0.
func scrapeRelease(t *testing.T, app *v1alpha1.HawserApp) string {
	var found []string
	for _, match := range releaseSeries.FindAllStringSubmatch(pageOf(t, App{Object: app}), -1) {
		found = append(found, match[1]+"="+match[2])
	}
	return strings.Join(found, " ")
}

func TestTheSeriesOfARelease(t *testing.T) {
	const (
		rollout = "rollout: {revision: r2}"
		slot    = "promotion: {slot: {state: Held}}"
		since   = "'1970-01-01T00:01:00Z'"
		pinned  = "metadata: {annotations: {hawser.dev/pin: r1}}, "
		halted  = "rollout_halted=1"
	)
	for _, c := range []struct{ name, synced, health, app, want string }{
		{"ready", "Synced", "Ready", "", ""},
		{"a plan", "AwaitingApproval", "Ready", "status: {plan: {since: " + since + "}}", "plan=60 waiting=1"},
		{"a soak", "AwaitingPromotion", "Ready", "", "waiting=1"},
		{"a dependency", "DependencyNotReady", "Ready", "", "waiting=1"},
		{"an invalid gate", "InvalidPromotion", "Ready", "", ""},
		{"checks that cannot be read", "ChecksUnavailable", "Ready", "", ""},
		{"a pin", "Synced", "Ready", pinned + "status: {pinnedSince: " + since + "}", "pinned=60"},
		{"a pin that was ended", "Synced", "Ready", "status: {pinnedSince: " + since + "}", ""},

		{"a rollout", "Waiting", "Updating", "status: {" + rollout + ", " + slot + "}", ""},
		{"an unhealthy rollout", "Synced", "Degraded", "status: {" + rollout + "}", halted},
		{"a failed hook", "HookFailed", "Ready", "status: {" + rollout + "}", halted},
		{"a fix that waits", "AwaitingPromotion", "Degraded", "status: {" + rollout + "}", halted + " waiting=1"},
		{"a failure outside a rollout", "InvalidManifest", "Degraded", "", ""},
		{"a suspended rollout", "Synced", "Degraded", "spec: {suspend: true}, status: {" + rollout + "}", ""},
		{"a rollback under way", "RolledBack", "Updating", "status: {rolledBack: {}, " + rollout + "}", "rolled_back=1"},
		{"a rejected release again", "RolledBack", "Ready", "", "rolled_back=1"},

		{"an unreachable member", "Synced", "Unknown", "status: {" + slot + "}", halted},
		{"a member that was rolled back", "RolledBack", "Ready", "status: {rolledBack: {}, " + slot + "}", "rolled_back=1 " + halted},
		{"a pinned member", "Synced", "Ready", "status: {pinned: true, " + slot + "}", halted},
		{"a suspended member", "Synced", "Ready", "spec: {suspend: true}, status: {" + slot + "}", halted},
	} {
		var app v1alpha1.HawserApp
		if err := yaml.UnmarshalStrict([]byte("{"+c.app+"}"), &app); err != nil {
			t.Fatal(err)
		}
		app.Status.Health = v1alpha1.Health(c.health)
		app.Status.Conditions = []metav1.Condition{conditionWith("Synced", c.synced), conditionWith("Healthy", c.health)}
		if got := scrapeRelease(t, &app); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func conditionWith(kind, why string) metav1.Condition {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: why}
	switch why {
	case "Synced", "Ready":
		c.Status = metav1.ConditionTrue
	case "Unknown":
		c.Status = metav1.ConditionUnknown
	}
	return c
}
