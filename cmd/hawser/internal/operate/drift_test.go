package operate

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/fields"
)

func TestCompareMasksWhatMayBeSecret(t *testing.T) {
	live := fields.Tree{"changed": "b", "added": true, "secret": "x", "unknown": "x"}
	got := withLiveValues(v1alpha1.Drift{
		Fields: []string{"/changed", "/added", "/removed", "/secret", "/unknown"},
		Wanted: []string{`"a"`, "", "1", "***"},
	}, live)
	want := []DriftedField{
		{Path: "/changed", Wanted: `"a"`, Live: `"b"`},
		{Path: "/added", Live: "true"},
		{Path: "/removed", Wanted: "1"},
		{Path: "/secret", Wanted: "***", Live: "***"},
		{Path: "/unknown", Wanted: "***", Live: "***"},
	}
	if d := cmp.Diff(want, got); d != "" {
		t.Error(d)
	}
}
