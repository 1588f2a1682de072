package ui

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/fleet"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

func TestGuard(t *testing.T) {
	const own = "http://127.0.0.1:7000"
	for name, c := range map[string]struct {
		method, url, origin string
		want                int
	}{
		"the page":            {"GET", own + "/TOKEN/", "", 204},
		"by name":             {"GET", "http://localhost:7000/TOKEN/", "", 204},
		"no last slash":       {"GET", own + "/TOKEN", "", 302},
		"a button":            {"POST", own + "/TOKEN/x", own, 204},
		"no token":            {"GET", own + "/", "", 403},
		"part of the token":   {"GET", own + "/TOKE/", "", 403},
		"more than the token": {"GET", own + "/TOKENS/", "", 403},
		"another host":        {"GET", "http://localhost.example.com:7000/TOKEN/", "", 403},
		"a read by a site":    {"GET", own + "/TOKEN/", "http://example.com", 403},
		"another port":        {"POST", own + "/TOKEN/x", "http://127.0.0.1:7001", 403},
		"a sandboxed frame":   {"POST", own + "/TOKEN/x", "null", 403},
		"no origin":           {"POST", own + "/TOKEN/x", "", 403},
	} {
		r, w := httptest.NewRequestWithContext(t.Context(), c.method, c.url, http.NoBody), httptest.NewRecorder()
		r.Header.Set("Origin", c.origin)
		next := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
		guard{token: "TOKEN", next: next}.ServeHTTP(w, r)
		if w.Code != c.want {
			t.Errorf("%s: got %d, want %d", name, w.Code, c.want)
		}
	}
}

func TestAPageIsSentOnlyWhatItHasNotSeen(t *testing.T) {
	f, page := newAppStream("", ""), &pageState{apps: map[string]*fleet.App{}}
	want := func(want *update) {
		t.Helper()
		got, _ := f.nextUpdate(page)
		if d := cmp.Diff(want, got, cmpopts.IgnoreUnexported(fleet.App{})); d != "" {
			t.Error(d)
		}
	}
	a, b := &fleet.App{Key: "a"}, &fleet.App{Key: "b", State: "Ready"}
	want(nil)
	f.setProbeError(nil)
	want(nil)
	f.Replace([]*fleet.App{a}, "")
	want(&update{Full: true, Apps: []*fleet.App{a}, Overview: new(fleet.Survey(nil))})
	f.Change(&fleet.App{Key: "b"}, false)
	f.Change(b, false)
	want(&update{Apps: []*fleet.App{b}})
	f.setProbeError(errors.New("no answer"))
	want(&update{Problem: "The API server does not answer, so what is shown may be out of date: no answer"})
	f.setProbeError(nil)
	f.Change(a, true)
	f.OnError(errors.New("EOF"))
	want(&update{Deleted: []string{"a"}, Problem: "Cannot watch the Apps, and trying again: EOF"})
	f.Replace(nil, "")
	want(&update{Deleted: []string{"b"}})
}

func TestWhichActionsAreOff(t *testing.T) {
	const reader, policy = "a reader", "a policy"
	suspended := map[string]string{v1alpha1.SuspendAnnotation: "lunch"}
	notApprover := operate.Rights{Pin: policy, Approve: policy}
	for name, c := range map[string]struct {
		annotations map[string]string
		spec        v1alpha1.Spec
		rights      operate.Rights
		want        []action
	}{
		"all rights": {},
		"a reader": {
			rights: operate.Rights{Annotate: reader, Pin: reader, Approve: reader, Confirm: reader},
			want:   []action{approve, confirm, resume, resync, rollback, suspend},
		},
		"only approvers end a pin": {rights: notApprover, want: []action{approve, resume, rollback}},
		"others end a suspension":  {rights: notApprover, annotations: suspended, want: []action{approve, confirm, resync, rollback}},
		"a rollback ends one too":  {annotations: suspended, want: []action{approve, confirm, resync}},
		"unless it is in the spec": {spec: v1alpha1.Spec{Suspend: true}, want: []action{approve, confirm, resume, resync, rollback}},
	} {
		app := &v1alpha1.HawserApp{Spec: c.spec}
		app.Annotations = c.annotations
		app.Status.History = []v1alpha1.SyncRecord{
			{Revision: "bbbbbbbb", Digest: "b", Result: operate.Succeeded, Health: v1alpha1.HealthDegraded},
			{Revision: "aaaaaaaa", Digest: "a", Result: operate.Succeeded, Health: v1alpha1.HealthReady},
		}
		if d := cmp.Diff(c.want, slices.Sorted(maps.Keys(actionsOff(app, c.rights)))); d != "" {
			t.Errorf("%s: %s", name, d)
		}
	}
}

func TestWhenAnActionIsFinished(t *testing.T) {
	app := func(synced metav1.ConditionStatus, pin string) *v1alpha1.HawserApp {
		app := &v1alpha1.HawserApp{Status: v1alpha1.Status{AgentNamespace: "hawser-system"}}
		app.Annotations = map[string]string{v1alpha1.PinAnnotation: pin}
		app.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionSynced, Status: synced, Reason: "HookFailed"}}
		return app
	}
	synced, failed, pinned := app(metav1.ConditionTrue, ""), app(metav1.ConditionFalse, ""), app(metav1.ConditionTrue, "aaaaaaaa")
	unreported := &v1alpha1.HawserApp{}
	for name, c := range map[string]struct {
		asked       action
		before, now *v1alpha1.HawserApp
		want        bool
	}{
		"a resync":                                {resync, failed, synced, true},
		"a resync whose hook has failed since":    {resync, synced, failed, false},
		"a suspension needs no agent":             {suspend, unreported, unreported, true},
		"its end does":                            {resume, unreported, unreported, false},
		"but needs no sync":                       {resume, failed, failed, true},
		"the end of a pin":                        {resume, pinned, synced, true},
		"the end of a pin, onto a failing commit": {resume, pinned, failed, false},
	} {
		if got := isFinished(c.asked, c.before, c.now); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func TestALogLineLosesItsColoursAndDrivesNothing(t *testing.T) {
	got := readable("\x1b[1;31merror\x1b[0m\t<b>\x1b[2J\u202e")
	if want := "error\t<b>" + `\x1b[2J\u202e`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
