package inventory_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
)

func TestWhichSharedObjectIsIntact(t *testing.T) {
	noon := metav1.NewTime(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
	for name, c := range map[string]struct {
		kind   string
		change func(*kube.Object)
		want   bool
	}{
		"a controller has written":             {"ConfigMap", func(*kube.Object) {}, true},
		"a Secret, which stringData may reach": {"Secret", func(*kube.Object) {}, false},
		"a new generation, as of a new order":  {"ConfigMap", func(o *kube.Object) { o.Generation++ }, false},
		"another object of the name":           {"ConfigMap", func(o *kube.Object) { o.UID = "other" }, false},
		"a new label":                          {"ConfigMap", func(o *kube.Object) { o.Labels = map[string]string{"a": "b"} }, false},
		"a later apply under the same name": {
			"ConfigMap", func(o *kube.Object) { o.ManagedFields[0].Time = new(metav1.NewTime(noon.Add(time.Second))) }, false,
		},
	} {
		object := &kube.Object{ObjectMeta: metav1.ObjectMeta{UID: "one", ResourceVersion: "1", ManagedFields: []metav1.ManagedFieldsEntry{
			{Manager: "hawser", Operation: "Apply", Time: &noon}, {Manager: "elector", Operation: "Update", Time: &noon},
		}}}
		baseline := func() inventory.Baseline {
			return inventory.BaselineOf(schema.GroupKind{Kind: c.kind}, object, "hawser", fields.DefaultHumanManagers)
		}
		entry := inventory.Entry{Baseline: baseline()}
		object.ResourceVersion = "2"
		c.change(object)
		if got := entry.Intact(baseline()); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
