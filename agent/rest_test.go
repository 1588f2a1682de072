package agent

import (
	"testing"

	"hawser.dev/hawser/api/v1alpha1"
)

func TestOnlyAnAppThatPollsGitAtItsStartMayRest(t *testing.T) {
	const git = "https://example.com/shop.git"
	for _, c := range []struct {
		url, schedule string
		want          bool
	}{
		{git, "1m", true},
		{git, "0 3 * * *", false},
		{git, "no schedule", false},
		{"oci://example.com/shop", "1m", false},
	} {
		app := &v1alpha1.HawserApp{Spec: v1alpha1.Spec{Source: v1alpha1.Source{URL: c.url}, Schedule: c.schedule}}
		if got := pollsGitAtStart(app); got != c.want {
			t.Errorf("%s at %q: got %v", c.url, c.schedule, got)
		}
	}
}
