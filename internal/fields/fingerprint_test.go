package fields

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhenTheTimeOfAnApplyProvesItsFields(t *testing.T) {
	noon := metav1.NewTime(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
	applied := metav1.ManagedFieldsEntry{Manager: "hawser", Operation: metav1.ManagedFieldsOperationApply, Time: &noon}
	updated := func(manager, subresource string) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, Operation: "Update", Time: &noon, Subresource: subresource}
	}
	timeless := applied
	timeless.Time = nil
	type entries = []metav1.ManagedFieldsEntry
	for name, c := range map[string]struct {
		entries entries
		want    int64
	}{
		"shared with a controller":       {entries{applied, updated("elector", "")}, noon.Unix()},
		"scaled by an autoscaler":        {entries{applied, updated("autoscaler", "scale")}, noon.Unix()},
		"nobody else writes":             {entries{applied}, 0},
		"another writes only the status": {entries{applied, updated("operator", "status")}, 0},
		"a person has a field":           {entries{applied, updated("elector", ""), updated("kubectl-edit", "")}, 0},
		"an update under the same name":  {entries{applied, updated("elector", ""), updated("hawser", "")}, 0},
		"an entry with no time":          {entries{timeless, updated("elector", "")}, 0},
		"the manager has lost its entry": {entries{updated("elector", "")}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if got := AppliedAt(&metav1.ObjectMeta{ManagedFields: c.entries}, "hawser", DefaultHumanManagers); got != c.want {
				t.Errorf("got %d, want %d", got, c.want)
			}
		})
	}
}
