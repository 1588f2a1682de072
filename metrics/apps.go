package metrics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	dto "github.com/prometheus/client_model/go"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/source"
)

// An App is what is known of one App at the time of a scrape.
type App struct {
	Object *v1alpha1.HawserApp
	// LastPoll is the time of the last poll that worked, and NextPoll that of the next. Either may be zero.
	LastPoll, NextPoll time.Time
	// LastSuccess is when the App was last known to match Git.
	LastSuccess time.Time
	// MissedPolls counts the scheduled polls since the last that worked.
	MissedPolls int
	Counts      Counts
	Objects     Objects
}

// Objects counts an App's objects in states that its status does not show.
type Objects struct {
	Contested, Unwatched int
}

// Counts are an App's counters since this agent started to reconcile it.
type Counts struct {
	Applied, Skipped, Failed, Corrections uint64
}

func appGauge(name, help string, labels ...string) *family {
	return &family{name: "hawser_app_" + name, help: help, kind: dto.MetricType_GAUGE, labels: labels}
}

func appCounter(name, help string, labels ...string) *family {
	return &family{name: "hawser_app_" + name, help: help, kind: dto.MetricType_COUNTER, labels: labels}
}

var (
	infoFamily           = appGauge("info", "The App's source, and the commit that the cluster matches.", "commit", "path", "ref", "url")
	syncedFamily         = appGauge("synced", "1 if every object of the commit is applied and nothing failed or is held.")
	suspendedFamily      = appGauge("suspended", "1 if the App is suspended.")
	objectsFamily        = appGauge("objects", "Objects in the commit that the cluster matches.")
	heldFamily           = appGauge("held_prune_objects", "Objects whose deletion waits for confirmation.")
	staleImagesFamily    = appGauge("stale_images", "Images of spec.images that stay as they are because they cannot be followed.")
	lastSuccessFamily    = appGauge("last_success_timestamp_seconds", "When the App was last known to match Git; 0 for never.")
	lastPollFamily       = appGauge("last_poll_timestamp_seconds", "When a poll of Git last worked; 0 for not since the agent started.")
	nextPollFamily       = appGauge("next_poll_timestamp_seconds", "When Git is polled next; 0 if no poll is planned.")
	missedFamily         = appGauge("missed_polls", "Scheduled polls of Git since the last that worked, up to 100.")
	healthFamily         = appGauge("health", "1 for the state of the App's worst object, and 0 for the others.", "state")
	driftedFamily        = appGauge("drifted_objects", "Objects that differ from what was applied.")
	contestedFamily      = appGauge("contested_objects", "Objects whose repair is slowed down because the change keeps coming back.")
	unwatchedFamily      = appGauge("unwatched_objects", "Objects that no working watch covers.")
	correctionsFamily    = appCounter("drift_corrections_total", "Drifted objects that were repaired.")
	lastCorrectionFamily = appGauge("last_drift_correction_timestamp_seconds", "When drift was last repaired; 0 for never.")
	windowFamily         = appGauge("window_closed", "1 while a window holds a change back.")
	syncsFamily          = appCounter("syncs_total", "Syncs, by result. A poll that finds nothing new is not a sync.", "result")
)

// gatherApps builds the series of every App.
func gatherApps(apps []App) []*dto.MetricFamily {
	apps = slices.SortedFunc(slices.Values(apps), func(a, b App) int {
		return cmp.Or(cmp.Compare(a.Object.Name, b.Object.Name), cmp.Compare(a.Object.Namespace, b.Object.Namespace))
	})
	all := newScrape()
	for _, app := range apps {
		s := appSeries{series: all.of(app.Object.Namespace, app.Object.Name), app: app.Object}
		s.status()
		s.add(lastSuccessFamily, unixSeconds(app.LastSuccess))
		s.add(lastPollFamily, unixSeconds(app.LastPoll))
		s.add(nextPollFamily, unixSeconds(app.NextPoll))
		s.add(missedFamily, float64(app.MissedPolls))
		s.health()
		s.release()
		s.drift(app)
		s.add(syncsFamily, float64(app.Counts.Applied), "applied")
		s.add(syncsFamily, float64(app.Counts.Failed), "failed")
		s.add(syncsFamily, float64(app.Counts.Skipped), "skipped")
	}
	return slices.Collect(maps.Values(all.families))
}

// appSeries adds one App's series.
type appSeries struct {
	series
	app *v1alpha1.HawserApp
}

func (s appSeries) status() {
	from, status := s.app.Spec.Source, s.app.Status
	s.add(infoFamily, 1, status.Commit, from.Path, from.Ref, source.Redact(from.URL))
	s.add(syncedFamily, boolValue(meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionSynced)))
	s.add(suspendedFamily, boolValue(s.app.Suspended()))
	s.add(windowFamily, boolValue(status.Window != nil))
	s.add(objectsFamily, float64(status.Objects))
	var held int32
	if status.HeldPrune != nil {
		held = status.HeldPrune.Count
	}
	s.add(heldFamily, float64(held))
	s.add(staleImagesFamily, float64(status.StaleImages))
}

func (s appSeries) health() {
	health := s.app.Status.Health
	if health == v1alpha1.HealthReady && condition(&s.app.Status, v1alpha1.ConditionHealthy).Status == metav1.ConditionUnknown {
		health = "" // A failure stays, so that its alert does not end with the connection to its cluster.
	}
	for _, state := range []v1alpha1.Health{
		v1alpha1.HealthDegraded, v1alpha1.HealthMissing, v1alpha1.HealthReady, v1alpha1.HealthUnavailable, v1alpha1.HealthUpdating,
	} {
		s.add(healthFamily, boolValue(health == state), string(state))
	}
}

func (s appSeries) drift(app App) {
	var corrected time.Time
	if last := s.app.Status.LastCorrection; last != nil {
		corrected = last.Time.Time
	}
	s.add(driftedFamily, float64(s.app.Status.DriftCount))
	s.add(contestedFamily, float64(app.Objects.Contested))
	s.add(unwatchedFamily, float64(app.Objects.Unwatched))
	s.add(lastCorrectionFamily, unixSeconds(corrected))
	s.add(correctionsFamily, float64(app.Counts.Corrections))
}

func boolValue(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func unixSeconds(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(t.UnixMilli()) / 1000
}
