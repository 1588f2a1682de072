package monitoring

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"hawser.dev/hawser/internal/testenv/tools"
)

const (
	root      = "../../../"
	folder    = root + "manifests/monitoring/"
	ruleFile  = folder + "alerts.yaml"
	ruleCases = "testdata/alerts_test.yaml"
	dayCases  = "testdata/day_test.yaml"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func shippedRules(t *testing.T) []Rule {
	t.Helper()
	rules, err := Rules(ruleFile)
	if err != nil || len(rules) == 0 {
		t.Fatalf("got %d rules, %v", len(rules), err)
	}
	return rules
}

func TestRulesPassPromtool(t *testing.T) {
	promtool, err := tools.Path(t.Context(), "promtool")
	check(t, err)
	for _, args := range [][]string{{"check", "rules", ruleFile}, {"test", "rules", ruleCases, dayCases}} {
		if out, err := exec.CommandContext(t.Context(), promtool, args...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}
}

func TestEveryRuleHasACaseThatFiresAndOneThatDoesNot(t *testing.T) {
	var cases, ofADay struct {
		Tests []struct {
			Checks []struct {
				Alertname string
				Alerts    []struct{} `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	check(t, yaml.Unmarshal([]byte(read(t, ruleCases)), &cases))
	check(t, yaml.Unmarshal([]byte(read(t, dayCases)), &ofADay))
	fires, quiet := map[string]bool{}, map[string]bool{}
	for _, test := range slices.Concat(cases.Tests, ofADay.Tests) {
		for _, c := range test.Checks {
			fires[c.Alertname] = fires[c.Alertname] || len(c.Alerts) > 0
			quiet[c.Alertname] = quiet[c.Alertname] || len(c.Alerts) == 0
		}
	}
	for _, rule := range shippedRules(t) {
		if !fires[rule.Alert] || !quiet[rule.Alert] {
			t.Errorf("%s needs both kinds of case in %s", rule.Alert, ruleCases)
		}
	}
}

func TestEveryRuleLinksToItsOwnSection(t *testing.T) {
	const runbooks = "docs/guides/monitoring.md"
	var want, got []string
	for _, heading := range regexp.MustCompile(`(?m)^## (\w+)$`).FindAllStringSubmatch(read(t, root+runbooks), -1) {
		want = append(want, heading[1]+" "+runbooks+"#"+strings.ToLower(heading[1]))
	}
	for _, rule := range shippedRules(t) {
		got = append(got, rule.Alert+" "+rule.Annotations["runbook"])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("runbooks (-sections +links):\n%s", diff)
	}
}

// build decodes the one object of that kind in a kustomization's output.
func build[T any](t *testing.T, dir, kind string) (object T) {
	t.Helper()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	check(t, err)
	for _, resource := range built.Resources() {
		if resource.GetKind() == kind {
			check(t, yaml.Unmarshal([]byte(resource.MustYaml()), &object))
			return object
		}
	}
	t.Fatalf("%s has no %s", dir, kind)
	return object
}

func TestPrometheusRuleHoldsTheRuleFile(t *testing.T) {
	var want map[string]any
	check(t, yaml.Unmarshal([]byte(read(t, ruleFile)), &want))
	got := build[struct{ Spec map[string]any }](t, folder, "PrometheusRule")
	if diff := cmp.Diff(want, got.Spec); diff != "" {
		t.Errorf("run make generate (-alerts.yaml +PrometheusRule):\n%s", diff)
	}
}

func TestServiceMonitorSelectsTheAgentsService(t *testing.T) {
	type object struct {
		Metadata struct {
			Namespace string
			Labels    map[string]string
		}
		Spec struct {
			Selector  struct{ MatchLabels map[string]string }
			Ports     []struct{ Name string }
			Endpoints []struct{ Port string }
		}
	}
	service, monitor := build[object](t, root+"manifests", "Service"), build[object](t, folder, "ServiceMonitor")
	if diff := cmp.Diff(
		[]any{service.Metadata.Namespace, service.Metadata.Labels, service.Spec.Ports[0].Name},
		[]any{monitor.Metadata.Namespace, monitor.Spec.Selector.MatchLabels, monitor.Spec.Endpoints[0].Port},
	); diff != "" {
		t.Errorf("namespace, labels and port (-Service +ServiceMonitor):\n%s", diff)
	}
}

func TestQueriesMissesNone(t *testing.T) {
	queries, err := Queries(folder + "dashboard.json")
	check(t, err)
	text := read(t, folder+"dashboard.json")
	if want := strings.Count(text, `"expr"`) + strings.Count(text, "label_values("); len(queries) != want || want == 0 {
		t.Errorf("found %d queries, want %d", len(queries), want)
	}
}

func TestMetricNames(t *testing.T) {
	got := MetricNames(`sum by (a, le) (rate(b_total{c="d"}[5m])) > bool 0.5 or vector(0)`, "e and on (job) b_total offset 2m unless typo")
	if want := []string{"b_total", "e", "typo"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
