package agent

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/source"
)

// A census says which Apps of a repository could have a claim to an object at one commit. When
// a shared base loses an object every App prunes, and without it each would ask all the others.
type census struct {
	taking chan struct{} // holds a token while it is taken
	taken  bool
	// renderers lists the Apps that render each object. Those that are unsure have to be asked every time.
	renderers map[apply.Ref][]*app
	unsure    []*app
}

// A scope is what the askers who share a census have in common.
type scope struct {
	question
	url      string
	selector source.Selector
}

// concerned returns the other Apps that may have a say in these objects.
func (p *peers) concerned(ctx context.Context, refs []apply.Ref) ([]*app, error) {
	if p.commit == "" {
		return nil, nil
	}
	if p.pinned() { // It asks each about another commit.
		return p.candidatesAmong(ctx, p.self.agent.apps.all()), nil
	}
	c, err := p.census(ctx)
	if err != nil {
		return nil, err
	}
	apps := slices.Clone(c.unsure)
	for _, ref := range refs {
		apps = append(apps, c.renderers[ref]...)
	}
	slices.SortFunc(apps, byID)
	return p.candidatesAmong(ctx, slices.Compact(apps)), nil
}

func (p *peers) pinned() bool {
	_, pinned := p.object.Annotations[v1alpha1.PinAnnotation]
	return pinned
}

func (p *peers) candidatesAmong(ctx context.Context, apps []*app) []*app {
	apps = slices.DeleteFunc(apps, func(other *app) bool { return !p.candidate(other) })
	borrowAll(ctx, apps)
	return apps
}

func (p *peers) census(ctx context.Context) (*census, error) {
	registry, s := p.self.agent.apps, scope{p.question, p.object.Spec.Source.URL, selectorOf(p.object)}
	c := registry.census(s)
	select {
	case c.taking <- struct{}{}:
		defer func() { <-c.taking }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if !c.taken {
		began := time.Now()
		p.take(ctx, c)
		c.taken = ctx.Err() == nil
		// One that took long lasts longer, so that taking it is never most of the work.
		time.AfterFunc(max(outlookLife, 2*time.Since(began)), func() { registry.endCensus(s, c) })
	}
	return c, context.Cause(ctx)
}

func (p *peers) take(ctx context.Context, c *census) {
	c.renderers, c.unsure = map[apply.Ref][]*app{}, []*app{p.self}
	var mu sync.Mutex
	var askers errgroup.Group
	askers.SetLimit(4)
	for _, other := range p.candidatesAmong(ctx, p.self.agent.apps.all()) {
		askers.Go(func() error {
			refs, sure := p.certainRefs(ctx, other)
			mu.Lock()
			defer mu.Unlock()
			if !sure {
				c.unsure = append(c.unsure, other)
			}
			for _, ref := range refs {
				c.renderers[ref] = append(c.renderers[ref], other)
			}
			return nil
		})
	}
	_ = askers.Wait()
}

// certainRefs returns what an App renders, if every asker in the scope would learn the same.
func (p *peers) certainRefs(ctx context.Context, other *app) (refs []apply.Ref, sure bool) {
	object := other.current()
	if ctx.Err() != nil || object == nil || selectorOf(object) != selectorOf(p.object) || object.Spec.Target.KubeconfigSecretRef != nil {
		return nil, false
	}
	view := p.outlookOf(ctx, other)
	return view.refs, view.err == nil
}

func (r *registry) census(s scope) *census {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.censuses[s] == nil {
		r.censuses[s] = &census{taking: make(chan struct{}, 1)}
	}
	return r.censuses[s]
}

func (r *registry) endCensus(s scope, c *census) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.censuses[s] == c {
		delete(r.censuses, s)
	}
}

// noteSpec ends the censuses that a change of an App's spec may have made untrue. The registry's mutex is held.
func (r *registry) noteSpec(a *app, object *v1alpha1.HawserApp) {
	var now spec
	if object != nil {
		now = spec{object.UID, object.Generation}
	}
	if now == a.noted {
		return
	}
	a.noted = now
	for s := range r.censuses {
		if len(r.heirs[a]) > 0 || (object != nil && object.DeletionTimestamp == nil && s.url == object.Spec.Source.URL) {
			delete(r.censuses, s)
		}
	}
}

// A spec names one version of an App's spec.
type spec struct {
	uid        types.UID
	generation int64
}

// inputChanged is told of a Secret or ConfigMap that the App reads. It never blocks.
func (a *app) inputChanged() {
	a.outlook.Store(nil)
	r := a.agent.apps
	r.mu.Lock()
	defer r.mu.Unlock()
	if object := a.current(); object != nil {
		maps.DeleteFunc(r.censuses, func(s scope, _ *census) bool { return s.url == object.Spec.Source.URL })
	}
	a.wake()
}
