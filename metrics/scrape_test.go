package metrics

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
)

func appNamed(namespace, name, path string, applied uint64) App {
	object := &v1alpha1.HawserApp{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	object.Spec.Source.Path = path
	return App{Object: object, Counts: Counts{Applied: applied}}
}

func pageOf(t *testing.T, apps ...App) string {
	set := New(Sources{Apps: func() []App { return apps }, Watches: func() (int, int) { return 0, 0 }})
	page := httptest.NewRecorder()
	set.ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
	return page.Body.String()
}

func TestEachAppKeepsItsOwnLabelsAndValues(t *testing.T) {
	page := pageOf(t, appNamed("b", "web", "two", 2), appNamed("a", "web", "one", 1), appNamed("a", "odd", "\xff", 3))
	got := strings.Join(regexp.MustCompile(`(?m)^hawser_app_(info|syncs_total.*applied).*\n`).FindAllString(page, -1), "")
	const want = `hawser_app_info{app_name="web",app_namespace="a",commit="",path="one",ref="",url=""} 1
hawser_app_info{app_name="web",app_namespace="b",commit="",path="two",ref="",url=""} 1
hawser_app_syncs_total{app_name="odd",app_namespace="a",result="applied"} 3
hawser_app_syncs_total{app_name="web",app_namespace="a",result="applied"} 1
hawser_app_syncs_total{app_name="web",app_namespace="b",result="applied"} 2
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTheAppsSeriesPassTheChecksOfARegistry(t *testing.T) {
	gather := func() ([]*dto.MetricFamily, error) {
		return gatherApps([]App{appNamed("a", "web", "", 0), appNamed("b", "web", "", 0)}), nil
	}
	if families, err := (prometheus.Gatherers{prometheus.GathererFunc(gather)}).Gather(); err != nil || len(families) == 0 {
		t.Errorf("got %d families, and %v", len(families), err)
	}
}

func BenchmarkScrapeOf10000Apps(b *testing.B) {
	apps := make([]App, 10000)
	for i := range apps {
		apps[i] = appNamed("default", fmt.Sprint("app-", i), fmt.Sprint("apps/", i), 1)
	}
	set := New(Sources{Apps: func() []App { return apps }, Watches: func() (int, int) { return 0, 0 }})
	b.ReportAllocs()
	for b.Loop() {
		set.ServeHTTP(&httptest.ResponseRecorder{}, httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/", nil))
	}
}
