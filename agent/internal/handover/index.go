package handover

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/source"
)

// A renderIndex says which Apps of a repository render each object at one commit. When a shared base
// loses an object, every App prunes. Without the index, each would ask all the others.
type renderIndex struct {
	building *semaphore.Weighted
	built    bool

	renderers map[apply.Ref][]*Member
	// unindexed are the Apps whose answer depends on who asks, or that are not known to render. Each prune decides about them.
	unindexed []*Member
}

// An indexKey is what the Apps that share an index have in common.
type indexKey struct {
	RenderKey
	repository appsource.Repository
	ref        source.Selector
}

func newRenderIndex() *renderIndex { return &renderIndex{building: semaphore.NewWeighted(1)} }

// ensureBuilt calls build, unless another App has, or waits for one that is at it.
func (x *renderIndex) ensureBuilt(ctx context.Context, build func()) error {
	if x.building.Acquire(ctx, 1) != nil {
		return context.Cause(ctx)
	}
	defer x.building.Release(1)
	if !x.built {
		build()
		x.built = ctx.Err() == nil
	}
	return context.Cause(ctx)
}

// reset empties the index. The builder does not ask itself, so it stays unindexed.
func (x *renderIndex) reset(builder *Member) {
	x.renderers = map[apply.Ref][]*Member{}
	x.unindexed = []*Member{builder}
}

func (x *renderIndex) add(m *Member, refs []apply.Ref) {
	for _, ref := range refs {
		x.renderers[ref] = append(x.renderers[ref], m)
	}
}

// buildIndex indexes what the other Apps render. It returns about how long that would take one replica.
func (p *Peers) buildIndex(ctx context.Context, key indexKey, index *renderIndex) time.Duration {
	index.reset(p.self)
	others := slices.DeleteFunc(p.coordinator.all(), func(other *Member) bool { return !p.isCandidate(other) })
	left, traded := p.trade(ctx, key, index, others)
	began := time.Now()
	p.renderInto(ctx, index, left)
	return traded + time.Since(began)
}

// renderInto adds Apps to an index, and returns the answers of those that could be indexed, by ID.
func (p *Peers) renderInto(ctx context.Context, index *renderIndex, members []*Member) map[string]answer {
	var mu sync.Mutex
	answers := map[string]answer{}
	inParallel(p.candidatesAmong(ctx, members), func(other *Member) {
		theirs, ok := p.renderForIndex(ctx, other)
		mu.Lock()
		defer mu.Unlock()
		if !ok {
			index.unindexed = append(index.unindexed, other)
			return
		}
		index.add(other, theirs.Refs)
		answers[other.id] = theirs
	})
	return answers
}

func (p *Peers) renderForIndex(ctx context.Context, other *Member) (answer, bool) {
	object := other.app.Object()
	if ctx.Err() != nil || object == nil || !p.isIndexable(object) {
		return answer{}, false
	}
	rendered := p.render(ctx, other)
	return answer{UID: object.UID, Generation: object.Generation, Refs: rendered.Refs}, rendered.Err == nil
}

// isIndexable reports whether every App which shares the index would ask an App, and be told the same.
func (p *Peers) isIndexable(object *v1alpha1.HawserApp) bool {
	return isKnownToRender(object) && appsource.Of(object).Ref == p.source.Ref && object.Spec.Target.KubeconfigSecretRef == nil
}

// mayRender returns the Apps that may render any of the objects.
func (x *renderIndex) mayRender(refs []apply.Ref) []*Member {
	members := slices.Clone(x.unindexed)
	for _, ref := range refs {
		members = append(members, x.renderers[ref]...)
	}
	slices.SortFunc(members, byID)
	return slices.Compact(members)
}
