package promotion

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/api/v1alpha1"
)

// An Index knows which Apps are promoted after which. Every replica has one, of all Apps. It is safe for concurrent use.
type Index struct {
	enqueue, soaksChanged func(types.NamespacedName)

	mu         sync.Mutex
	namespaces map[string]*namespaceIndex
	follows    map[types.NamespacedName]following
}

type namespaceIndex struct {
	labels map[string]labels.Set // of the Apps that have some, by name
	// byName and bySelector hold what the entries of promotion.after refer to.
	byName, bySelector map[string]*reference
}

// A reference is an App or a selector, with the Apps that name it and their soaks.
type reference struct {
	name        string
	matchLabels labels.Set
	followers   map[types.NamespacedName]time.Duration
}

// following is what the index has taken from one version of an App's spec.
type following struct {
	uid        types.UID
	generation int64
	after      []v1alpha1.Upstream
}

// NewIndex returns an empty index. It calls enqueue for each App whose upstream has changed,
// and soaksChanged for each that may have other soaks to measure. Neither may block.
func NewIndex(enqueue, soaksChanged func(types.NamespacedName)) *Index {
	return &Index{
		enqueue: enqueue, soaksChanged: soaksChanged,
		namespaces: map[string]*namespaceIndex{}, follows: map[types.NamespacedName]following{},
	}
}

// Update takes in a version of an App, or nil if it is gone.
func (x *Index) Update(name types.NamespacedName, app *v1alpha1.HawserApp) {
	x.mu.Lock()
	defer x.mu.Unlock()
	selectedBy := x.referencesTo(name)
	x.enqueueFollowers(name) // Those that selected it so far.
	x.setLabels(name, app)
	x.enqueueFollowers(name)
	if slices.ContainsFunc(x.referencesTo(name), func(r *reference) bool { return !slices.Contains(selectedBy, r) }) {
		x.soaksChanged(name)
	}

	was := x.follows[name]
	if app != nil && was.uid == app.UID && was.generation == app.Generation {
		return
	}
	delete(x.follows, name)
	for _, entry := range was.after {
		x.unfollow(name, entry)
	}
	if app == nil || app.Spec.Promotion == nil {
		return
	}
	x.follows[name] = following{uid: app.UID, generation: app.Generation, after: after(app)}
	for _, entry := range after(app) {
		x.follow(name, entry, SoakOf(app))
	}
	if SoakOf(app) > 0 && gate.GitHostOf(app) != nil {
		x.soaksChanged(name) // Its own soak may be new.
	}
}

func (x *Index) namespace(name string) *namespaceIndex {
	if x.namespaces[name] == nil {
		x.namespaces[name] = &namespaceIndex{
			labels: map[string]labels.Set{}, byName: map[string]*reference{}, bySelector: map[string]*reference{},
		}
	}
	return x.namespaces[name]
}

func (x *Index) dropIfEmpty(name string) {
	if ns := x.namespaces[name]; len(ns.labels)+len(ns.byName)+len(ns.bySelector) == 0 {
		delete(x.namespaces, name)
	}
}

func (x *Index) setLabels(name types.NamespacedName, app *v1alpha1.HawserApp) {
	ns := x.namespace(name.Namespace)
	delete(ns.labels, name.Name)
	if app != nil && len(app.Labels) > 0 {
		ns.labels[name.Name] = app.Labels
	}
	x.dropIfEmpty(name.Namespace)
}

func (x *Index) enqueueFollowers(upstream types.NamespacedName) {
	for _, r := range x.referencesTo(upstream) {
		for follower := range r.followers {
			x.enqueue(follower)
		}
	}
}

func (x *Index) referencesTo(name types.NamespacedName) (found []*reference) {
	ns := x.namespaces[name.Namespace]
	if ns == nil {
		return nil
	}
	if r := ns.byName[name.Name]; r != nil {
		found = append(found, r)
	}
	for _, r := range ns.bySelector {
		if hasAll(ns.labels[name.Name], r.matchLabels) {
			found = append(found, r)
		}
	}
	return found
}

// tableFor returns the table that holds an entry's reference, and its key there.
func (ns *namespaceIndex) tableFor(entry v1alpha1.Upstream) (map[string]*reference, string) {
	if entry.Name != "" {
		return ns.byName, entry.Name
	}
	return ns.bySelector, labels.Set(entry.MatchLabels).String()
}

func (x *Index) follow(follower types.NamespacedName, entry v1alpha1.Upstream, soak time.Duration) {
	namespace := cmp.Or(entry.Namespace, follower.Namespace)
	table, key := x.namespace(namespace).tableFor(entry)
	if table[key] == nil {
		table[key] = &reference{name: entry.Name, matchLabels: entry.MatchLabels, followers: map[types.NamespacedName]time.Duration{}}
	}
	r := table[key]
	if !slices.Contains(slices.Collect(maps.Values(r.followers)), soak) {
		x.announceSoaks(namespace, r) // They have one more soak to measure.
	}
	r.followers[follower] = soak
}

func (x *Index) unfollow(follower types.NamespacedName, entry v1alpha1.Upstream) {
	namespace := cmp.Or(entry.Namespace, follower.Namespace)
	table, key := x.namespace(namespace).tableFor(entry)
	if r := table[key]; r != nil {
		delete(r.followers, follower)
		if len(r.followers) == 0 {
			delete(table, key)
			x.announceSoaks(namespace, r)
		}
	}
	x.dropIfEmpty(namespace)
}

// announceSoaks calls soaksChanged for each App that a reference names.
func (x *Index) announceSoaks(namespace string, r *reference) {
	if r.name != "" {
		x.soaksChanged(types.NamespacedName{Namespace: namespace, Name: r.name})
		return
	}
	for _, name := range x.matching(namespace, r.matchLabels) {
		x.soaksChanged(name)
	}
}

// Matching is [Apps.Matching].
func (x *Index) Matching(namespace string, matchLabels labels.Set) []types.NamespacedName {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.matching(namespace, matchLabels)
}

func (x *Index) matching(namespace string, matchLabels labels.Set) (names []types.NamespacedName) {
	for name, has := range cmp.Or(x.namespaces[namespace], &namespaceIndex{}).labels {
		if hasAll(has, matchLabels) {
			names = append(names, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	slices.SortFunc(names, func(a, b types.NamespacedName) int { return cmp.Compare(a.Name, b.Name) })
	return names
}

func hasAll(has, wanted labels.Set) bool {
	return len(wanted) > 0 && labels.SelectorFromValidatedSet(wanted).Matches(has)
}

// Soaks returns the soaks that an App has to measure, in ascending order: those of the Apps after it, and its own.
func (x *Index) Soaks(app *v1alpha1.HawserApp) (soaks []time.Duration) {
	if p := app.Spec.Promotion; p != nil && p.Soak != nil && gate.GitHostOf(app) != nil {
		soaks = append(soaks, p.Soak.Duration)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, r := range x.referencesTo(gate.NameOf(app)) {
		soaks = slices.AppendSeq(soaks, maps.Values(r.followers))
	}
	slices.Sort(soaks)
	return slices.Compact(soaks)
}
