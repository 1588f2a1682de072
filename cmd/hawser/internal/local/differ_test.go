package local

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/diff"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/testenv/controlplane"
	"hawser.dev/hawser/internal/testenv/gitserver"
	"hawser.dev/hawser/render"
)

func TestMain(m *testing.M) {
	render.ServeIfChild()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A requestCounter counts the requests for ConfigMaps.
type requestCounter struct {
	next  http.RoundTripper
	count *atomic.Int32
}

func (c requestCounter) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.URL.Path, "/configmaps") {
		c.count.Add(1)
	}
	return c.next.RoundTrip(r)
}

// A rig is a Differ for a real cluster and Git server, with no agent.
type rig struct {
	differ   *Differ
	server   *gitserver.Server
	requests atomic.Int32
}

func TestDiffer(t *testing.T) {
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	check(t, err)
	defer plane.Stop()
	r := &rig{}
	config := rest.CopyConfig(plane.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return requestCounter{next, &r.requests} })
	client, err := kube.Connect(config)
	check(t, err)
	r.server, err = gitserver.Start(t.TempDir(), gitserver.Options{})
	check(t, err)
	defer r.server.Close()
	sources, removeSources, err := TemporarySources(render.DefaultLimits())
	check(t, err)
	defer removeSources()
	r.differ = &Differ{Client: client, Pool: render.NewPool(render.Options{}), Sources: sources, Limits: render.DefaultLimits()}
	defer r.differ.Pool.Close()

	t.Run("objects are compared side by side, with one fetch and few requests", r.testManyObjects)
	t.Run("the secrets of a sync that has not completed are masked", r.testAttemptedSecrets)
	t.Run("a teardown keeps everything if the agent would", r.testKeepingAll)
}

// newApp returns an App of namespace default that has synced the manifests.
func (r *rig) newApp(t *testing.T, name, manifests string) (*v1alpha1.HawserApp, *gitserver.Repo) {
	t.Helper()
	repo, err := r.server.NewRepo(name)
	check(t, err)
	app := &v1alpha1.HawserApp{Spec: v1alpha1.Spec{Source: v1alpha1.Source{URL: repo.URL}}}
	app.Namespace = "default"
	app.Name = name
	app.Status.Kinds = []string{"ConfigMap"}
	app.Status.Namespaces = []string{"default"}
	app.Status.Commit, err = repo.Commit("first", map[string]string{"all.yaml": manifests})
	check(t, err)
	return app, repo
}

// applyConfigMap applies one that is named after an App, as the agent would.
func (r *rig) applyConfigMap(t *testing.T, app *v1alpha1.HawserApp, data string) {
	t.Helper()
	owner := ownerOf(app)
	body := fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {%s: %q}}, data: %s}",
		app.Name, ownership.AppLabel, owner.ID(), data)
	options := kube.WriteOptions{Manager: owner.Manager()}
	_, err := r.differ.Client.Patch(t.Context(), kube.ConfigMaps.At("default", app.Name), types.ApplyPatchType, body, options)
	check(t, err)
}

func (r *rig) testAttemptedSecrets(t *testing.T) {
	app, repo := r.newApp(t, "halfway", "{apiVersion: v1, kind: ConfigMap, metadata: {name: halfway}, data: {a: b}}")
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: later-password}}"
	var err error
	app.Status.Confidential = true
	app.Status.AttemptedCommit, err = repo.Commit("second", map[string]string{"secret.yaml": secret})
	check(t, err)
	r.applyConfigMap(t, app, `{a: b, url: "db://later-password@db"}`)

	object, err := r.differ.Object(t.Context(), app, kube.Ref{Kind: "ConfigMap", Namespace: "default", Name: app.Name})
	check(t, err)
	rollback, err := r.differ.Rollback(t.Context(), app, app.Status.Commit)
	check(t, err)
	for _, report := range []diff.Report{object, rollback} {
		if text := report.Markdown(); !strings.Contains(text, "db://***@db") {
			t.Errorf("the password is not masked in:\n%s", text)
		}
	}
}

func (r *rig) testKeepingAll(t *testing.T) {
	app, _ := r.newApp(t, "leaving", "")
	app.Status.AgentNamespace = "agent"
	r.applyConfigMap(t, app, "{}")
	want := func(goes, stays string) {
		t.Helper()
		got := r.differ.Teardown(t.Context(), app, "")
		if fmt.Sprint(got.Goes) != goes || fmt.Sprint(got.Stays) != stays {
			t.Errorf("got %+v, want that %s goes and %s stays", got, goes, stays)
		}
	}
	client, home := r.differ.Client, kube.Namespaces.At("", "agent")
	const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: agent, finalizers: [example.com/wait]}}"
	_, err := client.Patch(t.Context(), home, types.ApplyPatchType, []byte(namespace), kube.WriteOptions{Manager: "test"})
	check(t, err)
	want("[ConfigMap default/leaving]", "[]")

	app.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionSynced, Reason: string(reason.NotTrusted)}}
	want("[]", "[ConfigMap default/leaving: the App is NotTrusted, so it may delete nothing]")

	app.Status.Conditions = nil
	check(t, client.Delete(t.Context(), home, nil))
	want("[]", "[ConfigMap default/leaving: Hawser is being uninstalled]")
}

func (r *rig) testManyObjects(t *testing.T) {
	const objects, compared, requestsEach = 500, 8, 4
	var manifests strings.Builder
	for i := range objects {
		fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: cm-%d}, data: {value: git}}\n", i)
	}
	app, repo := r.newApp(t, "shop", manifests.String())
	r.requests.Store(0)
	compare := func(i int) {
		ref := kube.Ref{Kind: "ConfigMap", Namespace: "default", Name: fmt.Sprint("cm-", i)}
		report, err := r.differ.Object(t.Context(), app, ref)
		if err != nil || len(report.Entries) != 1 || report.Entries[0].Ref != ref {
			t.Errorf("%s: got %+v, %v; want one entry for it", ref, report.Entries, err)
		}
	}

	compare(0)
	afterFirst := repo.Counts()
	var others sync.WaitGroup
	for i := 1; i < compared; i++ {
		others.Go(func() { compare(i) })
	}
	others.Wait()
	compare(0)

	if got := repo.Counts(); got != afterFirst {
		t.Errorf("the Git server has seen %+v, and had seen %+v after the first object", got, afterFirst)
	}
	if got := r.requests.Load(); got == 0 || got > compared*requestsEach {
		t.Errorf("%d requests for %d of %d objects", got, compared, objects)
	}
}
