package observe

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"hawser.dev/hawser/agent/internal/live"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/inventory"
)

var (
	noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	web  = apply.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}
)

// A change makes an object differ from one that is watched, and as it was applied.
type change func(*observedObject)

func object(changes ...change) observedObject {
	baseline := inventory.Baseline{UID: "1", ResourceVersion: "1", Fingerprint: "applied"}
	o := observedObject{ref: web, entry: inventory.Entry{Baseline: baseline, Digest: "d"}, unchanged: true}
	o.WatchState = live.Watched
	o.Baseline = baseline
	for _, do := range changes {
		do(&o)
	}
	return o
}

func editedBy(who string) change {
	return func(o *observedObject) {
		o.unchanged = false
		o.Baseline = inventory.Baseline{UID: "1", ResourceVersion: who, Fingerprint: who}
	}
}

func gone(o *observedObject) {
	o.unchanged = false
	o.ObjectState = live.ObjectState{}
}

func inWatch(state live.WatchState) change {
	return func(o *observedObject) {
		gone(o)
		o.WatchState = state
	}
}

func lagging(o *observedObject)   { o.lagging = true }
func expiring(o *observedObject)  { o.entry.Expires = true }
func configMap(o *observedObject) { o.ref = apply.Ref{Kind: "ConfigMap", Name: "a"} }

// driftIn is the result of a comparison that found an object drifted.
func driftIn(o observedObject, retryAt time.Time) *driftResult {
	return &driftResult{Drift: apply.Drift{Ref: web, Fields: []string{"/spec"}}, seen: o.ObjectState, digest: "d", retryAt: retryAt}
}

func TestWhichObjectsAreCompared(t *testing.T) {
	edited := object(editedBy("alice"))
	known := driftIn(edited, time.Time{})
	for name, c := range map[string]struct {
		object observedObject
		last   *driftResult
		want   driftState
	}{
		"as applied":                {object(), nil, clean},
		"edited":                    {edited, nil, candidate},
		"deleted":                   {object(gone), nil, candidate},
		"a Job that has expired":    {object(gone, expiring), nil, resolved},
		"being written":             {object(gone, func(o *observedObject) { o.entry.Pending = true }), nil, notEnforced},
		"the watch lags":            {object(gone, lagging), nil, notEnforced},
		"the watch starts":          {object(inWatch(live.Starting)), nil, watchStarting},
		"the watch is broken":       {object(inWatch(live.Unwatched)), nil, unwatched},
		"known drift":               {edited, known, alreadyCompared},
		"edited again":              {object(editedBy("bob")), known, candidate},
		"a new manifest":            {object(editedBy("alice"), func(o *observedObject) { o.entry.Digest = "e" }), known, candidate},
		"a retry is due":            {edited, driftIn(edited, noon), candidate},
		"a retry is to come":        {edited, driftIn(edited, noon.Add(time.Second)), alreadyCompared},
		"changed back":              {object(), known, resolved},
		"only an audit saw it":      {object(), driftIn(object(), time.Time{}), alreadyCompared},
		"and its retry has come":    {object(), driftIn(object(), noon), candidate},
		"after a failed comparison": {object(), &driftResult{Drift: apply.Drift{Err: errors.New("no")}}, clean},
	} {
		if got := classify(c.object, c.last, noon); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestWhereHealthComesFrom(t *testing.T) {
	byExpression := func(o *observedObject) { o.Health.Custom = true }
	for name, c := range map[string]struct {
		object                 observedObject
		check                  health.Check
		missing, impersonating bool
		want                   verdictSource
	}{
		"a watched workload":         {object: object(), want: fromWatch},
		"the same, for a tenant":     {object: object(), impersonating: true, want: fromWatch},
		"just written":               {object: object(lagging), want: assumeUpdating},
		"a ConfigMap, just written":  {object: object(configMap, lagging), want: assumeReady},
		"not watched":                {object: object(inWatch(live.Unwatched)), want: readFromServer},
		"a ConfigMap, not watched":   {object: object(configMap, inWatch(live.Unwatched)), want: assumeReady},
		"found missing":              {object: object(gone), missing: true, want: foundMissing},
		"missing, but just repaired": {object: object(gone, lagging), missing: true, want: assumeUpdating},
		"not in the watch":           {object: object(gone), want: readFromServer},
		"an expired Job":             {object: object(gone, expiring), want: removedByTTL},
		"judged by an older rule":    {object: object(), check: health.Check{Ready: "true"}, want: readFromServer},
		"an expression":              {object: object(byExpression), want: fromWatch},
		"a tenant's expression":      {object: object(byExpression), impersonating: true, want: readAsApp},
	} {
		if got := sourceOfVerdict(c.object, c.check, c.missing, c.impersonating); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAnUpdateThatTakesTooLongFails(t *testing.T) {
	for name, c := range map[string]struct {
		verdict health.Verdict
		after   time.Duration
		want    health.State
	}{
		"in time":          {health.Verdict{State: health.Updating}, time.Minute - 1, health.Updating},
		"too late":         {health.Verdict{State: health.Updating}, time.Minute, health.Degraded},
		"with no replicas": {health.Verdict{State: health.Updating, Down: true}, time.Minute, health.Unavailable},
		"missing":          {doesNotExist, time.Hour, health.Missing},
	} {
		if got := (unhealthyObject{Verdict: c.verdict, since: noon}).afterTimeout(time.Minute, noon.Add(c.after)); got.State != c.want {
			t.Errorf("%s: got %s, want %s", name, got.State, c.want)
		}
	}
}

func TestWhenAHookMayHaveEnded(t *testing.T) {
	running := func(o *observedObject) { o.Health.State = health.Updating }
	for name, c := range map[string]struct {
		hook observedObject
		want bool
	}{
		"running":          {object(running), false},
		"succeeded":        {object(), true},
		"deleted":          {object(gone), true},
		"not yet seen":     {object(gone, lagging), false},
		"the watch starts": {object(inWatch(live.Starting)), false},
		"not watched":      {object(inWatch(live.Unwatched)), true},
	} {
		if got := hookMayHaveEnded(c.hook); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestRepairsSlowDownSoonerAgainstAController(t *testing.T) {
	for manager, want := range map[string]int{"some-operator": 3, "kubectl-edit": 10, "": 10} {
		d := newDriftTracker(nil, fields.DefaultHumanManagers, 0)
		repairs := 0
		for ; d.backoff.allows(web, noon); repairs++ {
			d.record(&driftResult{Drift: apply.Drift{Ref: web, Manager: manager, Repaired: true}}, &v1alpha1.Status{}, true, noon)
		}
		d.record(driftIn(object(), time.Time{}), &v1alpha1.Status{}, true, noon)

		result := d.results[web]
		if repairs != want || !result.postponed || result.retryAt != noon.Add(10*time.Second) || len(d.backoff.contested()) != 1 {
			t.Errorf("against %q: %d repairs, and then %+v", manager, repairs, result)
		}
		d.backoff.forgetExpired(noon.Add(3 * time.Minute))
		if len(d.backoff) > 0 {
			t.Errorf("against %q, it is not forgotten after a quiet time", manager)
		}
	}
}

func TestAFailedComparisonKeepsTheDriftAndBacksOff(t *testing.T) {
	d := newDriftTracker(nil, nil, 0)
	shown := &v1alpha1.Status{Drift: []v1alpha1.Drift{{ObjectRef: v1alpha1.ObjectRef(web)}}}
	shown.Drift[0].Since.Time = noon.Add(-time.Hour)
	d.record(driftIn(object(), time.Time{}), shown, false, noon)
	for range 3 {
		d.record(&driftResult{Drift: apply.Drift{Ref: web, Err: errors.New("it is down")}}, &v1alpha1.Status{}, false, noon)
	}

	requeue := schedule.NewRequeue(noon)
	got := d.report(status.DriftReport{}, requeue)
	want := shown.Drift[0]
	want.Fields = []string{"/spec"}
	want.FieldCount = 1
	want.Error = "it is down"
	if diff := cmp.Diff([]v1alpha1.Drift{want}, got.Drifted); diff != "" || requeue.Time() != noon.Add(4*time.Second) {
		t.Errorf("it looks again at %s, and reports (-want +got):\n%s", requeue.Time(), diff)
	}
}

func TestWantedValuesNeverShowASecret(t *testing.T) {
	manifest := []byte(`{"data": {"a": "1"}}`)
	differences := []apply.Difference{{InManifest: "/data/a"}, {InManifest: "/data/added"}}
	for name, c := range map[string]struct {
		kind           string
		mayHoldSecrets bool
		want           []string
	}{
		"a ConfigMap":           {"ConfigMap", false, []string{`"1"`, ""}},
		"one with secret input": {"ConfigMap", true, []string{"***", ""}},
		"a Secret":              {"Secret", false, []string{"***", "***"}},
	} {
		drift := apply.Drift{Ref: apply.Ref{Kind: c.kind}, Differences: differences}
		if diff := cmp.Diff(c.want, wantedValues(manifest, drift, c.mayHoldSecrets)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestStatusNamesTheWorstObjects(t *testing.T) {
	now := time.Now()
	all := map[apply.Ref]unhealthyObject{}
	add := func(name string, state health.State, age time.Duration) {
		ref := apply.Ref{Kind: "Deployment", Name: name}
		all[ref] = unhealthyObject{Verdict: health.Verdict{State: state}, ref: ref, since: now.Add(-age)}
	}
	for name := range strings.FieldsSeq("a b c d e f g h i j k l") {
		add(name, health.Updating, 0)
	}
	add("timed-out", health.Updating, time.Hour)
	add("missing", health.Missing, 0)

	var names []string
	for _, u := range worstOf(all, time.Minute, now) {
		names = append(names, u.ref.Name)
		if u != all[u.ref] {
			t.Errorf("%s has become %+v", u.ref, u)
		}
	}
	if got, want := strings.Join(names, " "), "missing timed-out a b c d e f g h"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
