package operate

import (
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

// A trait changes an App that is Ready.
type trait func(*v1alpha1.HawserApp)

func appWith(name string, traits ...trait) *v1alpha1.HawserApp {
	app := &v1alpha1.HawserApp{}
	app.Namespace = "ns"
	app.Name = name
	app.Annotations = map[string]string{}
	app.Status.Commit = "0ld0ld0l"
	for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionSynced, v1alpha1.ConditionHealthy} {
		meta.SetStatusCondition(&app.Status.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind})
	}
	for _, apply := range traits {
		apply(app)
	}
	return app
}

// setFalse sets a condition, and Ready with it.
func setFalse(app *v1alpha1.HawserApp, kind, why, message string) {
	for _, kind := range []string{kind, v1alpha1.ConditionReady} {
		meta.SetStatusCondition(&app.Status.Conditions, metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, Reason: why, Message: message,
		})
	}
}

func unsynced(why reason.Reason, message string) trait {
	return func(app *v1alpha1.HawserApp) { setFalse(app, v1alpha1.ConditionSynced, string(why), message) }
}

func degraded(group, kind, name string) trait {
	return func(app *v1alpha1.HawserApp) {
		object := v1alpha1.ObjectRef{Group: group, Kind: kind, Namespace: "ns", Name: name}
		app.Status.Health = v1alpha1.HealthDegraded
		app.Status.Unhealthy = append(app.Status.Unhealthy, v1alpha1.Unhealthy{ObjectRef: object, State: v1alpha1.HealthDegraded})
		setFalse(app, v1alpha1.ConditionHealthy, "Degraded", kind+" "+name+" fails")
	}
}

func childFails(name string) trait { return degraded("hawser.dev", "HawserApp", name) }

func annotated(key, value string) trait {
	return func(app *v1alpha1.HawserApp) { app.Annotations[key] = value }
}

func dependsOn(name string) trait {
	return func(app *v1alpha1.HawserApp) { app.Spec.DependsOn = []v1alpha1.Dependency{{Name: name}} }
}

var (
	crashes   = degraded("apps", "Deployment", "web")
	pinned    = annotated(v1alpha1.PinAnnotation, "7c1f0e52")
	suspended = annotated(v1alpha1.SuspendAnnotation, "stock take")
)

// among finds the Apps, and is forbidden the one named secret.
func among(apps []*v1alpha1.HawserApp) Lookup {
	return func(name types.NamespacedName) (*v1alpha1.HawserApp, error) {
		for _, app := range apps {
			if nameOf(app) == name {
				return app, nil
			}
		}
		if name.Name == "secret" {
			return nil, apierrors.NewForbidden(schema.GroupResource{}, name.Name, errors.New("no"))
		}
		return nil, apierrors.NewNotFound(schema.GroupResource{}, name.Name)
	}
}

func TestAdviceLeadsToTheCause(t *testing.T) {
	type apps = []*v1alpha1.HawserApp
	waitsFor := func(name string) trait {
		return unsynced(reason.DependencyNotReady, "waiting for App ns/"+name+" to exist and be Ready")
	}
	wantsCommit := unsynced(reason.DependencyNotReady, "waiting for App ns/b to be Ready at 9f2c41d7")
	promotedAfter := func(name string) trait {
		return unsynced(reason.AwaitingPromotion, "9f2c41d7 waits for App ns/"+name+" to apply it")
	}
	inGroup := unsynced(reason.AwaitingPromotion, "group edge updates 2 at a time, and waits for b, c to be Ready")
	awaitsApproval := unsynced(reason.AwaitingApproval, "a plan waits")
	remote := func(app *v1alpha1.HawserApp) { app.Spec.Target.KubeconfigSecretRef = &v1alpha1.KeyRef{} }

	// The advice is for the first App. It must have the parts of Why and Next that are given.
	for name, c := range map[string]struct {
		apps apps
		want Advice
	}{
		"its own Pod": {apps{appWith("a", crashes)}, Advice{"Deployment web fails", "hawser rollback a ", ""}},
		"a grandchild": {
			apps{appWith("a", childFails("b")), appWith("b", childFails("c")), appWith("c", crashes)},
			Advice{"App ns/c, which is Degraded: Deployment web fails", "hawser rollback c ", "ns/c"},
		},
		"a child in a phase": {
			apps{appWith("a", childFails("b"), unsynced(reason.PhaseNotReady, "")), appWith("b", unsynced(reason.PathNotFound, "gone"))},
			Advice{"gone", "spec.source.path", "ns/b"},
		},
		"a child and its own Pod": {
			apps{appWith("a", childFails("b"), crashes), appWith("b", crashes)}, Advice{"", "rollback a ", ""},
		},
		"a child and its own sync": {
			apps{appWith("a", childFails("b"), unsynced(reason.PathNotFound, "")), appWith("b", crashes)},
			Advice{"", "spec.source.path", ""},
		},
		"a child and a plan": {
			apps{appWith("a", childFails("b"), awaitsApproval), appWith("b", crashes)},
			Advice{"it is also Degraded", "hawser approve a ", ""},
		},
		"a child that has recovered": {apps{appWith("a", childFails("b")), appWith("b")}, Advice{"", "hawser status b ", ""}},
		"a child that is not readable": {
			apps{appWith("a", childFails("secret"))}, Advice{"cannot be read", "hawser status secret ", "ns/secret"},
		},
		"a child in another cluster": {
			apps{appWith("a", childFails("b"), remote), appWith("b", crashes)}, Advice{"", "in the App's target cluster", ""},
		},
		"children in a circle": {
			apps{appWith("a", childFails("b")), appWith("b", childFails("a"))}, Advice{"App ns/b", "hawser status a ", "ns/b"},
		},

		"a dependency that fails": {
			apps{appWith("a", waitsFor("b")), appWith("b", crashes)}, Advice{"web fails", "hawser logs b ", "ns/b"},
		},
		"one that does not exist": {apps{appWith("a", waitsFor("b"))}, Advice{"App ns/b does not exist", "create it", ""}},
		"one that waits at a gate": {
			apps{appWith("a", waitsFor("b")), appWith("b", awaitsApproval)}, Advice{"", "approve b ", "ns/b"},
		},
		"one that is suspended": {
			apps{appWith("a", waitsFor("b")), appWith("b", crashes, suspended)},
			Advice{"stock take\nit is also Degraded", "resume b ", "ns/b"},
		},
		"one that is Ready at another commit": {
			apps{appWith("a", wantsCommit), appWith("b")}, Advice{"at commit 0ld0ld0l", "sync b ", "ns/b"},
		},
		"one that is Ready and pinned": {
			apps{appWith("a", wantsCommit), appWith("b", pinned)}, Advice{"pinned", "resume b ", "ns/b"},
		},
		"one behind a Ready one": {
			apps{appWith("a", waitsFor("b")), appWith("b", pinned, dependsOn("c")), appWith("c", crashes)}, Advice{"", "logs c ", "ns/c"},
		},

		"promoted after a pinned App": {
			apps{appWith("a", promotedAfter("b")), appWith("b", pinned)},
			Advice{"Ready, but pinned to 7c1f0e52", "hawser resume b ", "ns/b"},
		},
		"promoted after a Ready App": {apps{appWith("a", promotedAfter("b")), appWith("b")}, Advice{"to apply it", "wait", ""}},
		"promoted after one that waits too": {
			apps{appWith("a", promotedAfter("b")), appWith("b", promotedAfter("c")), appWith("c")}, Advice{"for App ns/c", "wait", "ns/b"},
		},
		"a halted group": {apps{appWith("a", inGroup), appWith("b", crashes)}, Advice{"web fails", "hawser logs b ", "ns/b"}},

		"suspended and failing": {
			apps{appWith("a", crashes, unsynced(reason.HookFailed, "the Job failed"), suspended)},
			Advice{"stock take\nits last sync ended in HookFailed: the Job failed\nit is also Degraded: Deployment web", "resume a ", ""},
		},
	} {
		got := among(c.apps).Advise(c.apps[0])
		if !strings.Contains(got.Why, c.want.Why) || !strings.Contains(got.Next, c.want.Next) || got.Culprit != c.want.Culprit {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}
