package status

import (
	"testing"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/ownership"
)

func TestABuilderDropsOnlyWhatTheAppHas(t *testing.T) {
	b := NewBuilder(&v1alpha1.HawserApp{}, ownership.Owner{Name: "web"}, "unwritten")
	b.DropCopy()
	b.SetApp(&v1alpha1.HawserApp{})
	if got := b.Status().AgentNamespace; got != "unwritten" {
		t.Fatalf("a change that was not written became %q", got)
	}

	written := &v1alpha1.HawserApp{Status: *b.Status().DeepCopy()}
	b.SetApp(written)
	b.DropCopy()
	if b.status != nil {
		t.Fatal("it keeps a copy of the App's status")
	}

	b.SetApp(&v1alpha1.HawserApp{Status: v1alpha1.Status{AgentNamespace: "someone else's"}})
	if got := b.Status().AgentNamespace; got != "unwritten" {
		t.Errorf("after another's write to the App, it has %q", got)
	}
	b.SetWindow(&v1alpha1.ClosedWindow{})
	if written.Status.Window != nil {
		t.Error("it has changed the cached App")
	}
}
