package agent

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/ownership"
)

// maxKeptTogether is how many Apps a repository may have before they spread over the replicas.
// Together they share one poll, one Git cache, and what each knows of the others.
const maxKeptTogether = 20

// An appIndex finds the cluster's Apps, on every replica. The appCache keeps it current.
type appIndex struct {
	// listed is true once it has all the Apps.
	listed atomic.Bool
	// rebalance is signalled when any App may belong on another replica. It is nil without shards.
	rebalance chan struct{}

	mu     sync.Mutex
	byName map[types.NamespacedName]*app
	byID   map[string]*app
	facts  map[*app]appFacts
	// dependents counts the Apps that have each in their dependsOn, and sharing the Apps of each repository.
	dependents counter[types.NamespacedName]
	sharing    counter[string]
	// applied holds the Apps that name each as their owner.
	applied map[types.NamespacedName]map[types.NamespacedName]bool
	// watchers are enqueued when an App changes. Watched is the same the other way round.
	watchers map[types.NamespacedName]map[*app]bool
	watched  map[*app][]types.NamespacedName
}

// appFacts are what the counters have counted of an App.
type appFacts struct {
	shardKey     string
	dependencies []types.NamespacedName
	owner        types.NamespacedName
}

// A counter has no entry for zero.
type counter[K comparable] map[K]int

func (c counter[K]) add(key K, n int) {
	c[key] += n
	if c[key] == 0 {
		delete(c, key)
	}
}

func newAppIndex(sharded bool) *appIndex {
	x := &appIndex{
		byName:     map[types.NamespacedName]*app{},
		byID:       map[string]*app{},
		facts:      map[*app]appFacts{},
		dependents: counter[types.NamespacedName]{},
		sharing:    counter[string]{},
		applied:    map[types.NamespacedName]map[types.NamespacedName]bool{},
		watchers:   map[types.NamespacedName]map[*app]bool{},
		watched:    map[*app][]types.NamespacedName{},
	}
	if sharded {
		x.rebalance = make(chan struct{}, 1)
	}
	return x
}

// put adds an App or brings its entry up to date. With nil it stays, but counts for nothing.
func (x *appIndex) put(a *app, object *v1alpha1.HawserApp) {
	var now appFacts
	if object != nil {
		now = appFacts{shardKey: appsource.Of(object).ShardKey(), dependencies: gate.DirectDependencies(object)}
		if owner, ok := ownership.ParseOwner(object.Annotations[ownership.OwnerAnnotation]); ok {
			now.owner = types.NamespacedName{Namespace: owner.Namespace, Name: owner.Name}
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.byName[a.name] = a
	x.byID[a.id] = a
	was := x.facts[a]
	x.facts[a] = now
	x.count(was, -1)
	x.count(now, +1)
	x.moveOwner(a.name, was.owner, now.owner)
	x.hurryNewlyAwaited(was, now)

	shrank := x.sharing[was.shardKey] == maxKeptTogether
	grew := x.sharing[now.shardKey] == maxKeptTogether+1
	if was.shardKey != now.shardKey && (shrank || grew) {
		x.requestRebalance()
	}
}

// hurryNewlyAwaited is for the Apps whose commits another has just begun to go by. The mutex is held.
func (x *appIndex) hurryNewlyAwaited(was, now appFacts) {
	for _, name := range append(slices.Clip(now.dependencies), now.owner) {
		isNew := name != was.owner && !slices.Contains(was.dependencies, name)
		if other := x.byName[name]; isNew && other != nil {
			other.backlog.Hurry()
		}
	}
}

func (x *appIndex) count(facts appFacts, n int) {
	if facts.shardKey != "" {
		x.sharing.add(facts.shardKey, n)
	}
	for _, name := range facts.dependencies {
		x.dependents.add(name, n)
	}
}

func (x *appIndex) moveOwner(name, from, to types.NamespacedName) {
	delete(x.applied[from], name)
	if len(x.applied[from]) == 0 {
		delete(x.applied, from)
	}
	if to.Name == "" {
		return
	}
	if x.applied[to] == nil {
		x.applied[to] = map[types.NamespacedName]bool{}
	}
	x.applied[to][name] = true
}

// appliedBy returns the Apps that name one as their owner, in no order.
func (x *appIndex) appliedBy(owner types.NamespacedName) []types.NamespacedName {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.applied[owner]))
}

// remove drops an App for which put was last given nil.
func (x *appIndex) remove(a *app) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.byName, a.name)
	delete(x.byID, a.id)
	delete(x.facts, a)
}

func (x *appIndex) all() []*app {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Values(x.byName))
}

func (x *appIndex) names() []types.NamespacedName {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.byName))
}

func (x *appIndex) find(name types.NamespacedName) *app {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.byName[name]
}

func (x *appIndex) findID(id string) *app {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.byID[id]
}

// object returns the newest version of an App, or nil.
func (x *appIndex) object(name types.NamespacedName) *v1alpha1.HawserApp {
	if a := x.find(name); a != nil {
		return a.current()
	}
	return nil
}

// hasDependents is true of an App whose status another may be waiting for, on any replica.
func (x *appIndex) hasDependents(name types.NamespacedName) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.dependents[name] > 0
}

func (x *appIndex) isParent(name types.NamespacedName) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return len(x.applied[name]) > 0
}

// countSharing counts the Apps that may have an App's repository, itself included.
func (x *appIndex) countSharing(a *app) int {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.sharing[x.facts[a].shardKey]
}

// sharesRepository reports whether any other App may have the same repository.
func (x *appIndex) sharesRepository(a *app) bool { return x.countSharing(a) > 1 }

// placementKey returns the key by which the replicas agree on who serves the App with this ID.
func (x *appIndex) placementKey(id string) string {
	x.mu.Lock()
	defer x.mu.Unlock()
	key := x.facts[x.byID[id]].shardKey
	if x.sharing[key] > maxKeptTogether {
		return id
	}
	return key
}

// requestRebalance has every App check which replica it belongs on. It never blocks.
func (x *appIndex) requestRebalance() {
	select {
	case x.rebalance <- struct{}{}:
	default:
	}
}

// watch has an App enqueued whenever the named one changes.
func (x *appIndex) watch(a *app, name types.NamespacedName) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.watchers[name] == nil {
		x.watchers[name] = map[*app]bool{}
	}
	if !x.watchers[name][a] {
		x.watchers[name][a] = true
		x.watched[a] = append(x.watched[a], name)
	}
}

// unwatchExcept ends an App's watches of all but the named Apps.
func (x *appIndex) unwatchExcept(a *app, keep []types.NamespacedName) {
	x.mu.Lock()
	defer x.mu.Unlock()
	watched := x.watched[a]
	delete(x.watched, a)
	for _, name := range watched {
		if slices.Contains(keep, name) {
			x.watched[a] = append(x.watched[a], name)
			continue
		}
		delete(x.watchers[name], a)
		if len(x.watchers[name]) == 0 {
			delete(x.watchers, name)
		}
	}
}

func (x *appIndex) enqueue(name types.NamespacedName) {
	if a := x.find(name); a != nil {
		a.enqueue()
	}
}

// enqueueWithTree is enqueue that also hurries the Apps below, whose commits a proof covers.
func (x *appIndex) enqueueWithTree(name types.NamespacedName) {
	x.enqueue(name)
	seen := map[types.NamespacedName]bool{name: true}
	for below := x.appliedBy(name); len(below) > 0; below = below[1:] {
		if a := x.find(below[0]); a != nil && !seen[a.name] {
			seen[a.name] = true
			a.backlog.Hurry()
			below = append(below, x.appliedBy(a.name)...)
		}
	}
}

func (x *appIndex) enqueueWatchers(name types.NamespacedName) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for a := range x.watchers[name] {
		a.enqueue()
	}
}
