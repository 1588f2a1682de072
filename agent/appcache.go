package agent

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/api/v1alpha1"
)

const flushTimeout = 5 * time.Second

// An appCache is the store of the watch of Apps. It makes a runner for each App, and tells it and the indexes of every change.
type appCache struct {
	svc *services

	mu      sync.Mutex
	runners map[types.NamespacedName]*appRunner
}

func newAppCache(svc *services) *appCache {
	return &appCache{svc: svc, runners: map[types.NamespacedName]*appRunner{}}
}

func (c *appCache) Transform(data []byte) (*v1alpha1.HawserApp, error) {
	return decodeApp(data), nil
}

func (c *appCache) Replace(objects []*v1alpha1.HawserApp, _ string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	gone := maps.Clone(c.runners)
	for _, object := range objects {
		delete(gone, gate.NameOf(object))
		a := c.app(gate.NameOf(object))
		a.replace(object)
		c.index(a, object, false)
	}
	for _, r := range gone {
		c.markGone(r.app)
	}
	c.svc.apps.listed.Store(true)
}

func (c *appCache) Change(object *v1alpha1.HawserApp, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.app(gate.NameOf(object))
	if deleted {
		c.markGone(a)
	} else {
		a.update(object)
		c.index(a, object, true)
	}
	c.svc.apps.enqueueWatchers(a.name)
}

func (c *appCache) OnError(err error) {
	c.svc.Logger.Warn("cannot watch Apps", "error", err)
}

// app returns the App of a name, and makes it if it is new. The mutex is held.
func (c *appCache) app(name types.NamespacedName) *app {
	if c.runners[name] == nil {
		c.runners[name] = newAppRunner(c.svc, name, c)
	}
	return c.runners[name].app
}

// awaitIndexed returns once no list or change is being taken in. A reconcile that began halfway through a list could miss a
// peer or a successor of its App, and delete what they are about to take over.
func (c *appCache) awaitIndexed() {
	c.mu.Lock()
	defer c.mu.Unlock()
}

// startRunners has the Apps reconciled until ctx ends. Those that were enqueued before were enqueued in vain.
func (c *appCache) startRunners(ctx context.Context) {
	c.svc.runners.Start(ctx)
	c.enqueueAll()
}

// enqueueAll has every App reconciled in its turn. It waits for a list or change that is being taken in,
// so that it cannot miss an App which that has just enqueued in vain.
func (c *appCache) enqueueAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.runners {
		r.app.enqueueInTurn()
	}
}

// index tells the indexes of a version of an App. InOrder is true if it comes from the watch, and not from a list.
func (c *appCache) index(a *app, object *v1alpha1.HawserApp, inOrder bool) {
	c.svc.apps.put(a, object)
	c.svc.promotions.Update(a.name, object)
	c.svc.groups.Update(a.name, object, inOrder)
	if fleet := c.svc.fleet.Load(); fleet != nil {
		fleet.Update(a.name)
	}
	isSuccessor := c.svc.handovers.Update(a.handover, object)
	if isSuccessor {
		c.svc.apps.requestRebalance() // A renamed App goes to its successor's replica.
	}
}

// markGone leaves it to the App's runner to clean up and call forget, so that a new App of the same name never runs beside it.
func (c *appCache) markGone(a *app) {
	a.replace(nil)
	c.index(a, nil, false)
	if !c.svc.runners.Started() {
		c.remove(a)
	}
}

// forget drops an App that is gone, unless one of its name has come meanwhile.
func (c *appCache) forget(a *app) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.runners[a.name]; r != nil && r.app == a && a.current() == nil {
		c.remove(a)
	}
}

func (c *appCache) remove(a *app) {
	delete(c.runners, a.name)
	c.svc.apps.remove(a)
	c.svc.handovers.Remove(a.handover)
	c.svc.forgetRenders(a)
}

// flush saves what the Apps hold only in memory. Call it once their runners have stopped.
func (c *appCache) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	c.mu.Lock()
	runners := slices.Collect(maps.Values(c.runners))
	c.mu.Unlock()
	for _, r := range runners {
		if ctx.Err() == nil {
			r.flush(ctx)
		}
	}
}
