package operate

import "testing"

func TestTheHintAtOtherNamespaces(t *testing.T) {
	for _, c := range []struct {
		name   string
		counts map[string]int
		want   string
	}{
		{},
		{"web", map[string]int{"b": 1, "a": 1}, "Did you mean a/web or b/web?"},
		{"", map[string]int{"a": 1, "b": 9}, "Other namespaces have some: b has 9, a has 1. Add -n b."},
		{"web", map[string]int{"a": 1, "b": 1, "c": 1, "d": 1}, "Did you mean a/web or b/web or c/web (3 of 4 namespaces)?"},
	} {
		if got := describeElsewhere(c.name, c.counts); got != c.want {
			t.Errorf("%q in %v: got %q, want %q", c.name, c.counts, got, c.want)
		}
	}
}
