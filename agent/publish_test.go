package agent

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
)

func TestFieldsThatAnOlderCRDDropsCauseNoFurtherWrite(t *testing.T) {
	kept := v1alpha1.Status{Commit: "a", Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady}}}
	written, newer, overwritten := kept, kept, kept
	written.Completed = true
	newer.Commit = "b"
	overwritten.Digest = "forged"
	p := &publisher{written: &written, kept: &kept}
	for name, c := range map[string]struct {
		stored, next v1alpha1.Status
		want         bool
	}{
		"nothing new":              {kept, written, false},
		"something new":            {kept, newer, true},
		"someone else has written": {overwritten, written, true},
	} {
		if got := p.needsWrite(&v1alpha1.HawserApp{Status: c.stored}, c.next); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
