package observe

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"hawser.dev/hawser/agent/internal/live"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

const (
	// lagTimeout is how long a watch may lag behind the App's own requests before what it shows is believed anyway.
	lagTimeout = 10 * time.Second
	// catchUpTimeout is how long to wait for the watches after a write. That often saves a second write of status.
	catchUpTimeout = 100 * time.Millisecond
)

// An observedObject is an inventory entry, with what the watches say of the object.
type observedObject struct {
	live.Lookup
	ref   apply.Ref
	entry inventory.Entry
	// unchanged is true if the object is certainly as the entry records it.
	unchanged bool
	// intact is true if it may have changed, but in no field that the App applies.
	intact bool
	// lagging is true if the watch has yet to see the App's last write of it.
	lagging bool
}

// pending reports whether the watch says nothing useful of the object yet, but soon will.
func (o observedObject) pending() bool { return o.lagging || o.WatchState == live.Starting }

// A view is an App's share of its cluster's watches.
type view struct {
	appID   string
	changed func()

	watcher *live.Watcher
	watches *live.View // nil until track is called
	// lastWrite is when the App last stored something that the server answered, which the watches may not have seen yet.
	lastWrite time.Time
}

// track starts and stops watches so that they cover the inventory's objects.
func (v *view) track(watcher *live.Watcher, state *inventory.State) {
	if v.watcher != watcher {
		v.watches.Close()
		v.watcher = watcher
		v.watches = watcher.View(v.appID, v.changed)
	}
	v.watches.Track(state.Entries)
}

func (v *view) wroteRecently() bool { return time.Since(v.lastWrite) < lagTimeout }

func (v *view) get(ref apply.Ref, entry inventory.Entry) observedObject {
	o := observedObject{Lookup: v.watches.Get(ref), ref: ref, entry: entry}
	if o.WatchState == live.Watched && entry.Unlabelled && !o.Present() {
		o.WatchState = live.Unwatched
		o.Err = fmt.Errorf("the cluster removes the label %s, which the watches select by", ownership.AppLabel)
	}
	if o.WatchState == live.Watched {
		o.unchanged = o.Present() && !o.Terminating && entry.Unchanged(ref.GroupKind(), o.Baseline)
		o.intact = o.Present() && !o.Terminating && entry.Intact(o.Baseline)
		o.lagging = !o.unchanged && kube.Older(o.Version, entry.ResourceVersion) && v.wroteRecently()
	}
	return o
}

// objects yields each object that should be in the cluster. Hooks come and go, so they are left out.
func (v *view) objects(state *inventory.State) iter.Seq[observedObject] {
	return func(yield func(observedObject) bool) {
		for ref, entry := range state.Entries {
			expected := entry.PruneState == "" && entry.Digest != "" && !entry.Ignored && !entry.Hook
			if expected && !yield(v.get(ref, entry)) {
				return
			}
		}
	}
}

// catchUp gives the watches a moment to see the App's last writes. If any still
// lags, it returns the time at which that one will be believed as it is.
func (v *view) catchUp(state *inventory.State) time.Time {
	if !v.wroteRecently() {
		return time.Time{}
	}
	var pending []apply.Ref
	for o := range v.objects(state) {
		if o.pending() {
			pending = append(pending, o.ref)
		}
	}
	for len(pending) > 0 && time.Since(v.lastWrite) < catchUpTimeout {
		time.Sleep(catchUpTimeout / 10)
		pending = slices.DeleteFunc(pending, func(ref apply.Ref) bool { return !v.get(ref, state.Entries[ref]).pending() })
	}
	if slices.ContainsFunc(pending, func(ref apply.Ref) bool { return v.get(ref, state.Entries[ref]).lagging }) {
		return v.lagDeadline()
	}
	return time.Time{}
}

func (v *view) lagDeadline() time.Time { return v.lastWrite.Add(lagTimeout) }

// allGone reports whether the watches show that none of the objects has the App's label any more.
func (v *view) allGone(state *inventory.State, refs []apply.Ref) bool {
	return !slices.ContainsFunc(refs, func(ref apply.Ref) bool {
		o := v.get(ref, state.Entries[ref])
		return o.WatchState != live.Watched || o.Present()
	})
}
