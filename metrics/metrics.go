// Package metrics turns the state of Apps, and the agent's work, into Prometheus series.
package metrics

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"hawser.dev/hawser/internal/version"
)

// A Set holds all of one agent's metrics, and serves them over HTTP.
type Set struct {
	http.Handler
	// Leader is 1 while this replica syncs Apps.
	Leader prometheus.Gauge
	// Queued and Running count the syncs that wait for a worker, and those that have one.
	Queued, Running prometheus.Gauge
	// Renders counts real renders.
	Renders prometheus.Counter
	// AuditDrifts counts the drifted objects that only an audit found.
	AuditDrifts prometheus.Counter
	// CacheHits and CacheMisses count the reads of applied objects that needed no render, and those that did.
	CacheHits, CacheMisses prometheus.Counter

	registry *prometheus.Registry
	stages   *prometheus.HistogramVec
	git      *prometheus.HistogramVec
	requests *prometheus.CounterVec
	webhooks *prometheus.CounterVec
	notices  *prometheus.CounterVec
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
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "hawser_shard_replicas", Help: "Replicas that share Apps."}, func() float64 { return float64(count().Replicas) })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "hawser_shard_unclaimed_apps", Help: "Apps that no replica serves."}, func() float64 { return float64(count().Unclaimed) })
}

// New returns an agent's metrics.
func New(from Sources) *Set {
	registry := prometheus.NewRegistry()
	registry.MustRegister(appCollector{from.Apps}, watchCollector{from.Watches}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	with.NewGauge(prometheus.GaugeOpts{
		Name: "hawser_build_info", Help: "The agent's version.", ConstLabels: prometheus.Labels{"version": version.String()},
	}).Set(1)
	cache := with.NewCounterVec(prometheus.CounterOpts{Name: "hawser_object_cache_reads_total", Help: "Reads of applied objects. A miss costs a render."}, []string{"result"})
	return &Set{
		registry:  registry,
		CacheHits: cache.WithLabelValues("hit"), CacheMisses: cache.WithLabelValues("miss"),
		AuditDrifts: with.NewCounter(prometheus.CounterOpts{Name: "hawser_audit_drifts_total", Help: "Drifted objects that only an audit found."}),
		Handler:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		Leader:      with.NewGauge(prometheus.GaugeOpts{Name: "hawser_leader", Help: "1 while this replica syncs Apps."}),
		Queued:      with.NewGauge(prometheus.GaugeOpts{Name: "hawser_queue_depth", Help: "Syncs that wait for a worker."}),
		Running:     with.NewGauge(prometheus.GaugeOpts{Name: "hawser_workers_busy", Help: "Syncs that have a worker."}),
		Renders:     with.NewCounter(prometheus.CounterOpts{Name: "hawser_renders_total", Help: "Renders that ran."}),
		stages: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "hawser_stage_duration_seconds", Help: "Time spent in each stage of a sync.", Buckets: buckets,
		}, []string{"stage"}),
		git: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "hawser_git_duration_seconds", Help: "Time to list refs or to fetch a commit.", Buckets: buckets,
		}, []string{"operation", "result"}),
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "hawser_api_requests_total", Help: "Requests to API servers. The code is 0 where no answer came.",
		}, []string{"method", "code"}),
		webhooks: with.NewCounterVec(prometheus.CounterOpts{Name: "hawser_webhook_requests_total", Help: "Requests to the webhook listener."}, []string{"result"}),
		notices:  with.NewCounterVec(prometheus.CounterOpts{Name: "hawser_notifications_total", Help: "Commit statuses and messages."}, []string{"type", "result"}),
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

// CountWebhook records a request to the webhook listener.
func (s *Set) CountWebhook(result string) { s.webhooks.WithLabelValues(result).Inc() }

// CountNotification records the end of a commit status or a message.
func (s *Set) CountNotification(kind, result string) { s.notices.WithLabelValues(kind, result).Inc() }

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
