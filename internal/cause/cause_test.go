package cause

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
)

// failing returns the App NAMESPACE/NAME, of the folder apps/NAME, with one condition that is False.
func failing(name, kind, why, message string) *v1alpha1.HawserApp {
	app := &v1alpha1.HawserApp{}
	app.Namespace, app.Name, _ = strings.Cut(name, "/")
	app.Spec.Source = v1alpha1.Source{URL: "https://git.example.com/org/fleet.git", Path: "./apps/" + app.Name}
	app.Status.Conditions = []metav1.Condition{{Type: kind, Status: metav1.ConditionFalse, Reason: why, Message: message}}
	return app
}

func unsynced(name, why, message string) *v1alpha1.HawserApp {
	return failing(name, v1alpha1.ConditionSynced, why, message)
}

func unhealthy(name, state, message string) *v1alpha1.HawserApp {
	return failing(name, v1alpha1.ConditionHealthy, state, message)
}

func withSecret(app *v1alpha1.HawserApp, name string) *v1alpha1.HawserApp {
	app.Spec.Source.SecretRef = &v1alpha1.LocalRef{Name: name}
	return app
}

func inFolder(app *v1alpha1.HawserApp, folder string) *v1alpha1.HawserApp {
	app.Spec.Source.Path = folder
	return app
}

func inRepository(app *v1alpha1.HawserApp, url string) *v1alpha1.HawserApp {
	app.Spec.Source.URL = url
	return app
}

func TestKeys(t *testing.T) {
	const (
		refused    = ": the server answered 401 Unauthorized; check the username and password, or the token, in the Secret"
		through    = "kustomization.yaml: accumulating resources: recursed accumulation of path "
		brokenBase = "'base': accumulating resources: read base/web.yaml: file does not exist"
		badYAML    = "base/web.yaml:1: invalid YAML: did not find expected node content"
		noFolder   = ": the repository has no such folder; check the path and the ref"
		crash      = ": CrashLoopBackOff after Error with exit code "
		noWebhook  = `: Internal error occurred: failed calling webhook "policy.example.com": dial tcp 10.0.0.9:443: connection refused`
	)
	// The Apps of one row share a cause, and no two rows do.
	causes := map[string][]*v1alpha1.HawserApp{
		"a Git host is down": {
			unsynced("a/web", "GitUnreachable", "list refs of https://git.example.com/org/web.git: the server answered 503"),
			unsynced("b/api", "GitUnreachable", "fetch commit 3f2a9c1d from https://git.example.com/org/api: dial tcp: i/o timeout"),
			unsynced("b/db", "GitUnreachable", "list refs of git@git.example.com:org/db.git: EOF"),
			unsynced("b/jobs", "GitUnreachable", "context deadline exceeded"),
		},
		"the host of a remote base is down": {
			unsynced("a/web", "GitUnreachable", "get https://other.example.com/org/base: list refs: EOF"),
		},
		"a credential is refused": {
			withSecret(unsynced("a/web", "AuthenticationFailed", "list refs of https://git.example.com/org/web"+refused), "git"),
			withSecret(unsynced("b/api", "AuthenticationFailed", "list refs of https://git.example.com/org/api"+refused), "git"),
		},
		"another credential is refused": {
			withSecret(unsynced("a/web", "AuthenticationFailed", "list refs of https://git.example.com/org/web"+refused), "own"),
		},
		"a repository is missing": {unsynced("a/web", "RepositoryNotFound", "list refs of https://git.example.com/org/web: 404")},
		"another is missing":      {unsynced("a/api", "RepositoryNotFound", "list refs of https://git.example.com/org/api: 404")},
		"a cluster is down": {
			unsynced("a/web", "ClusterUnreachable", `reach https://east:6443: Get "https://east:6443/api/v1": context deadline exceeded`),
			unsynced("b/api", "ClusterUnreachable", "https://east:6443 does not answer as an API server does"),
		},
		"another cluster is down": {unsynced("a/web", "ClusterUnreachable", "reach https://west:6443: EOF")},
		"a base lacks a file": {
			unsynced("a/web", "KustomizeFailed", "build apps/web/"+through+brokenBase),
			inFolder(unsynced("a/file", "KustomizeFailed", "build file/"+through+brokenBase), "file"),
			unsynced("b/api", "KustomizeFailed", "build apps/api/"+through+"'teams/b': recursed accumulation of path "+brokenBase),
		},
		"a base is no YAML": {
			unsynced("a/web", "KustomizeFailed", badYAML),
			unsynced("base/api", "KustomizeFailed", badYAML),
			unhealthy("a/root", "Degraded", "HawserApp a/web: Ready is false: KustomizeFailed: "+badYAML+" (and 3 more)"),
		},
		"the same in another repository": {inRepository(unsynced("a/web", "KustomizeFailed", badYAML), "https://git.example.com/org/b")},
		"the folders have moved": {
			unsynced("a/web", "PathNotFound", "render apps/web"+noFolder),
			unsynced("a/api", "PathNotFound", "render apps/api"+noFolder),
		},
		"a commit is not signed": {
			unsynced("a/web", "CommitNotVerified", "verify commit 3f2a9c1d: its key expired at 2026-01-05T10:00:00Z"),
			unsynced("a/api", "CommitNotVerified", "verify commit 77b01e4c: its key expired at 2026-01-06T11:00:00Z"),
		},
		"a Secret is missing": {
			unsynced("a/web", "InputNotFound", "read Secret a/git: it does not exist"),
			unsynced("team-b/api", "InputNotFound", "read Secret team-b/git: it does not exist"),
		},
		"another Secret is missing": {unsynced("a/web", "InputNotFound", "read Secret a/values: it does not exist")},
		"an admission webhook is down": {
			unsynced("a/web", "ApplyFailed", "apply Deployment a/frontend"+noWebhook+"\napply Service a/frontend"+noWebhook),
			unsynced("b/api", "ApplyFailed", "apply ConfigMap b/settings"+noWebhook),
		},
		"a prune is held":    {unsynced("a/web", "PruneHeld", "the prune of Namespace x is held")},
		"another is held":    {unsynced("a/api", "PruneHeld", "the prune of Namespace x is held")},
		"a hook fails":       {unsynced("a/web", "HookFailed", "PreSync hook Job a/web has failed: BackoffLimitExceeded")},
		"another hook fails": {unsynced("a/api", "HookFailed", "PreSync hook Job a/api has failed: BackoffLimitExceeded")},
		"an image is missing": {
			unhealthy("a/web", "Degraded", "Deployment a/web: container proxy of Pod web-5d-x: ImagePullBackOff for image proxy:2"),
			unhealthy("b/api", "Unavailable", "Job b/api: container p of Pod api-y: ImagePullBackOff for image proxy:2 (and 1 more)"),
		},
		"another image is missing": {
			unhealthy("a/web", "Degraded", "Deployment a/web: container proxy of Pod web-5d-x: ImagePullBackOff for image proxy:3"),
		},
		"a workload crashes wherever it runs": {
			unhealthy("a/east", "Degraded", "Deployment east/web: container app of Pod web-5d-x"+crash+"1"),
			unhealthy("a/west", "Unavailable", "Deployment west/web: Available: 0/2; container app of Pod web-7c-y"+crash+"1"),
			unhealthy("a/root", "Degraded", "HawserApp a/east: Degraded: Deployment east/web: container app of Pod web-5d-x"+crash+"1"),
		},
		"it crashes in another way": {unhealthy("a/east", "Degraded", "Deployment east/web: container app of Pod web-5d-x"+crash+"2")},
		"another workload crashes":  {unhealthy("a/api", "Degraded", "Deployment east/api: container app of Pod api-5d-x"+crash+"1")},
		"the cluster is full": {
			unhealthy("a/web", "Degraded", "Deployment a/web: not ready within 5m0s: Pod web-x is Unschedulable: 0/3 nodes are available"),
			unhealthy("a/api", "Degraded", "Deployment a/api: Available: 0/1; Pod api-y is Unschedulable: 0/4 nodes are available"),
		},
	}
	rowOf := map[string]string{}
	for row, apps := range causes {
		key := Of(apps[0]).Key
		if other, taken := rowOf[key]; taken || key == "" {
			t.Errorf("%q has the key %q, like %q", row, key, other)
		}
		rowOf[key] = row
		for _, app := range apps[1:] {
			if got := Of(app); got.Key != key {
				t.Errorf("%s: %s has a cause of its own: %s", row, app.Name, got.Message)
			}
		}
	}
}

func TestWhatCountsAsFailing(t *testing.T) {
	with := func(app *v1alpha1.HawserApp, change func(*v1alpha1.HawserApp)) *v1alpha1.HawserApp {
		change(app)
		return app
	}
	alsoDegraded := func(app *v1alpha1.HawserApp) {
		app.Status.Conditions = append(app.Status.Conditions, unhealthy("a/web", "Degraded", "text").Status.Conditions...)
	}
	suspend := func(app *v1alpha1.HawserApp) { app.Spec.Suspend = true }
	succeed := func(app *v1alpha1.HawserApp) { app.Status.Conditions[0].Status = metav1.ConditionTrue }
	for name, test := range map[string]struct {
		app        *v1alpha1.HawserApp
		wantReason string
	}{
		"no status yet":        {&v1alpha1.HawserApp{}, ""},
		"synced":               {with(unsynced("a/web", "Synced", "text"), succeed), ""},
		"waiting":              {unsynced("a/web", "AwaitingApproval", "text"), ""},
		"updating":             {unhealthy("a/web", "Updating", "text"), ""},
		"waiting and degraded": {with(unsynced("a/web", "WindowClosed", "text"), alsoDegraded), "Degraded"},
		"failed and degraded":  {with(unsynced("a/web", "HookFailed", "text"), alsoDegraded), "HookFailed"},
		"suspended":            {with(unsynced("a/web", "HookFailed", "text"), suspend), "HookFailed"},
	} {
		got, want := Of(test.app), Cause{}
		if test.wantReason != "" {
			want = Cause{Key: got.Key, Reason: test.wantReason, Message: "text"}
		}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}
