package handover

import (
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/ownership"
)

// A Coordinator knows all the Apps of a cluster, whichever replica serves them. It is safe for concurrent use.
type Coordinator struct {
	// trusts reports whether the Apps of a namespace may act as the agent.
	trusts func(namespace string) bool
	// exchange is nil unless the replicas divide the Apps.
	exchange Exchange

	mu      sync.Mutex
	members map[string]*Member // by ID
	specs   map[*Member]specVersion
	renames map[*Member][]string // the previousNames of the Apps that have some
	indexes map[indexKey]*renderIndex
}

// A specVersion has the UID, since an App that is made again under its name starts at the first generation again.
type specVersion struct {
	uid        types.UID
	generation int64
}

func specVersionOf(object *v1alpha1.HawserApp) specVersion {
	if object == nil {
		return specVersion{}
	}
	return specVersion{uid: object.UID, generation: object.Generation}
}

// NewCoordinator returns a coordinator with no Apps.
func NewCoordinator(trusts func(namespace string) bool) *Coordinator {
	return &Coordinator{
		trusts:  trusts,
		members: map[string]*Member{},
		specs:   map[*Member]specVersion{},
		renames: map[*Member][]string{},
		indexes: map[indexKey]*renderIndex{},
	}
}

// TradeThrough has the replicas share their renders. Call it before any App is reconciled.
func (c *Coordinator) TradeThrough(exchange Exchange) { c.exchange = exchange }

// Add makes an App known to the others.
func (c *Coordinator) Add(owner ownership.Owner, app App) *Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := &Member{app: app, owner: owner, id: owner.ID(), rendering: semaphore.NewWeighted(1)}
	c.members[m.id] = m
	return m
}

// Remove forgets an App that is gone. Tell Update first.
func (c *Coordinator) Remove(m *Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.members, m.id)
	delete(c.specs, m)
}

// Update takes in a version of an App, or nil if it is gone. It reports whether the App has or had previous names.
func (c *Coordinator) Update(m *Member, object *v1alpha1.HawserApp) (isSuccessor bool) {
	m.notifyDoubters(object)
	version := specVersionOf(object)
	c.mu.Lock()
	defer c.mu.Unlock()
	if version == c.specs[m] {
		return false
	}
	c.specs[m] = version

	alive := object != nil && object.DeletionTimestamp == nil
	wasSuccessor := len(c.renames[m]) > 0
	switch {
	case wasSuccessor: // Its predecessors may come back to life, in any repository.
		clear(c.indexes)
	case alive:
		c.dropIndexes(object)
	}

	var previousNames []string
	if alive {
		previousNames = object.Spec.PreviousNames
	}
	c.setPreviousNames(m, previousNames)
	return wasSuccessor || len(previousNames) > 0
}

// InputsChanged says that a Secret or ConfigMap which an App reads has changed, so that it may render differently.
func (c *Coordinator) InputsChanged(m *Member) {
	m.lastRender.Store(nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	if object := m.app.Object(); object != nil {
		c.dropIndexes(object)
	}
}

// dropIndexes forgets what the Apps of one App's repository render. The mutex is held.
func (c *Coordinator) dropIndexes(object *v1alpha1.HawserApp) {
	repository := appsource.Of(object).Repository()
	maps.DeleteFunc(c.indexes, func(key indexKey, _ *renderIndex) bool { return key.repository == repository })
}

// setPreviousNames restarts the Apps that gain or lose a successor. The mutex is held.
func (c *Coordinator) setPreviousNames(m *Member, names []string) {
	was := c.renames[m]
	if slices.Equal(was, names) {
		return
	}
	c.renames[m] = names
	if len(names) == 0 {
		delete(c.renames, m)
	}
	for _, name := range slices.Concat(was, names) {
		if old := c.members[m.sibling(name).ID()]; old != nil && old != m {
			old.app.Restart()
		}
	}
}

// successorOf returns the App that lists a member in its previousNames, or nil. Of several, it is the first by name.
func (c *Coordinator) successorOf(m *Member) (successor *Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for other, names := range c.renames {
		lists := other != m && other.owner.Namespace == m.owner.Namespace && slices.Contains(names, m.owner.Name)
		if lists && (successor == nil || other.owner.Name < successor.owner.Name) {
			successor = other
		}
	}
	return successor
}

func (c *Coordinator) member(id string) *Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.members[id]
}

func (c *Coordinator) all() []*Member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.members))
}

// index returns the render index of a key. A new one is empty until someone builds it.
func (c *Coordinator) index(key indexKey) *renderIndex {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.indexes[key] == nil {
		c.indexes[key] = newRenderIndex()
	}
	return c.indexes[key]
}

func (c *Coordinator) expireIndex(key indexKey, index *renderIndex) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.indexes[key] == index {
		delete(c.indexes, key)
	}
}
