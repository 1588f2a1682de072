package agent

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/agent/internal/backlog"
	"hawser.dev/hawser/api/v1alpha1"
)

func put(x *appIndex, name, url string, dependsOn ...v1alpha1.Dependency) *app {
	a := x.findID(name)
	if a == nil {
		a = &app{name: types.NamespacedName{Name: name}, id: name, backlog: backlog.New(0).Join(nil)}
	}
	x.put(a, &v1alpha1.HawserApp{Spec: v1alpha1.Spec{Source: v1alpha1.Source{URL: url}, DependsOn: dependsOn}})
	return a
}

func TestARepositorysAppsStayTogetherUntilThereAreMany(t *testing.T) {
	const url = "https://example.com/shop.git"
	x := newAppIndex(true)
	want := func(when, key string, rebalance bool) {
		t.Helper()
		if got := x.placementKey("0"); got != key || (len(x.rebalance) > 0) != rebalance {
			t.Errorf("%s: the key is %q, with %d requests to rebalance", when, got, len(x.rebalance))
		}
		if len(x.rebalance) > 0 {
			<-x.rebalance
		}
	}
	for i := range maxKeptTogether {
		put(x, fmt.Sprint(i), url)
	}
	want("at the limit", "example.com/shop", false)
	extra := put(x, "extra", url)
	want("with one more", "0", true)
	put(x, "extra", url)
	want("after a write of status", "0", false)
	x.put(extra, nil)
	want("without it again", "example.com/shop", true)
}

func TestAnAppHasDependentsWhileAnyNamesIt(t *testing.T) {
	x := newAppIndex(false)
	database := v1alpha1.Dependency{Name: "database"}
	name := types.NamespacedName{Name: database.Name}
	web := put(x, "web", "", database)
	put(x, "worker", "", database)

	put(x, "worker", "")
	if !x.hasDependents(name) {
		t.Error("one dependent is left, and does not count")
	}
	x.put(web, nil)
	if x.hasDependents(name) {
		t.Error("none is left, and one counts")
	}
}

func TestWhichChangesCancelASync(t *testing.T) {
	type object = v1alpha1.HawserApp
	annotate := func(key string) func(*object) {
		return func(o *object) { o.Annotations = map[string]string{key: "x"} }
	}
	for name, c := range map[string]struct {
		change func(*object)
		want   bool
	}{
		"the spec":       {func(o *object) { o.Generation++ }, true},
		"a new App":      {func(o *object) { o.UID = "other" }, true},
		"a pin":          {annotate(v1alpha1.PinAnnotation), true},
		"a suspension":   {annotate(v1alpha1.SuspendAnnotation), true},
		"a resync":       {annotate(v1alpha1.ResyncAnnotation), false},
		"a confirmation": {annotate(v1alpha1.ConfirmPruneAnnotation), false},
		"status":         {func(o *object) { o.Status.Commit = "b" }, false},
	} {
		changed := &object{}
		c.change(changed)
		if got := cancelsWork(changed, &object{}); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
