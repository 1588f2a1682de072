package local

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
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

func TestObjectsAreComparedSideBySideWithOneFetchAndFewRequests(t *testing.T) {
	const objects, compared, requestsEach = 500, 8, 4
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	check(t, err)
	defer plane.Stop()
	var requests atomic.Int32
	config := rest.CopyConfig(plane.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return requestCounter{next, &requests} })
	client, err := kube.Connect(config)
	check(t, err)

	server, err := gitserver.Start(t.TempDir(), gitserver.Options{})
	check(t, err)
	defer server.Close()
	repo, err := server.NewRepo("shop")
	check(t, err)
	var manifests strings.Builder
	for i := range objects {
		fmt.Fprintf(&manifests, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: cm-%d}, data: {value: git}}\n", i)
	}
	app := &v1alpha1.HawserApp{Spec: v1alpha1.Spec{Source: v1alpha1.Source{URL: repo.URL}}}
	app.Namespace = "default"
	app.Name = "shop"
	app.Status.Commit, err = repo.Commit("first", map[string]string{"all.yaml": manifests.String()})
	check(t, err)

	sources, removeSources, err := TemporarySources(render.DefaultLimits())
	check(t, err)
	defer removeSources()
	differ := &Differ{Client: client, Pool: render.NewPool(render.Options{}), Sources: sources, Limits: render.DefaultLimits()}
	defer differ.Pool.Close()
	compare := func(i int) {
		ref := kube.Ref{Kind: "ConfigMap", Namespace: "default", Name: fmt.Sprint("cm-", i)}
		report, err := differ.Object(t.Context(), app, ref)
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
	if got := requests.Load(); got == 0 || got > compared*requestsEach {
		t.Errorf("%d requests for %d of %d objects", got, compared, objects)
	}
}
