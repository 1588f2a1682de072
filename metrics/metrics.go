// Package metrics turns the state of Apps, and the agent's work, into Prometheus series.
package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"hawser.dev/hawser/internal/version"
)

// A Set holds all of one agent's metrics, and serves them over HTTP.
type Set struct {
	http.Handler
	// Leader is 1 while this replica syncs Apps.
	Leader prometheus.Gauge
	// Queued and Running count the syncs that wait for a worker, and those that have one.
	Queued, Running prometheus.Gauge
	// ReceiverFaults counts what is wrong with the settings of the receivers for all Apps.
	ReceiverFaults prometheus.Gauge
	// Renders counts the renders that ran, and not those that were skipped or cached.
	Renders prometheus.Counter
	// AuditDrifts counts the drifted objects that only an audit found.
	AuditDrifts prometheus.Counter
	// CacheHits and CacheMisses count the reads of applied objects that needed no render, and those that did.
	CacheHits, CacheMisses prometheus.Counter

	registry      *prometheus.Registry
	stages        *prometheus.HistogramVec
	git           *prometheus.HistogramVec
	requests      *prometheus.CounterVec
	webhooks      *prometheus.CounterVec
	notifications *prometheus.CounterVec
	splitAudits   *prometheus.CounterVec
}

var buckets = []float64{.01, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}

// Sources are called at each scrape.
type Sources struct {
	Apps    func() []App
	Watches func() (working, broken int)
}

// Shards describes the replicas that share Apps. Without such replicas it is zero.
type Shards struct {
	Replicas int
	// Unclaimed counts the Apps that none of them serves.
	Unclaimed int
}

// ReportShards adds the series about replicas that share Apps. It calls count at each scrape.
func (s *Set) ReportShards(count func() Shards) {
	with := promauto.With(s.registry)
	with.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "hawser_shard_replicas", Help: "Replicas that share Apps."},
		func() float64 { return float64(count().Replicas) },
	)
	with.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "hawser_shard_unclaimed_apps", Help: "Apps that no replica serves."},
		func() float64 { return float64(count().Unclaimed) },
	)
}

// ReportLate adds the count of the Apps that have yet to record a commit which does not touch them. It calls count at each scrape.
func (s *Set) ReportLate(count func() int) {
	promauto.With(s.registry).NewGaugeFunc(
		prometheus.GaugeOpts{Name: "hawser_late_apps", Help: "Apps that have yet to record a commit which does not touch them."},
		func() float64 { return float64(count()) },
	)
}

// New returns an agent's metrics.
func New(from Sources) *Set {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		watchCollector{count: from.Watches},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	with := promauto.With(registry)
	gauge := func(name, help string) prometheus.Gauge {
		return with.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	counter := func(name, help string) prometheus.Counter {
		return with.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	counterVec := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogramVec := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}

	with.NewGauge(prometheus.GaugeOpts{
		Name: "hawser_build_info", Help: "The agent's version.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	cacheReads := counterVec("hawser_object_cache_reads_total", "Reads of applied objects. A miss costs a render.", "result")
	splitAudits := counterVec("hawser_split_build_audits_total", "Split kustomize builds that were compared with a whole build.", "result")
	for _, result := range []string{"same", "different", "failed"} {
		splitAudits.WithLabelValues(result) // From zero, so that increase() sees the first.
	}
	return &Set{
		Handler:     promhttp.HandlerFor(withApps(registry, from.Apps), promhttp.HandlerOpts{}),
		Leader:      gauge("hawser_leader", "1 while this replica syncs Apps."),
		Queued:      gauge("hawser_queue_depth", "Apps that wait for their turn or for a worker."),
		Running:     gauge("hawser_workers_busy", "Syncs that have a worker."),
		Renders:     counter("hawser_renders_total", "Renders that ran."),
		AuditDrifts: counter("hawser_audit_drifts_total", "Drifted objects that only an audit found."),
		CacheHits:   cacheReads.WithLabelValues("hit"),
		CacheMisses: cacheReads.WithLabelValues("miss"),

		registry: registry,
		stages:   histogramVec("hawser_stage_duration_seconds", "Time spent in each stage of a sync.", "stage"),
		git:      histogramVec("hawser_git_duration_seconds", "Time to list refs or to fetch a commit.", "operation", "result"),
		requests: counterVec("hawser_api_requests_total",
			"Requests to API servers. The code is 0 where no answer came.", "method", "code"),
		webhooks:      counterVec("hawser_webhook_requests_total", "Requests to the webhook listener.", "result"),
		notifications: counterVec("hawser_notifications_total", "Commit statuses, messages and alerts.", "type", "result"),
		splitAudits:   splitAudits,

		ReceiverFaults: gauge("hawser_receiver_faults", "Faults in the settings of the receivers for all Apps."),
	}
}

// withApps adds the Apps' series to those of a registry.
func withApps(registry prometheus.Gatherer, apps func() []App) prometheus.GathererFunc {
	return func() ([]*dto.MetricFamily, error) {
		families, err := registry.Gather()
		families = append(families, gatherApps(apps())...)
		slices.SortFunc(families, func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
		return families, err
	}
}

// ObserveStage records the time that a stage of a sync took.
func (s *Set) ObserveStage(stage string, took time.Duration) {
	s.stages.WithLabelValues(strings.ToLower(stage)).Observe(took.Seconds())
}

// ObserveGit records a listing or a fetch.
func (s *Set) ObserveGit(operation string, took time.Duration, err error) {
	result := "succeeded"
	if err != nil {
		result = "failed"
	}
	s.git.WithLabelValues(operation, result).Observe(took.Seconds())
}

// CountSplitAudit records how a split build compared with a whole build: "same", "different" or "failed".
func (s *Set) CountSplitAudit(result string) { s.splitAudits.WithLabelValues(result).Inc() }

// CountWebhook records a request to the webhook listener.
func (s *Set) CountWebhook(result string) { s.webhooks.WithLabelValues(result).Inc() }

// CountNotification records the result of sending a commit status or a message.
func (s *Set) CountNotification(kind, result string) {
	s.notifications.WithLabelValues(kind, result).Inc()
}

// CountRequests wraps the transport to an API server.
func (s *Set) CountRequests(next http.RoundTripper) http.RoundTripper {
	return promhttp.RoundTripperFunc(func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		code := 0
		if err == nil {
			code = response.StatusCode
		}
		s.requests.WithLabelValues(request.Method, strconv.Itoa(code)).Inc()
		return response, err
	})
}

var watchesDesc = prometheus.NewDesc("hawser_watches", "Watches of Apps' objects.", []string{"state"}, nil)

type watchCollector struct {
	count func() (working, broken int)
}

func (watchCollector) Describe(out chan<- *prometheus.Desc) { out <- watchesDesc }

func (c watchCollector) Collect(out chan<- prometheus.Metric) {
	working, broken := c.count()
	out <- prometheus.MustNewConstMetric(watchesDesc, prometheus.GaugeValue, float64(working), "working")
	out <- prometheus.MustNewConstMetric(watchesDesc, prometheus.GaugeValue, float64(broken), "broken")
}
