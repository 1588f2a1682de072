package metrics

import (
	"slices"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
)

// A family describes a metric that every App has.
type family struct {
	name, help string
	kind       dto.MetricType
	// labels follow those that name the App, in alphabetical order.
	labels []string
}

// A scrape collects the series of Apps. It does the work of a Prometheus registry, which would
// give each series its own copy of every label: with 10,000 Apps, that is most of the agent's memory.
type scrape struct {
	families map[*family]*dto.MetricFamily
	// Most series have the same few labels and values, so they share these.
	labels map[[2]string]*dto.LabelPair
	gauges map[float64]*dto.Gauge
}

func newScrape() *scrape {
	return &scrape{families: map[*family]*dto.MetricFamily{}, labels: map[[2]string]*dto.LabelPair{}, gauges: map[float64]*dto.Gauge{}}
}

func (s *scrape) label(name, value string) *dto.LabelPair {
	key := [2]string{name, value}
	if s.labels[key] == nil {
		s.labels[key] = &dto.LabelPair{Name: new(name), Value: new(value)}
	}
	return s.labels[key]
}

func (s *scrape) gauge(value float64) *dto.Gauge {
	if s.gauges[value] == nil {
		s.gauges[value] = &dto.Gauge{Value: new(value)}
	}
	return s.gauges[value]
}

func (s *scrape) append(f *family, metric *dto.Metric) {
	if s.families[f] == nil {
		s.families[f] = &dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind}
	}
	s.families[f].Metric = append(s.families[f].Metric, metric)
}

// series are one App's part of a scrape.
type series struct {
	scrape *scrape
	labels []*dto.LabelPair
}

func (s *scrape) of(namespace, name string) series {
	return series{scrape: s, labels: []*dto.LabelPair{s.label("app_name", name), s.label("app_namespace", namespace)}}
}

// add takes a value for each of the family's labels.
func (s series) add(f *family, value float64, labels ...string) {
	metric := &dto.Metric{Label: slices.Clip(s.labels)}
	for i, label := range labels {
		if !utf8.ValidString(label) { // That drops this one series, and does not fail the scrape.
			return
		}
		metric.Label = append(metric.Label, s.scrape.label(f.labels[i], label))
	}
	if f.kind == dto.MetricType_COUNTER {
		metric.Counter = &dto.Counter{Value: new(value)}
	} else {
		metric.Gauge = s.scrape.gauge(value)
	}
	s.scrape.append(f, metric)
}
