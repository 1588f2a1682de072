package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/reason"
)

// A Concern is one cause for which Apps need a person.
type Concern struct {
	// ID stays the same while the cause does.
	ID     string `json:"id"`
	Kind   Kind   `json:"kind"`
	Reason string `json:"reason"`
	// Message is in the words of the first of the Apps.
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
	// Halts is true if a rollout stands still because of it.
	Halts bool `json:"halts,omitempty"`
	// Apps have the problem themselves.
	Apps []string `json:"apps"`
	// Waiting are the parents, dependents and later stages that are held up by those.
	Waiting []string `json:"waiting,omitempty"`
}

func concerns(x *index) []*Concern {
	t := &tracer{index: x, ofApp: map[*App]trace{}, ofSelection: map[string]*problem{}}
	byID := map[string]*Concern{}
	all := []*Concern{}
	for _, app := range x.sorted {
		for _, p := range t.trace(app).own {
			id := p.id()
			if byID[id] == nil {
				byID[id] = &Concern{ID: id, Kind: p.kind, Reason: p.reason, Message: p.message}
				all = append(all, byID[id])
			}
			byID[id].add(app, p)
		}
	}
	for _, app := range x.sorted {
		if p := t.trace(app).blocking; p != nil {
			byID[p.id()].addWaiting(app)
		}
	}
	slices.SortStableFunc(all, compareConcerns)
	return all
}

func (p *problem) id() string {
	sum := sha256.Sum256([]byte(string(p.kind) + " " + p.key))
	return fmt.Sprintf("%x", sum[:6])
}

func (c *Concern) add(app *App, p problem) {
	c.Apps = append(c.Apps, app.Key)
	c.Halts = c.Halts || p.halts
	if c.Since.IsZero() || (!p.since.IsZero() && p.since.Before(c.Since)) {
		c.Since = p.since
	}
}

func (c *Concern) addWaiting(app *App) {
	if _, hasItToo := slices.BinarySearch(c.Apps, app.Key); !hasItToo {
		c.Waiting = append(c.Waiting, app.Key)
	}
}

// compareConcerns puts the worse kind first, and within a kind the cause of more Apps.
func compareConcerns(a, b *Concern) int {
	return cmp.Or(compareKinds(a.Kind, b.Kind), cmp.Compare(len(b.Apps)+len(b.Waiting), len(a.Apps)+len(a.Waiting)))
}

func compareKinds(a, b Kind) int {
	return cmp.Compare(slices.Index(worstFirst, a), slices.Index(worstFirst, b))
}

// A trace is what is found of one App.
type trace struct {
	// own leaves out a parent's failure that is only the echo of a child's.
	own []problem
	// blocking is the worst problem of another App that holds this one up, or nil.
	blocking *problem
}

// origin returns the worst problem that keeps the App from getting on, be it its own or another's. Drift holds nobody up.
func (t trace) origin() *problem {
	found := t.blocking
	for _, p := range t.own {
		if p.kind != Drifted {
			found = worse(found, &p)
		}
	}
	return found
}

// A tracer follows what Apps wait for, to the problem where it all begins.
type tracer struct {
	*index
	// ofApp and ofSelection remember answers. An entry is empty while it is being worked out, which ends a cycle.
	ofApp       map[*App]trace
	ofSelection map[string]*problem
}

func (t *tracer) trace(app *App) trace {
	if known, ok := t.ofApp[app]; ok {
		return known
	}
	t.ofApp[app] = trace{}
	found := trace{own: app.problems, blocking: t.originAmongUnready(app.children)}
	if found.blocking != nil {
		isEcho := func(p problem) bool { return p.kind == Unhealthy || p.reason == string(reason.PhaseNotReady) }
		found.own = slices.DeleteFunc(slices.Clone(app.problems), isEcho)
	}
	found.blocking = worse(found.blocking, t.originAmongUnready(app.dependencies))
	if app.Sync == string(reason.AwaitingPromotion) {
		for _, upstream := range t.upstreams(app) {
			found.blocking = worse(found.blocking, t.originAmong(upstream))
		}
	}
	t.ofApp[app] = found
	return found
}

func (t *tracer) originAmongUnready(keys []string) (found *problem) {
	for _, key := range keys {
		if other := t.byKey[key]; other != nil && other.State != operate.StateReady {
			found = worse(found, t.trace(other).origin())
		}
	}
	return found
}

func (t *tracer) originAmong(s selection) (found *problem) {
	if known, ok := t.ofSelection[s.id]; ok {
		return known
	}
	t.ofSelection[s.id] = nil
	for _, app := range s.apps {
		found = worse(found, t.trace(app).origin())
	}
	t.ofSelection[s.id] = found
	return found
}

// worse returns the worse of two problems, either of which may be nil.
func worse(a, b *problem) *problem {
	if a == nil || (b != nil && compareKinds(b.kind, a.kind) < 0) {
		return b
	}
	return a
}
