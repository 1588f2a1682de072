package notify

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
)

// A world is some Apps, a Fleet that follows them, and all that its receivers get. It needs a synctest bubble.
type world struct {
	t     *testing.T
	apps  map[types.NamespacedName]*v1alpha1.HawserApp
	fleet *Fleet
	stop  context.CancelFunc

	mu sync.Mutex
	// requests has their bodies.
	requests []string
	// code is what the receivers answer.
	code int
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		test(&world{t: t, apps: map[types.NamespacedName]*v1alpha1.HawserApp{}, code: http.StatusOK})
	})
}

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests = append(w.requests, string(body))
	return &http.Response{StatusCode: w.code, Body: http.NoBody}, err
}

// start begins an agent, in place of the last, with receivers in the form of the operator's settings.
func (w *world) start(isOperators bool, receivers string) {
	if w.stop != nil {
		w.stop()
	}
	ctx, stop := context.WithCancel(w.t.Context())
	w.stop = stop
	sender := NewSender(ctx, nil)
	sender.client.Transport = w
	w.fleet = NewFleet(FleetOptions{
		TrackerOptions: agentsWording,
		Hub:            NewHub(HubOptions{Sender: sender, Count: func(v1alpha1.NotifyType, error) {}, IsOperators: isOperators}),
		Instance:       defaultInstance,
		Names:          func() []types.NamespacedName { return slices.Collect(maps.Keys(w.apps)) },
		Lookup:         func(name types.NamespacedName) *v1alpha1.HawserApp { return w.apps[name] },
	})
	w.fleet.SetRoutes(w.routes(receivers))
}

// routes gives each Secret its name as its token.
func (w *world) routes(receivers string) (routes []Route) {
	w.t.Helper()
	settings, err := ParseSettings(map[string][]byte{settingsKey: []byte(receivers)})
	if err != nil {
		w.t.Fatal(err)
	}
	for _, setting := range settings {
		route, err := NewRoute(setting, map[string][]byte{"token": []byte(setting.SecretRef.Name)})
		if err != nil {
			w.t.Fatal(err)
		}
		routes = append(routes, route)
	}
	return routes
}

// add makes Apps named 00, 01 and so on, which are synced and healthy.
func (w *world) add(namespace string, count int) (apps []*v1alpha1.HawserApp) {
	for i := range count {
		app := &v1alpha1.HawserApp{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("%02d", i)}}
		app.Spec.Source.URL = "https://git.example/" + namespace + "/" + app.Name
		w.apps[nameOf(app)] = app
		w.change(app, syncs, turns(v1alpha1.HealthReady, ""))
		apps = append(apps, app)
	}
	return apps
}

func nameOf(app *v1alpha1.HawserApp) types.NamespacedName {
	return types.NamespacedName{Namespace: app.Namespace, Name: app.Name}
}

type edit func(*v1alpha1.HawserApp)

func (w *world) change(app *v1alpha1.HawserApp, edits ...edit) {
	for _, apply := range edits {
		apply(app)
	}
	if w.fleet != nil {
		w.fleet.Update(nameOf(app))
	}
}

// spread changes the Apps one after the other, evenly over some time.
func (w *world) spread(over time.Duration, apps []*v1alpha1.HawserApp, edits ...edit) {
	for _, app := range apps {
		w.change(app, edits...)
		time.Sleep(over / time.Duration(len(apps)))
	}
}

func (w *world) delete(app *v1alpha1.HawserApp) {
	delete(w.apps, nameOf(app))
	w.fleet.Update(nameOf(app))
}

// after lets time pass, and returns the requests since the last call.
func (w *world) after(wait time.Duration) []string {
	time.Sleep(wait)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	requests := w.requests
	w.requests = nil
	return requests
}

func setCondition(app *v1alpha1.HawserApp, kind string, isTrue bool, why, message string) {
	status := metav1.ConditionFalse
	if isTrue {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&app.Status.Conditions, metav1.Condition{Type: kind, Status: status, Reason: why, Message: message})
}

func syncs(app *v1alpha1.HawserApp) {
	setCondition(app, v1alpha1.ConditionSynced, true, stateSynced, "")
}

func gitIsDown(app *v1alpha1.HawserApp) {
	fails("GitUnreachable", "list refs of "+app.Spec.Source.URL+": EOF")(app)
}

func fails(why, message string) edit {
	return func(app *v1alpha1.HawserApp) { setCondition(app, v1alpha1.ConditionSynced, false, why, message) }
}

func turns(health v1alpha1.Health, message string) edit {
	return func(app *v1alpha1.HawserApp) {
		app.Status.Health = health
		setCondition(app, v1alpha1.ConditionHealthy, health == v1alpha1.HealthReady, string(health), message)
	}
}

var lacksImage = turns(v1alpha1.HealthDegraded, "ImagePullBackOff for image proxy:2")

// short cuts a summary off before its list of Apps.
func short(summary string) string {
	start, _, _ := strings.Cut(summary, ": ")
	return start
}
