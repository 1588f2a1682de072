package status

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
)

func TestEachFieldIsCreditedToItsOwnManager(t *testing.T) {
	for want, d := range map[string]v1alpha1.Drift{
		"was deleted, as first seen":       {Missing: true},
		"was changed in /a, as first seen": {Fields: []string{"/a"}, FieldCount: 1},
		"was changed in /a, /b by ann":     {Fields: []string{"/a", "/b"}, Manager: "ann"},
		"was changed in /b, /d by ann and in /c by bob and in /a and in 3 more fields": {
			Fields: []string{"/a", "/b", "/c", "/d"}, FieldCount: 7, Managers: []string{"", "ann", "bob", "ann"}, Manager: "bob",
		},
	} {
		d.ObjectRef = v1alpha1.ObjectRef(web)
		d.Since = metav1.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
		equal(t, "description", "Deployment shop/web "+want+" at 2026-01-02T03:04:05Z", DescribeDrift(d))
	}
}
