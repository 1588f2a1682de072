package promotion

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// cluster holds the YAML of each App, by name.
type cluster map[string]string

func (c cluster) apps(t *testing.T) Apps {
	ignore := func(types.NamespacedName) {}
	index, all := NewIndex(ignore, ignore), map[types.NamespacedName]*v1alpha1.HawserApp{}
	for name, text := range c {
		all[named(name)] = appOf(t, name, text)
		index.Update(named(name), all[named(name)])
	}
	lookup := func(name types.NamespacedName) *v1alpha1.HawserApp { return all[name] }
	return Apps{Apps: gate.Apps{Instance: "default", Lookup: lookup}, Matching: index.Matching}
}

func childOf(parent string) string {
	owner := ownership.Owner{Instance: "default", Namespace: "ns", Name: parent}
	return fmt.Sprintf("metadata: {labels: {%s: %q}, annotations: {%s: %s}}, ",
		ownership.AppLabel, owner.ID(), ownership.OwnerAnnotation, owner)
}

func TestUpstreams(t *testing.T) {
	const byLabel, dependsOnMe = "{matchLabels: {stage: canary}}", "spec: {dependsOn: [{name: me}]}"
	afterA, afterB := promotedAfter("{name: a}"), promotedAfter("{name: b}")
	for name, c := range map[string]struct {
		cluster cluster
		want    string
		why     reason.Reason
	}{
		"no promotion":  {cluster{"me": ""}, "", ""},
		"a name":        {cluster{"me": afterA, "a": ""}, "App ns/a", ""},
		"a selector":    {cluster{"me": promotedAfter(byLabel), "b": canary, "a": canary, "x/d": canary}, "App ns/a, App ns/b", ""},
		"a name abroad": {cluster{"me": promotedAfter("{name: a, namespace: x}"), "x/a": ""}, "App x/a", ""},
		"a selector abroad names none": {
			cluster{"me": promotedAfter("{matchLabels: {stage: canary}, namespace: x}"), "x/a": canary},
			"an App with the labels stage=canary in namespace x", "",
		},
		"a missing App":      {cluster{"me": afterA, "x/a": ""}, "there is no App ns/a", reason.InvalidPromotion},
		"one entry of two":   {cluster{"me": promotedAfter("{name: a}, " + byLabel), "a": ""}, "after[1] matches", reason.InvalidPromotion},
		"an empty selector":  {cluster{"me": promotedAfter("{}"), "a": canary}, "matches nothing", reason.InvalidPromotion},
		"itself":             {cluster{"me": canary + ", " + promotedAfter(byLabel)}, "App ns/me", reason.DependencyCycle},
		"a circle":           {cluster{"me": afterA, "a": afterB, "b": promotedAfter("{name: me}")}, "App ns/a", reason.DependencyCycle},
		"through dependsOn":  {cluster{"me": afterA, "a": dependsOnMe}, "App ns/a", reason.DependencyCycle},
		"its parent":         {cluster{"me": childOf("a") + afterA, "a": ""}, "App ns/a", reason.DependencyCycle},
		"its grandchild":     {cluster{"me": afterA, "a": childOf("b"), "b": childOf("me")}, "App ns/a", reason.DependencyCycle},
		"its sibling":        {cluster{"me": childOf("root") + afterA, "a": childOf("root"), "root": ""}, "App ns/a", ""},
		"a circle of others": {cluster{"me": afterA, "a": afterB, "b": afterA}, "App ns/a", ""},
		"a diamond":          {cluster{"me": promotedAfter("{name: a}, {name: b}"), "a": afterB, "b": ""}, "App ns/a, App ns/b", ""},
	} {
		apps := c.cluster.apps(t)
		upstreams, err := Upstreams(apps.Lookup(named("me")), apps)
		var shown []string
		for _, u := range upstreams {
			shown = append(shown, u.Shown)
		}
		switch {
		case c.why == "" && err == nil:
			equal(t, name, c.want, strings.Join(shown, ", "))
		case err == nil || reason.Of(err) != c.why || !strings.Contains(err.Error(), c.want):
			t.Errorf("%s: got %v, %v", name, shown, err)
		}
	}
}

func TestWhatACommitWaitsFor(t *testing.T) {
	const soaked, soaking = "0 A a Ready, 10 A a Ready", "5 A a Ready"
	for name, c := range map[string]struct {
		// upstreams has a script for each.
		upstreams []string
		soak      time.Duration
		want      string
		until     time.Duration
	}{
		"it is proven":          {[]string{soaked, soaked}, 10, "<nil>", 0},
		"for longer than asked": {[]string{soaked}, 5, "<nil>", 0},
		"for less":              {[]string{soaked}, 30, "a soaks in 0 until 2030-01-01T12:30:00Z", 30},
		"by only one":           {[]string{soaked, soaking}, 10, "a soaks in 1 until 2030-01-01T12:15:00Z", 15},
		"the last soak to end":  {[]string{soaking, "7 A a Ready", "6 A a Ready"}, 10, "a soaks in 1 until 2030-01-01T12:17:00Z", 17},
		"another commit is":     {[]string{"0 B b Ready, 10 B b Ready"}, 10, "a waits for 0 to apply it, and to stay Ready for 10m0s", 0},
		"it gave way too soon":  {[]string{soaked + ", 11 B b Ready"}, 30, "a waits for 0 to apply it, and to stay Ready for 30m0s", 0},
		"no end is known":       {[]string{soaking, "0 A a NotReady"}, 0, "a waits for 1 to be Ready with it", 0},
	} {
		var upstreams []Upstream
		for i, script := range c.upstreams {
			u := Upstream{App: &v1alpha1.HawserApp{}, Shown: fmt.Sprint(i)}
			u.App.Status.Proofs, _ = observe(t, script)
			upstreams = append(upstreams, u)
		}
		err := Unproven(upstreams, "a", c.soak*time.Minute)
		equal(t, name, c.want, fmt.Sprint(err))
		if err != nil {
			equal(t, name+", the reason", reason.AwaitingPromotion, reason.Of(err))
		}
		equal(t, name+", until", c.until*time.Minute, endOf(err))
	}
}

// endOf returns how long after noon a wait ends, or 0.
func endOf(wait error) time.Duration {
	if timed, ok := errors.AsType[soaking](wait); ok {
		return timed.Until().Sub(noon)
	}
	return 0
}

func TestAPromotedAppTakesTheRemotesOfItsUpstreams(t *testing.T) {
	upstream := func(proofs string) Upstream {
		return Upstream{App: appOf(t, "staging", "status: {proofs: ["+proofs+"]}")}
	}
	const older, newer = "{commits: [a], remotes: {base: v1}}", "{commits: [b], remotes: {base: v2}}"
	for name, c := range map[string]struct {
		upstreams    []Upstream
		commit, want string
	}{
		"those of the commit's proof": {[]Upstream{upstream(newer + "," + older)}, "a", "v1"},
		"or else the newest":          {[]Upstream{upstream(newer + "," + older)}, "c", "v2"},
		"none without a proof":        {[]Upstream{upstream("")}, "a", ""},
		"its own while they differ":   {[]Upstream{upstream(newer), upstream(older)}, "b", "v0"},
	} {
		equal(t, name, c.want, VersionsAt(c.upstreams, c.commit, revision.Versions{"base": "v0"})["base"])
	}
}
