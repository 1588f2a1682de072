package agent

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/agent/internal/backlog"
	"hawser.dev/hawser/agent/internal/handover"
	"hawser.dev/hawser/agent/internal/poll"
	"hawser.dev/hawser/agent/internal/runner"
	"hawser.dev/hawser/agent/internal/shard"
	"hawser.dev/hawser/agent/internal/tree"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

const defaultSyncTimeout = 10 * time.Minute

// An app is the part of an App's state that any goroutine may use. Every replica
// has one for every App. The rest is in its reconciler, on the replica that serves it.
type app struct {
	name  types.NamespacedName
	owner ownership.Owner
	id    string
	log   *slog.Logger

	runner   *runner.Runner
	renderer *engine.Renderer
	handover *handover.Member
	backlog  *backlog.Member
	shards   *shard.Member // nil unless the replicas divide the Apps
	stats    appStats
	// asParent holds what it renders at the commits that its children have asked about.
	asParent tree.Renders

	// subscription is nil unless the App polls Git on this replica.
	subscription atomic.Pointer[poll.Subscription]
	// pullRequests has its subscriptions to those.
	pullRequests poll.Group
	// serving is true while the App has a reconciler on this replica.
	serving atomic.Bool
	// retryRequested is true if requestRetry was called since its last sync began.
	retryRequested atomic.Bool
	// relisted is true if the watch of Apps has started over since its last reconcile, as it does when etcd is restored.
	relisted atomic.Bool

	mu     sync.Mutex
	object *v1alpha1.HawserApp // never changed in place; nil once the App is gone
}

// current returns the newest known version of the App, or nil.
func (a *app) current() *v1alpha1.HawserApp {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.object
}

// replace takes the App as a list gave it, or nil if it is gone.
func (a *app) replace(object *v1alpha1.HawserApp) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.relisted.Store(true)
	if object != nil && !cancelsWork(object, a.object) { // A list has every App, and most are as they were.
		a.object = object
		a.runner.EnqueueInTurn(lineOf(object))
		return
	}
	a.set(object)
}

// update takes the App as a watch gave it, unless that version or a later one is known already.
func (a *app) update(object *v1alpha1.HawserApp) {
	a.mu.Lock()
	defer a.mu.Unlock()
	known := a.object
	if known == nil || known.UID != object.UID || isNewer(object, known) {
		a.set(object)
	}
}

// refresh takes the App from the answer to a request of the agent's own, which can be ahead of the watch.
func (a *app) refresh(object *v1alpha1.HawserApp) {
	a.mu.Lock()
	defer a.mu.Unlock()
	known := a.object
	if known != nil && known.UID == object.UID && !kube.Older(object.ResourceVersion, known.ResourceVersion) {
		a.set(object)
	}
}

// set stores a version and enqueues the App. The mutex is held.
func (a *app) set(object *v1alpha1.HawserApp) {
	known := a.object
	a.object = object
	switch {
	case known == nil: // Apps can be created by the thousand.
		a.runner.EnqueueInTurn(lineOf(object))
	case cancelsWork(object, known):
		a.runner.Restart()
	default:
		a.runner.Enqueue()
	}
}

// lineOf is equal for Apps of one target cluster, so that one which hangs keeps no App of another waiting.
func lineOf(object *v1alpha1.HawserApp) string {
	if object == nil || object.Spec.Target.KubeconfigSecretRef == nil {
		return ""
	}
	return object.Namespace + "/" + object.Spec.Target.KubeconfigSecretRef.Name
}

func isNewer(object, known *v1alpha1.HawserApp) bool {
	return object.ResourceVersion != known.ResourceVersion && !kube.Older(object.ResourceVersion, known.ResourceVersion)
}

// cancelsWork reports whether a sync for the old version of an App must stop at once.
func cancelsWork(object, old *v1alpha1.HawserApp) bool {
	if object == nil || old == nil {
		return true
	}
	return object.UID != old.UID ||
		object.Generation != old.Generation ||
		object.Suspended() != old.Suspended() ||
		object.Annotations[v1alpha1.PinAnnotation] != old.Annotations[v1alpha1.PinAnnotation]
}

// enqueue asks for a reconcile. It never blocks.
func (a *app) enqueue() { a.runner.Enqueue() }

// enqueueInTurn is enqueue for an event that may concern thousands of Apps.
func (a *app) enqueueInTurn() { a.runner.EnqueueInTurn(lineOf(a.current())) }

// requestRetry has a sync that another App stood in the way of tried again now.
func (a *app) requestRetry() {
	a.retryRequested.Store(true)
	a.enqueue()
}

// polled returns the result of the App's last poll. It is empty unless the App polls on this replica.
func (a *app) polled() poll.Result {
	if subscription := a.subscription.Load(); subscription != nil {
		return subscription.Result()
	}
	return poll.Result{}
}

// pollNow brings the App's next poll forward.
func (a *app) pollNow() { a.subscription.Load().PollNow() }

func (a *app) servedElsewhere() bool { return a.shards != nil && !a.serving.Load() }

// notifyReplica has the replica that serves the App, if that is another, call pollNow and requestRetry.
func (a *app) notifyReplica() {
	if a.servedElsewhere() {
		a.shards.Notify(a.id)
	}
}

// timeoutOf returns the bound on one of an App's syncs, polls or comparisons.
func timeoutOf(object *v1alpha1.HawserApp) time.Duration {
	if timeout := object.Spec.Timeout; timeout != nil {
		return timeout.Duration
	}
	return defaultSyncTimeout
}
