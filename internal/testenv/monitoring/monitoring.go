// Package monitoring reads the files in manifests/monitoring, for their
// generator and their tests. The agent does not use it.
package monitoring

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const ruleHeader = `# Generated from alerts.yaml by "make generate". Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hawser
spec:
`

// PrometheusRule returns the manifest whose spec is the rule file.
func PrometheusRule(rules string) string {
	return ruleHeader + regexp.MustCompile(`(?m)^.`).ReplaceAllString(rules, "  $0")
}

// A Rule is one alerting rule.
type Rule struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

// Rules returns the rules of a rule file.
func Rules(path string) (rules []Rule, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var file struct{ Groups []struct{ Rules []Rule } }
	if err := yaml.Unmarshal(text, &file); err != nil {
		return nil, fmt.Errorf("parse %s: %w", path, err)
	}
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	return rules, nil
}

type panel struct {
	Targets []struct{ Expr string }
	Panels  []panel // of a collapsed row, or of the dashboard
}

func (p panel) queries() (queries []string) {
	for _, target := range p.Targets {
		queries = append(queries, target.Expr)
	}
	for _, inner := range p.Panels {
		queries = append(queries, inner.queries()...)
	}
	return queries
}

var labelValues = regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)

// Queries returns the PromQL of a dashboard's panels and variables, with
// Grafana's variables still in it.
func Queries(path string) ([]string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var dashboard struct {
		panel
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	if err := json.Unmarshal(text, &dashboard); err != nil {
		return nil, fmt.Errorf("parse %s: %w", path, err)
	}
	queries := dashboard.queries()
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, labelValues.ReplaceAllString(variable.Query, `count by ($2) ($1)`))
		}
	}
	return queries, nil
}

var (
	// notMetrics matches matchers, ranges, label lists, calls and operators.
	notMetrics = regexp.MustCompile(`\{[^}]*\}|\[[^]]*\]|\b(\w+ )?(by|on|without|ignoring) \([^)]*\)|\w+\(|\b(and|or|unless|bool|offset)\b`)
	identifier = regexp.MustCompile(`\b[a-zA-Z_][\w:]*`)
)

// MetricNames returns the metrics that the queries read, sorted. It knows the
// PromQL that these files use, and takes any other word for a metric.
func MetricNames(queries ...string) []string {
	names := identifier.FindAllString(notMetrics.ReplaceAllString(strings.Join(queries, "\n"), " "), -1)
	slices.Sort(names)
	return slices.Compact(names)
}
