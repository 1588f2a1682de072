package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

func TestStatusShowsEachDriftedFieldAndTheLastRepair(t *testing.T) {
	at := func(hour int) metav1.Time { return metav1.Date(2026, 1, 2, hour, 0, 0, 0, time.Local) }
	named := func(name string) v1alpha1.ObjectRef {
		return v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: "shop", Name: name}
	}
	status := v1alpha1.Status{
		DriftCount: 3,
		Drift: []v1alpha1.Drift{
			{
				ObjectRef: named("a"), Fields: []string{"/x", "/y\n", "/z"}, FieldCount: 25, Wanted: []string{"1", "", "***"},
				Managers: []string{"ann", "bob", ""}, Manager: "bob", Since: at(9),
			},
			{ObjectRef: named("b"), Missing: true, Since: at(10)},
		},
		LastCorrection: &v1alpha1.Correction{Time: at(8), Drift: v1alpha1.Drift{
			ObjectRef: named("c"), Fields: []string{"/x"}, Wanted: []string{"1"}, Manager: "ann", Since: at(7),
		}},
	}
	want := []string{
		"Drift:     ConfigMap shop/a: 25 fields changed, last by bob at 2026-01-02 09:00:00",
		"             /x: wanted 1 (ann)",
		"             " + term.Text("/y\n") + ": wanted nothing (bob)",
		"             /z: wanted ***",
		"             and 22 more, not shown",
		"           ConfigMap shop/b: deleted, first seen at 2026-01-02 10:00:00",
		"           and 1 more",
		"Repaired:  ConfigMap shop/c: /x changed by ann at 2026-01-02 07:00:00; repaired at 2026-01-02 08:00:00",
		"             /x: wanted 1",
		"",
	}
	got := statusDrift(status).format(term.PaletteFor(&strings.Builder{}))
	if diff := cmp.Diff(want, strings.Split(got, "\n")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
