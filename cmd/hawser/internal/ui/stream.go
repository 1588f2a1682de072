package ui

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/fleet"
)

// minUpdateInterval makes a burst of changes reach a page as one update.
const minUpdateInterval = 250 * time.Millisecond

// An appStream keeps a summary of each App, and streams the changes to pages as server-sent events.
// It queues nothing, so a slow page holds up neither the watch nor another page.
type appStream struct {
	context, scope string
	pages          atomic.Int32

	mu   sync.Mutex
	apps map[string]*fleet.App // A change replaces the pointer.
	// watchError and probeError are the messages for the page while the watch, or the API server, is failing.
	watchError, probeError string
	started                bool          // The first list has arrived, or has failed.
	changed                chan struct{} // Closed and replaced at each change.
}

// An update holds what a page has not seen. The first one is full: it replaces all that the page has.
type update struct {
	Full    bool         `json:"whole,omitempty"`
	Apps    []*fleet.App `json:"apps,omitempty"`
	Deleted []string     `json:"gone,omitempty"`
	// Overview is nil if it has not changed.
	Overview *fleet.Overview `json:"overview,omitempty"`
	Context  string          `json:"context,omitempty"`
	Scope    string          `json:"scope"`
	// Problem says why all this may be out of date.
	Problem string `json:"broken,omitempty"`
	// AgentNote is that of any App that has one, whether or not the App is in this update.
	AgentNote string `json:"agentNote,omitempty"`
}

// A pageState is what one page has been sent.
type pageState struct {
	apps     map[string]*fleet.App
	overview *fleet.Overview
}

func newAppStream(context, scope string) *appStream {
	return &appStream{context: context, scope: scope, changed: make(chan struct{})}
}

func (a *appStream) Reduce(app *v1alpha1.HawserApp) *fleet.App { return fleet.Summarize(app) }

func (a *appStream) Replace(all []*fleet.App, _ string) {
	a.edit(func() {
		a.started = true
		a.apps = map[string]*fleet.App{}
		a.watchError = ""
		for _, app := range all {
			a.apps[app.Key] = app
		}
	})
}

func (a *appStream) Change(app *fleet.App, deleted bool) {
	a.edit(func() {
		if deleted {
			delete(a.apps, app.Key)
		} else {
			a.apps[app.Key] = app
		}
	})
}

func (a *appStream) OnError(err error) {
	a.edit(func() {
		a.started = true
		a.watchError = fmt.Sprintf("Cannot watch the Apps, and trying again: %v", err)
	})
}

// setProbeError also has an update sent if all is well, by which a page tells that this program is alive.
func (a *appStream) setProbeError(err error) {
	a.edit(func() {
		a.probeError = ""
		if err != nil {
			a.started = true
			a.probeError = fmt.Sprintf("The API server does not answer, so what is shown may be out of date: %v", err)
		}
	})
}

func (a *appStream) isWatched() bool { return a.pages.Load() > 0 }

// edit makes a change under the lock, and wakes every page's handler.
func (a *appStream) edit(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	close(a.changed)
	a.changed = make(chan struct{})
}

// nextUpdate returns what a page has not seen, and notes it as seen. The update is nil until the watch has started.
// The channel is closed at the next change.
func (a *appStream) nextUpdate(page *pageState) (*update, <-chan struct{}) {
	u, changed := a.changesSince(page.apps)
	if u == nil || (!u.Full && len(u.Apps)+len(u.Deleted) == 0) {
		return u, changed
	}
	overview := fleet.Survey(slices.Collect(maps.Values(page.apps)))
	if !reflect.DeepEqual(&overview, page.overview) {
		page.overview = &overview
		u.Overview = &overview
	}
	return u, changed
}

// changesSince returns the Apps that differ from seen, and brings seen up to date.
func (a *appStream) changesSince(seen map[string]*fleet.App) (*update, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.started {
		return nil, a.changed
	}
	u := &update{Full: len(seen) == 0, Context: a.context, Scope: a.scope, Problem: cmp.Or(a.watchError, a.probeError)}
	for key := range seen {
		if a.apps[key] == nil {
			u.Deleted = append(u.Deleted, key)
			delete(seen, key)
		}
	}
	for key, app := range a.apps {
		u.AgentNote = max(u.AgentNote, app.AgentNote)
		if seen[key] != app {
			u.Apps = append(u.Apps, app)
			seen[key] = app
		}
	}
	return u, a.changed
}

func (a *appStream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.pages.Add(1)
	defer a.pages.Add(-1)
	w.Header().Set("Content-Type", "text/event-stream")
	page := &pageState{apps: map[string]*fleet.App{}}
	for {
		u, changed := a.nextUpdate(page)
		if u != nil && send(w, u) != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-changed:
		}
		time.Sleep(minUpdateInterval)
	}
}

func send(w http.ResponseWriter, u *update) error {
	data, err := json.Marshal(u)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}
