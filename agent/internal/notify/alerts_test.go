package notify

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
)

const oneAlertmanager = "- {type: Alertmanager, address: 'http://alerts.example'}"

func (w *world) alertsAfter(wait time.Duration) (alerts []postableAlert) {
	w.t.Helper()
	for _, body := range w.after(wait) {
		var batch []postableAlert
		if err := json.Unmarshal([]byte(body), &batch); err != nil {
			w.t.Fatal(err)
		}
		alerts = append(alerts, batch...)
	}
	return alerts
}

// wantAlerts takes each as "resolved", or as its count of Apps. An alert that is sent again unchanged is given once.
func (w *world) wantAlerts(wait time.Duration, want ...string) {
	w.t.Helper()
	var got []string
	for _, a := range w.alertsAfter(wait) {
		if a.EndsAt.After(time.Now()) {
			got = append(got, a.Annotations.Count)
		} else {
			got = append(got, "resolved")
		}
	}
	equal(w.t, "the alerts", want, slices.Compact(got))
}

func TestWhenAnAlertFires(t *testing.T) {
	type apps = []*v1alpha1.HawserApp
	for name, test := range map[string]func(*world, apps){
		"from when all Apps were polled, until the last recovers": func(w *world, all apps) {
			w.spread(time.Minute, all[1:], gitIsDown)
			w.wantAlerts(2*quietPeriod, "9")
			equal(w.t, "repeats in an hour", 60, len(w.after(time.Hour)))
			w.spread(0, all[2:], syncs)
			w.wantAlerts(time.Minute, "1")
			w.change(all[1], syncs)
			w.wantAlerts(0, "resolved")
			w.wantAlerts(time.Hour)
		},
		"through a rollout that may end the failure": func(w *world, all apps) {
			w.change(all[0], lacksImage)
			w.change(all[0], turns(v1alpha1.HealthUpdating, ""))
			w.wantAlerts(5*time.Minute, "1")
			w.change(all[0], turns(v1alpha1.HealthReady, ""))
			w.wantAlerts(0, "resolved")
		},
		"until its App is deleted": func(w *world, all apps) {
			w.change(all[0], lacksImage)
			w.wantAlerts(2*time.Minute, "1")
			w.delete(all[0])
			w.wantAlerts(time.Hour, "resolved")
		},
		"until the App that cannot sync is suspended": func(w *world, all apps) {
			w.change(all[0], gitIsDown)
			w.wantAlerts(2*time.Minute, "1")
			w.change(all[0], func(app *v1alpha1.HawserApp) { app.Spec.Suspend = true })
			w.wantAlerts(time.Hour, "resolved")
		},
		"on, when another replica takes over": func(w *world, all apps) {
			w.spread(0, all, gitIsDown)
			w.wantAlerts(subscribeTime, "10")
			w.fleet.SetRoutes(nil)
			w.wantAlerts(time.Hour)
		},
		"on, under the same labels, after a restart": func(w *world, all apps) {
			w.spread(0, all[1:], gitIsDown)
			before := w.alertsAfter(2 * time.Minute)
			w.start(true, oneAlertmanager)
			after := w.alertsAfter(2 * time.Minute)
			equal(w.t, "the labels", before[0].Labels, after[0].Labels)
			equal(w.t, "it has not run out", true, before[0].EndsAt.After(time.Now()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				all := w.add("a", 10)
				w.start(true, oneAlertmanager)
				test(w, all)
			})
		})
	}
}

func TestTheAlertsOfAppsOwnReceiversStayInTheirNamespace(t *testing.T) {
	for isOperators, want := range map[bool][]string{true: {":5"}, false: {"a:2", "b:3"}} {
		inWorld(t, func(w *world) {
			apps := slices.Concat(w.add("a", 2), w.add("b", 3))
			w.start(isOperators, oneAlertmanager)
			w.spread(time.Second, apps, gitIsDown)
			var got []string
			for _, a := range w.alertsAfter(subscribeTime) {
				got = append(got, a.Labels.Namespace+":"+a.Annotations.Count)
			}
			equal(w.t, "namespaces and counts", want, got)
		})
	}
}

func TestAnAlertmanagerThatIsDownIsReportedOnceAndToldLater(t *testing.T) {
	inWorld(t, func(w *world) {
		var reports atomic.Int32
		app := w.add("a", 1)[0]
		w.code = http.StatusServiceUnavailable
		w.start(true, "[]")
		routes := w.routes(oneAlertmanager)
		routes[0].Failed = func(context.Context, error) { reports.Add(1) }
		w.fleet.SetRoutes(routes)
		w.change(app, gitIsDown)
		w.after(time.Hour)
		equal(w.t, "the reports", 1, reports.Load())
		w.wantAlerts(time.Minute, "1")
	})
}

func TestHowAnAlertmanagerIsAddressed(t *testing.T) {
	for want, secret := range map[string]map[string][]byte{
		"http://am/api/v2/alerts ":           nil,
		"http://b/am/api/v2/alerts ":         {"address": []byte("http://b/am/api/v2/alerts")},
		"http://am/api/v2/alerts Bearer key": {"token": []byte("key")},
		"http://am/api/v2/alerts Basic YTpi": {"username": []byte("a"), "password": []byte("b")},
	} {
		to, err := NewReceiver(v1alpha1.Notify{Type: v1alpha1.NotifyAlertmanager, Address: "http://am/"}, secret, "")
		equal(t, "the error", nil, err)
		equal(t, "the address and login", want, to.address+" "+Message{to: to}.header(time.Now()).Get("Authorization"))
	}
}
