package live

import (
	"context"
	"errors"
	"strings"
	"time"
	"unique"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/internal/backoff"
	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

const (
	// brokenGracePeriod is how long a watch may be broken before it counts as Unwatched. Most are back sooner.
	brokenGracePeriod = 3 * time.Second
	// tombstoneTTL is how long the health of a failed Job is kept after the Job is deleted.
	tombstoneTTL = 10 * time.Minute
	// These bound the tombstones of one watch, which no allowance counts.
	maxTombstones, maxTombstoneSize = 1000, 16 << 10
	// entrySize is about what a cached object takes besides its strings.
	entrySize = 320
)

// restartBackoff paces the attempts of a watch that the server refuses.
var restartBackoff = backoff.Policy{First: 250 * time.Millisecond, Max: 2 * time.Minute}

// A cachedObject is all that a watch keeps of an object. It is an [ObjectState] in half the memory, since most verdicts are the same.
type cachedObject struct {
	inventory.Baseline
	terminating, healthUnknown bool
	health                     unique.Handle[health.Verdict]
	appID                      string // the value of the App label
}

func cached(state ObjectState, appID string) cachedObject {
	return cachedObject{
		Baseline: state.Baseline, terminating: state.Terminating, healthUnknown: state.HealthUnknown,
		health: unique.Make(state.Health), appID: appID,
	}
}

func (o cachedObject) state() ObjectState {
	return ObjectState{Baseline: o.Baseline, Terminating: o.terminating, HealthUnknown: o.healthUnknown, Health: o.health.Value()}
}

// A namedObject is an object on its way from the server into the cache.
type namedObject struct {
	name types.NamespacedName
	cachedObject
}

// Footprint implements [kube.Sized].
func (o namedObject) Footprint() (types.NamespacedName, int) {
	identity := len(o.name.Namespace) + len(o.name.Name) + len(o.UID) + len(o.ResourceVersion) + len(o.appID)
	return o.name, entrySize + identity + o.health.Value().Size()
}

// A watch caches the objects in one scope that have an App label. It is a kube.Store.
type watch struct {
	watcher *Watcher
	scope
	stop context.CancelFunc

	// These belong to the watch's goroutine.
	resource      kube.Resource
	cancelAttempt context.CancelFunc
	failures      int // the attempts that have ended since the last list

	// The watcher's mutex guards the rest.
	views     map[*View]bool
	objects   map[types.NamespacedName]cachedObject
	version   string
	state     WatchState
	forbidden bool
	err       error
	brokenAt  time.Time
	// tombstones counts those that have yet to expire.
	tombstones int
}

func (w *Watcher) startWatch(s scope) *watch {
	ctx, stop := context.WithCancel(w.ctx)
	watch := &watch{watcher: w, scope: s, stop: stop, views: map[*View]bool{}}
	w.connect(ctx, watch)
	return watch
}

// detail says whether drift and health need whole objects of this kind, or only their metadata.
func (w *watch) detail() kube.Detail {
	if health.HasStatus(w.kind) {
		return kube.Full
	}
	return inventory.DetailFor(w.kind)
}

// run keeps the watch going until ctx ends. Whenever the server refuses it, it backs off and starts again from discovery.
func (w *watch) run(ctx context.Context) {
	for {
		w.attempt(ctx)
		w.failures++
		if !backoff.Sleep(ctx, restartBackoff.Delay(w.failures)) {
			return
		}
	}
}

// attempt finds the kind's resource, and lists and watches it until ctx ends or OnError cancels the attempt.
func (w *watch) attempt(ctx context.Context) {
	ctx, w.cancelAttempt = context.WithCancel(ctx)
	defer w.cancelAttempt()
	client := w.watcher.client
	resource, err := client.Find(ctx, w.kind.WithVersion(""), time.Now())
	if err != nil {
		w.OnError(err)
		return
	}
	w.resource = resource
	options := kube.ListOptions{Labels: ownership.AppLabel, Detail: w.detail()}
	kube.ListAndWatch(ctx, client, resource.At(w.namespace, ""), options, w)
}

// Transform reduces an object to what tells drift and health.
func (w *watch) Transform(data []byte) (namedObject, error) {
	object, err := kube.Decode[kube.Object](data, nil)
	if err != nil {
		return namedObject{}, err
	}
	appID := unique.Make(object.Labels[ownership.AppLabel]).Value() // An App's objects share one copy.
	state := ObjectState{
		Baseline:    inventory.BaselineOf(w.kind, object, ownership.ManagerPrefix+appID, w.watcher.humans),
		Terminating: object.DeletionTimestamp != nil,
	}
	owner, _ := ownership.ParseOwner(object.Annotations[ownership.OwnerAnnotation])
	checks := w.watcher.checks(owner)
	name := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}

	// Anyone can put the label on an object, so an expression runs only for one that an App has in its inventory.
	hasExpression := checks.For(w.kind).Key() != "" || health.WaitFor(object.Annotations) != ""
	judged := w.detail() == kube.Full && (!hasExpression || w.watcher.tracks(appID, w.refOf(name)))
	if judged {
		state.Health = health.Judge(w.resource.GroupVersionKind, data, checks)
	}
	state.HealthUnknown = state.Health.Rule != checks.For(w.kind).Key() || (hasExpression && !judged)
	return namedObject{name: name, cachedObject: cached(state, appID)}, nil
}

func (w *watch) refOf(name types.NamespacedName) kube.Ref {
	return kube.Ref{Group: w.kind.Group, Kind: w.kind.Kind, Namespace: name.Namespace, Name: name.Name}
}

// Replace takes a new list, which ends any error, and notifies every App that uses the watch.
func (w *watch) Replace(all []namedObject, version string) {
	objects := make(map[types.NamespacedName]cachedObject, len(all))
	for _, object := range all {
		objects[object.name] = object.cachedObject
	}
	w.failures = 0
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	w.objects = objects
	w.version = version
	w.state = Watched
	w.forbidden = false
	w.err = nil
	w.brokenAt = time.Time{}
	w.notifyAll()
}

// Change takes one event. If it matters, the App that had the object and the App that has it are notified.
func (w *watch) Change(object namedObject, deleted bool) {
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	was := w.objects[object.name]
	w.version = object.ResourceVersion
	if deleted {
		w.remove(object)
	} else {
		w.objects[object.name] = object.cachedObject
	}
	if deleted || w.matters(was, object.cachedObject) {
		w.watcher.views[was.appID].notify()
		w.watcher.views[object.appID].notify()
	}
}

// remove drops a deleted object. A failed Job leaves a tombstone with its health,
// since ttlSecondsAfterFinished can delete it before its App has seen it fail.
func (w *watch) remove(object namedObject) {
	_, size := object.Footprint()
	hasRoom := w.tombstones < maxTombstones && size <= maxTombstoneSize
	if !strings.HasPrefix(object.health.Value().Message, health.JobFailed) || !hasRoom {
		delete(w.objects, object.name)
		return
	}
	tombstone := cachedObject{health: object.health, appID: object.appID}
	w.objects[object.name] = tombstone
	w.tombstones++
	time.AfterFunc(tombstoneTTL, func() {
		w.watcher.mu.Lock()
		defer w.watcher.mu.Unlock()
		w.tombstones--
		if w.objects[object.name] == tombstone {
			delete(w.objects, object.name)
		}
	})
}

// matters reports whether an update may change an App's drift or health. One to a ready Deployment's status does not.
func (w *watch) matters(was, now cachedObject) bool {
	return was.appID != now.appID ||
		was.health != now.health ||
		was.terminating != now.terminating ||
		now.healthUnknown ||
		!was.Unchanged(w.kind, now.Baseline)
}

// OnError marks the watch as broken. Apps are notified at once if it is forbidden, and otherwise after the grace period.
func (w *watch) OnError(err error) {
	if apierrors.IsNotFound(err) {
		// The API version may no longer be served, so the next attempt needs fresh discovery.
		_, _ = w.watcher.client.Kinds(w.watcher.ctx, time.Now())
	}
	tooLarge := errors.Is(err, kube.ErrTooLarge)
	lasting := tooLarge || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
	if lasting {
		w.cancelAttempt() // ListAndWatch would retry within seconds, and get the same answer.
	}
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	if lasting {
		w.objects = nil // They no longer count against the cluster's allowance.
	}
	if w.state == Watched {
		w.watcher.breaks.Add(1)
	}
	w.err = err
	if apierrors.IsForbidden(err) && !w.forbidden {
		w.forbidden = true
		w.state = Unwatched
		w.notifyAll()
	}
	if w.brokenAt.IsZero() && w.state != Unwatched {
		w.state = Starting
		w.brokenAt = time.Now()
		time.AfterFunc(brokenGracePeriod, w.endGracePeriod)
	}
}

// endGracePeriod marks the watch as Unwatched, unless it has listed again since it broke.
func (w *watch) endGracePeriod() {
	w.watcher.mu.Lock()
	defer w.watcher.mu.Unlock()
	if !w.brokenAt.IsZero() && time.Since(w.brokenAt) >= brokenGracePeriod {
		w.state = Unwatched
		w.notifyAll()
	}
}

func (w *watch) notifyAll() {
	for v := range w.views {
		v.notify()
	}
}
