package fleet

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"hawser.dev/hawser/api/v1alpha1"
)

// A trait changes an App that is Ready.
type trait func(*v1alpha1.HawserApp)

func app(name string, traits ...trait) *App {
	a := &v1alpha1.HawserApp{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}}
	a.Spec.Source.URL = "https://git.example.com/shop"
	a.Status.Health = v1alpha1.HealthReady
	for _, kind := range []string{v1alpha1.ConditionSynced, v1alpha1.ConditionHealthy, v1alpha1.ConditionReady} {
		meta.SetStatusCondition(&a.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind})
	}
	for _, change := range traits {
		change(a)
	}
	return Summarize(a)
}

// with sets fields, which are YAML in flow style.
func with(format string, args ...any) trait {
	return func(a *v1alpha1.HawserApp) {
		if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), a); err != nil {
			panic(err)
		}
	}
}

func condition(kind string, status metav1.ConditionStatus, reason, message string) trait {
	return func(a *v1alpha1.HawserApp) {
		for _, kind := range []string{kind, v1alpha1.ConditionReady} {
			meta.SetStatusCondition(&a.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: message})
		}
	}
}

func notSynced(reason string) trait {
	return condition(v1alpha1.ConditionSynced, metav1.ConditionFalse, reason, "for "+reason)
}

func degraded(group, kind, name string) trait {
	return func(a *v1alpha1.HawserApp) {
		ref := v1alpha1.ObjectRef{Group: group, Kind: kind, Namespace: "ns", Name: name}
		a.Status.Health = v1alpha1.HealthDegraded
		a.Status.Unhealthy = append(a.Status.Unhealthy, v1alpha1.Unhealthy{ObjectRef: ref, State: v1alpha1.HealthDegraded})
		condition(v1alpha1.ConditionHealthy, metav1.ConditionFalse, "Degraded", kind+" ns/"+name+": it fails")(a)
	}
}

func crashes(deployment string) trait { return degraded("apps", "Deployment", deployment) }
func brokenChild(name string) trait   { return degraded("hawser.dev", "HawserApp", name) }
func after(entries string) trait      { return with("spec: {promotion: {after: [%s]}}", entries) }
func dependsOn(name string) trait     { return with("spec: {dependsOn: [{name: %s}]}", name) }

var (
	gitIsDown = notSynced("GitUnreachable")
	pinned    = with("{metadata: {annotations: {hawser.dev/pin: 7c1f0e52}}, status: {pinned: true}}")
	suspended = with("spec: {suspend: true}")
	planned   = with("status: {plan: {token: t, commit: abc}}")
	drifted   = with("status: {driftCount: 1, drift: [{kind: ConfigMap, name: a}]}")
	holdsSlot = with("{spec: {promotion: {group: {name: edge}}}, status: {promotion: {slot: {state: Held}}}}")
)

func names(keys []string) string { return strings.ReplaceAll(strings.Join(keys, " "), "ns/", "") }

func TestConcerns(t *testing.T) {
	for name, c := range map[string]struct {
		apps []*App
		want []string
	}{
		"what only waits needs nobody": {
			apps: []*App{app("a"), app("b", notSynced("Waiting")), app("c", notSynced("WindowClosed")), app("d", drifted)},
		},
		"the worst is first": {
			apps: []*App{
				app("a", suspended), app("b", pinned), app("c", drifted, with("spec: {drift: {mode: Report}}")),
				app("d", planned, notSynced("AwaitingApproval")), app("e", with("status: {heldPrune: {count: 9}}"), notSynced("PruneHeld")),
				app("f", with("status: {rolledBack: {commit: abc}}"), notSynced("RolledBack")),
				app("g", gitIsDown), app("h", crashes("web")),
			},
			want: []string{"Unhealthy: h", "SyncFailed: g", "Halted: f", "Held: e", "Plan: d", "Drifted: c", "Pinned: b", "Suspended: a"},
		},
		"one cause is shown once, and that of more Apps first": {
			apps: []*App{app("a", notSynced("Forbidden")), app("b", gitIsDown), app("c", gitIsDown)},
			want: []string{"SyncFailed: b c", "SyncFailed: a"},
		},
		"an outage of Git does not hide a crash": {
			apps: []*App{app("a", gitIsDown, crashes("web")), app("b", gitIsDown)},
			want: []string{"Unhealthy: a", "SyncFailed: a b"},
		},
		"a phase that waits for a crash is that crash": {
			apps: []*App{app("a", notSynced("PhaseNotReady"), crashes("db"))},
			want: []string{"Unhealthy: a"},
		},
		"a suspension does not hide a failure": {
			apps: []*App{app("a", suspended, crashes("web"))},
			want: []string{"Unhealthy: a", "Suspended: a"},
		},
		"parents and dependents are held up by the cause": {
			apps: []*App{
				app("root", brokenChild("team")), app("team", brokenChild("db"), notSynced("PhaseNotReady")), app("db", crashes("db")),
				app("web", dependsOn("db"), notSynced("DependencyNotReady")),
			},
			want: []string{"Unhealthy: db, holds up root team web"},
		},
		"a parent with a failure of its own has a concern of its own": {
			apps: []*App{app("root", brokenChild("db"), crashes("proxy")), app("db", crashes("db"))},
			want: []string{"Unhealthy: db", "Unhealthy: root"},
		},
		"so has one whose child cannot be seen": {
			apps: []*App{app("root", brokenChild("elsewhere"))},
			want: []string{"Unhealthy: root"},
		},
		"a parent that shares its child's cause is named once": {
			apps: []*App{app("root", gitIsDown, brokenChild("db")), app("db", gitIsDown)},
			want: []string{"SyncFailed: db root"},
		},
		"Apps that hold each other hide nothing": {
			apps: []*App{app("a", brokenChild("b")), app("b", brokenChild("a"))},
			want: []string{"Unhealthy: b, holds up a"},
		},
		"a pin holds up the later stages, but no dependent": {
			apps: []*App{
				app("staging", pinned), app("canary", after("{name: staging}"), notSynced("AwaitingPromotion")),
				app("production", after("{name: canary}"), notSynced("AwaitingPromotion")),
				app("web", dependsOn("staging"), notSynced("DependencyNotReady")),
			},
			want: []string{"Pinned: staging, holds up canary production"},
		},
		"a failure halts a rollout": {
			apps: []*App{app("a", holdsSlot, crashes("web"))},
			want: []string{"Unhealthy: a, halts"},
		},
		"and so does a pin that keeps a slot": {
			apps: []*App{app("a", holdsSlot, pinned)},
			want: []string{"Halted: a, halts", "Pinned: a"},
		},
		"with no agent, nothing else is believed": {
			apps: []*App{
				app("a", crashes("web"), condition("AgentRunning", metav1.ConditionFalse, "NoAgent", "")),
				app("b", condition("AgentRunning", metav1.ConditionFalse, "NoAgent", "")),
			},
			want: []string{"NoAgent: a b"},
		},
	} {
		var got []string
		for _, concern := range Survey(c.apps).Concerns {
			line := fmt.Sprintf("%s: %s", concern.Kind, names(concern.Apps))
			if concern.Halts {
				line += ", halts"
			}
			if concern.Waiting != nil {
				line += ", holds up " + names(concern.Waiting)
			}
			got = append(got, line)
		}
		if d := cmp.Diff(c.want, got); d != "" {
			t.Errorf("%s (-want +got):\n%s", name, d)
		}
	}
}

func TestSyncAndHealthAreToldApart(t *testing.T) {
	unseen := condition(v1alpha1.ConditionHealthy, metav1.ConditionUnknown, "ClusterUnreachable", "")
	for want, a := range map[string]*App{
		"Synced Ready":               app("a"),
		"Synced Degraded":            app("a", crashes("web"), suspended),
		"GitUnreachable Ready":       app("a", gitIsDown),
		"ClusterUnreachable Unknown": app("a", notSynced("ClusterUnreachable"), unseen),
		"Pending Ready":              app("a", with("metadata: {generation: 2}")),
		"Syncing Ready":              app("a", with("status: {stages: [{name: Apply, result: Running}]}")),
	} {
		if got := a.Sync + " " + a.Health; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPipelines(t *testing.T) {
	canary := with("metadata: {labels: {stage: canary}}")
	inGroup := with("spec: {promotion: {group: {name: edge}}}")
	for name, c := range map[string]struct {
		apps []*App
		want []string
	}{
		"none": {apps: []*App{app("a")}},
		"two chains": {
			apps: []*App{app("prod", after("{name: dev}")), app("dev"), app("other"), app("x"), app("y", after("{name: x}"))},
			want: []string{"dev > prod", "x > y"},
		},
		"an App comes after the last of its upstreams": {
			apps: []*App{
				app("dev"), app("eu", canary, after("{name: dev}")), app("us", canary, after("{name: dev}")),
				app("all", after("{name: dev}, {matchLabels: {stage: canary}}")),
			},
			want: []string{"dev > eu us > all"},
		},
		"a group is one stage": {apps: []*App{app("a", inGroup), app("b", inGroup)}, want: []string{"a b"}},
		"an upstream in another namespace": {
			apps: []*App{app("dev"), app("b", after("{name: dev, namespace: other}"))},
			want: []string{"b"},
		},
		"a cycle has each of its Apps once": {
			apps: []*App{app("a", after("{name: b}")), app("b", after("{name: a}"))},
			want: []string{"b > a"},
		},
	} {
		var got []string
		for _, pipeline := range Survey(c.apps).Pipelines {
			var stages []string
			for _, stage := range pipeline.Stages {
				stages = append(stages, names(stage))
			}
			got = append(got, strings.Join(stages, " > "))
		}
		if d := cmp.Diff(c.want, got); d != "" {
			t.Errorf("%s (-want +got):\n%s", name, d)
		}
	}
}

// BenchmarkSurvey has half of 5,000 Apps fail, and the other half wait for them all.
func BenchmarkSurvey(b *testing.B) {
	var apps []*App
	for i := range 2500 {
		apps = append(apps,
			app(fmt.Sprint("canary-", i), with("metadata: {labels: {stage: canary}}"), crashes(fmt.Sprint("web-", i))),
			app(fmt.Sprint("edge-", i), after("{matchLabels: {stage: canary}}"), notSynced("AwaitingPromotion")),
		)
	}
	for b.Loop() {
		Survey(apps)
	}
}
