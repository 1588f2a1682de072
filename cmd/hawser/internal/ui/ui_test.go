package ui

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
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
	f, seen := newAppStream(""), map[string]*summary{}
	want := func(want *update) {
		t.Helper()
		got, _ := f.changesSince(seen)
		if d := cmp.Diff(want, got); d != "" {
			t.Error(d)
		}
	}
	a, b := &summary{Key: "a"}, &summary{Key: "b", State: "Ready"}
	want(nil)
	f.Replace([]*summary{a}, "")
	want(&update{Full: true, Apps: []*summary{a}})
	f.Change(&summary{Key: "b"}, false)
	f.Change(b, false)
	want(&update{Apps: []*summary{b}})
	f.Change(a, true)
	f.OnError(errors.New("EOF"))
	want(&update{Deleted: []string{"a"}, WatchError: "Cannot watch the Apps, and trying again: EOF"})
	f.Replace(nil, "")
	want(&update{Deleted: []string{"b"}})
}
