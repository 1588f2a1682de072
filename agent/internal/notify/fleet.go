package notify

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
)

// FleetOptions configure a Fleet.
type FleetOptions struct {
	TrackerOptions
	Hub      *Hub
	Instance string
	// Names lists all Apps, and Lookup returns the newest version of one, or nil if it is gone.
	Names  func() []types.NamespacedName
	Lookup func(types.NamespacedName) *v1alpha1.HawserApp
}

// A Fleet tells the operator's receivers of all Apps. It goes by their stored status, so it
// also speaks for those that other replicas serve. It is safe for concurrent use.
type Fleet struct {
	FleetOptions

	mu     sync.Mutex
	routes []Route
	// followed is empty while there are no routes.
	followed map[types.NamespacedName]followedApp
}

type followedApp struct {
	uid     types.UID
	tracker *Tracker
}

// NewFleet returns a fleet with no routes.
func NewFleet(o FleetOptions) *Fleet {
	return &Fleet{FleetOptions: o, followed: map[types.NamespacedName]followedApp{}}
}

// SetRoutes replaces the receivers.
func (f *Fleet) SetRoutes(routes []Route) {
	f.mu.Lock()
	defer f.mu.Unlock()
	isSame := slices.EqualFunc(routes, f.routes, Route.isSame)
	f.routes = routes
	if isSame { // A fault has the settings read again and again, and the watch of Apps waits for the loop below.
		return
	}
	for _, name := range f.Names() {
		f.update(name)
	}
	if len(routes) == 0 {
		clear(f.followed)
	}
}

// Update is to be called whenever an App has changed, or is gone. It never blocks.
func (f *Fleet) Update(name types.NamespacedName) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.routes) > 0 {
		f.update(name)
	}
}

func (f *Fleet) update(name types.NamespacedName) {
	app, object := App{Instance: f.Instance, Namespace: name.Namespace, Name: name.Name}, f.Lookup(name)
	followed, isFollowed := f.followed[name]
	if isFollowed && (object == nil || object.UID != followed.uid) {
		delete(f.followed, name)
		f.Hub.Delete(app)
	}
	if object == nil {
		return
	}
	if followed.tracker == nil || object.UID != followed.uid {
		followed = followedApp{uid: object.UID, tracker: NewTracker(f.TrackerOptions, object.Status)}
		f.followed[name] = followed
	}
	var subscriptions []Subscription
	for _, route := range f.routes {
		if route.matches(object) {
			subscriptions = append(subscriptions, route.Subscription)
		}
	}
	f.Hub.Update(app, object, subscriptions, followed.tracker.Changes(object.Status, ""))
}
