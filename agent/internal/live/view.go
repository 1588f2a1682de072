package live

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
)

// Changes that come close together cause one callback. An App answers it by
// reading all its objects, so the delay grows with their number.
const minDebounce, debouncePerObject = 10 * time.Millisecond, 10 * time.Microsecond

// A WatchState says whether what a watch has seen can be trusted.
type WatchState int8

// The states of a watch.
const (
	// Starting is a watch that has not listed yet, or has just broken and may be back at once.
	Starting WatchState = iota
	// Watched is a watch that is open and has listed.
	Watched
	// Unwatched is a watch that is forbidden, or has been broken for some seconds.
	Unwatched
)

// An ObjectState is what a watch last saw of an object. Its Baseline
// is zero if the object does not exist, or lacks the App's label.
type ObjectState struct {
	inventory.Baseline
	Terminating bool
	Health      health.Verdict
	// HealthUnknown is true if Health is not to be trusted, because the watch did not get the fields, or the
	// API version, that the object's health check reads, or saw the object before its App tracked it.
	HealthUnknown bool
}

// Present reports whether the object exists with the App's label.
func (s ObjectState) Present() bool { return s.UID != "" }

// A Lookup is the state of one object, and of the watch that covers it.
type Lookup struct {
	ObjectState
	WatchState WatchState
	// Version is the resourceVersion that the watch has reached.
	Version string
	// Err says why the object is Unwatched.
	Err error
}

// A View is one App's share of the watches.
type View struct {
	watcher *Watcher
	id      string
	changed func()

	// The watcher's mutex guards the rest.
	scopes    map[scope]bool
	judged    map[kube.Ref]bool // the tracked objects whose health the watches judge
	debounce  time.Duration
	scheduled bool // a call of changed is on its way
}

// View returns the view of the App with an ID. It calls changed soon after anything that matters happens to the App's objects.
func (w *Watcher) View(id string, changed func()) *View {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.views[id] = &View{watcher: w, id: id, changed: changed}
	return w.views[id]
}

// Track starts and stops watches so that they cover an inventory's objects. Call it again after each
// callback: it is what falls back to a watch for each namespace once the cluster-wide one is forbidden.
func (v *View) Track(entries map[kube.Ref]inventory.Entry) {
	needed, judged := map[scope]bool{}, map[kube.Ref]bool{}
	for ref, entry := range entries {
		if entry.Ignored || (entry.PruneState != "" && !entry.IsOffered()) {
			continue
		}
		needed[scope{kind: ref.GroupKind(), namespace: ref.Namespace}] = true
		if health.HasStatus(ref.GroupKind()) {
			judged[ref] = true
		}
	}
	w := v.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	previous := v.scopes
	v.scopes = map[scope]bool{}
	v.judged = judged
	v.debounce = minDebounce + time.Duration(len(entries))*debouncePerObject
	for s := range needed {
		clusterWide := w.acquire(v, scope{kind: s.kind})
		if clusterWide.forbidden {
			w.acquire(v, s)
		}
	}
	for s := range previous {
		if !v.scopes[s] {
			w.release(v, s)
		}
	}
}

// tracks reports whether the App with an ID has an object in its inventory, and wants it judged.
func (w *Watcher) tracks(appID string, ref kube.Ref) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.views[appID] != nil && w.views[appID].judged[ref]
}

// Close ends the view. On a nil view it does nothing.
func (v *View) Close() {
	if v == nil {
		return
	}
	v.Track(nil)
	v.watcher.mu.Lock()
	defer v.watcher.mu.Unlock()
	if v.watcher.views[v.id] == v {
		delete(v.watcher.views, v.id)
	}
}

// Get returns what is known of an object. One that belongs to another App looks absent.
func (v *View) Get(ref kube.Ref) Lookup {
	w := v.watcher
	w.mu.RLock()
	defer w.mu.RUnlock()
	watch := w.watches[scope{kind: ref.GroupKind()}]
	if watch != nil && watch.forbidden {
		watch = w.watches[scope{kind: ref.GroupKind(), namespace: ref.Namespace}]
	}
	if watch == nil {
		return Lookup{}
	}
	lookup := Lookup{WatchState: watch.state, Version: watch.version, Err: watch.err}
	object, found := watch.objects[types.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}]
	if found && object.appID == v.id {
		lookup.ObjectState = object.state()
	}
	return lookup
}

// notify schedules a call of changed, unless one is scheduled or v is nil. The watcher's mutex is held.
func (v *View) notify() {
	if v == nil || v.scheduled {
		return
	}
	v.scheduled = true
	time.AfterFunc(v.debounce, func() {
		v.watcher.mu.Lock()
		v.scheduled = false
		v.watcher.mu.Unlock()
		v.changed()
	})
}
