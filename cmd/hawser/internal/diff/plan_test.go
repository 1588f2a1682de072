package diff

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
)

func TestAReportAgreesWithItsPlan(t *testing.T) {
	var b Builder
	for _, name := range []string{"drifted", "planned", "recreated"} {
		b.Add(Change, kube.Ref{Kind: "Job", Name: name}, "", nil, nil)
	}
	plan := &v1alpha1.Plan{Count: 3}
	for name, action := range map[string]string{"planned": "Update", "recreated": "Recreate", "unseen": "Delete"} {
		plan.Objects = append(plan.Objects, v1alpha1.PlannedChange{ObjectRef: v1alpha1.ObjectRef{Kind: "Job", Name: name}, Action: action})
	}
	want := `~ change Job drifted (not part of the plan)
~ change Job planned
~ change Job recreated (deleted and created again)
- prune Job unseen (as the agent plans it)
shop: 3 to change, 1 to prune
`
	if diff := cmp.Diff(want, b.Build("shop").WithPlan(plan).Text(false, true)); diff != "" {
		t.Error(diff)
	}

	if entries := b.Build("shop").WithPlan(plan).Entries; entries[1].Recreate || !entries[2].Recreate {
		t.Errorf("want only the third entry to be a recreation: %+v", entries)
	}

	plan.Count = 100
	if why := b.Build("shop").WithPlan(plan).Entries[0].Why; why != "" {
		t.Errorf("an object that may be among those which the plan does not list is marked %q", why)
	}
}
