//go:build pods && linux

package pods

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/testenv/gitserver"
)

// files maps paths in a repository to their content.
type files map[string]string

func (f files) with(more files) files {
	all := maps.Clone(f)
	maps.Copy(all, more)
	return all
}

// An app is a HawserApp with a repository of its own. Its objects go to a namespace that has its name.
type app struct {
	t    *testing.T
	name string
	repo *gitserver.Repo
	head string // The last commit made.
}

var names atomic.Int32

// newName returns a name that no other test has, even with -count.
func newName(prefix string) string { return fmt.Sprintf("%s-%d", prefix, names.Add(1)) }

// newApp commits the files, and creates an App that polls them every second.
func newApp(t *testing.T, prefix string, content files) *app {
	t.Helper()
	a := prepareApp(t, newName(prefix), content)
	create(t, a.manifest(""))
	return a
}

// manifest is the HawserApp, with more fields of its spec in flow style.
func (a *app) manifest(spec string) string {
	return fmt.Sprintf(`apiVersion: hawser.dev/v1alpha1
kind: HawserApp
metadata: {name: %[1]s, namespace: %[2]s}
spec: {source: {url: %[3]q}, schedule: 1s, target: {namespace: %[1]s, createNamespaces: [%[1]s]}, %[4]s}
`, a.name, agentNamespace, a.repo.URL, spec)
}

// sibling is prepareApp for a second App of the same repository.
func (a *app) sibling(prefix string) *app {
	other := &app{t: a.t, name: newName(prefix), repo: a.repo, head: a.head}
	a.t.Cleanup(other.cleanUp)
	return other
}

// prepareApp is newApp for a caller that creates the HawserApp itself.
func prepareApp(t *testing.T, name string, content files) *app {
	t.Helper()
	repo, err := git.NewRepo(newName(name))
	check(t, err)
	a := &app{t: t, name: name, repo: repo}
	a.commit(content)
	t.Cleanup(a.cleanUp)
	return a
}

// cleanUp needs no agent, since a failed test may have none.
func (a *app) cleanUp() {
	if a.t.Failed() {
		status, _ := yaml.Marshal(a.status())
		a.t.Logf("App %s has status:\n%s", a.name, status)
		logPods(a.t, a.name)
	}
	check(a.t, cluster.Client.Discovery().RESTClient().Delete().AbsPath(a.path()).Do(context.Background()).Error())
	// This fails if the agent has let the App go already.
	_ = cluster.Client.Discovery().RESTClient().Patch("application/merge-patch+json").AbsPath(a.path()).
		Body([]byte(`{"metadata": {"finalizers": null}}`)).Do(context.Background())
	_ = cluster.Client.CoreV1().Namespaces().Delete(context.Background(), a.name, metav1.DeleteOptions{})
}

func (a *app) path() string {
	return "/apis/hawser.dev/v1alpha1/namespaces/" + agentNamespace + "/hawserapps/" + a.name
}

func (a *app) commit(content files, remove ...string) {
	a.t.Helper()
	head, err := a.repo.Commit("Change files", content, remove...)
	check(a.t, err)
	a.head = head
}

func (a *app) status() v1alpha1.Status {
	a.t.Helper()
	data, err := cluster.Client.Discovery().RESTClient().Get().AbsPath(a.path()).DoRaw(context.Background())
	check(a.t, err)
	var object v1alpha1.HawserApp
	check(a.t, json.Unmarshal(data, &object))
	return object.Status
}

func condition(status v1alpha1.Status, name string) metav1.Condition {
	if c := meta.FindStatusCondition(status.Conditions, name); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// wait returns the first status about the last commit that meets the condition.
func (a *app) wait(what string, holds func(v1alpha1.Status) bool) (status v1alpha1.Status) {
	a.t.Helper()
	eventually(a.t, fmt.Sprintf("App %s: %s", a.name, what), func() bool {
		status = a.status()
		return (status.Commit == a.head || status.AttemptedCommit == a.head) && holds(status)
	})
	return status
}

func (a *app) waitReady() {
	a.t.Helper()
	a.wait("Ready", func(s v1alpha1.Status) bool {
		return s.Commit == a.head && meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReady)
	})
}

// resync asks for a resync, and waits until it is handled.
func (a *app) resync() {
	a.t.Helper()
	token := newName("resync")
	a.annotate("hawser.dev/resync=" + token)
	a.wait("a handled resync", func(s v1alpha1.Status) bool { return s.LastHandledResync == token })
}

// waitFailed waits for Synced=False with that reason, and returns the message.
func (a *app) waitFailed(reason string) string {
	a.t.Helper()
	status := a.wait("failed with "+reason, func(s v1alpha1.Status) bool {
		synced := condition(s, v1alpha1.ConditionSynced)
		return synced.Status == metav1.ConditionFalse && synced.Reason == reason
	})
	return condition(status, v1alpha1.ConditionSynced).Message
}

// waitUnhealthy waits until status lists the object as in trouble, with the parts in its message.
func (a *app) waitUnhealthy(kind, name string, parts ...string) v1alpha1.Status {
	a.t.Helper()
	listed := func(u v1alpha1.Unhealthy) bool {
		return u.Kind == kind && u.Name == name && u.State != v1alpha1.HealthUpdating && containsAll(u.Message, parts...)
	}
	what := fmt.Sprintf("%s %s unhealthy with %q", kind, name, parts)
	return a.wait(what, func(s v1alpha1.Status) bool { return slices.ContainsFunc(s.Unhealthy, listed) })
}

// values maps the App's ConfigMaps to their key "value".
func (a *app) values() map[string]string {
	a.t.Helper()
	list, err := cluster.Client.CoreV1().ConfigMaps(a.name).List(a.t.Context(), metav1.ListOptions{LabelSelector: "hawser.dev/app"})
	check(a.t, err)
	values := map[string]string{}
	for _, object := range list.Items {
		values[object.Name] = object.Data["value"]
	}
	return values
}
