package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"

	"hawser.dev/hawser/apply"
)

const (
	// renderTimeout is how long a prune waits for one peer's render.
	renderTimeout = 5 * time.Second
	// shortRenderTimeout is for the rest once one peer has timed out, so that many slow peers cost little more than one.
	shortRenderTimeout = 250 * time.Millisecond
	// teardownRenderTimeout is how much longer a deleted App waits, for all its peers together.
	teardownRenderTimeout = time.Minute
	// renderParallelism is how many peers a prune renders at once.
	renderParallelism = 4
)

// Wanted returns those of the objects that a peer renders, each with that peer's name, and tells the peers to take them.
// With them it returns an [apply.Doubt] if a peer that may be taking some cannot be rendered in time.
func (p *Peers) Wanted(ctx context.Context, refs []apply.Ref) (map[apply.Ref]string, error) {
	others, err := p.whoMayRender(ctx, refs)
	if err != nil {
		return nil, err
	}
	var questions []*question
	for _, other := range others {
		q := &question{peers: p, other: other, refs: refs, auth: p.authorizer(other)}
		q.prepare(ctx)
		questions = append(questions, q)
	}
	inParallel(questions, func(q *question) { q.ask(ctx) })
	if p.isTeardown() {
		p.waitForSlowPeers(ctx, questions)
	}

	wanted := map[apply.Ref]string{}
	for _, q := range questions {
		for _, ref := range refs {
			if q.answer.has(ref) && q.auth.allows(ctx, ref) {
				wanted[ref] = p.displayName(q.other)
				q.other.app.RequestRetry()
				q.other.app.NotifyReplica()
			}
		}
	}
	doubt := p.doubt(ctx, questions, refs, wanted)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if doubt == nil && p.sync.Doubt != "" {
		return wanted, p.sync.Doubt
	}
	return wanted, doubt
}

func (p *Peers) isTeardown() bool { return p.sync.Object.DeletionTimestamp != nil }

// waitForSlowPeers gives more time to the peers that would cause a doubt, since a deleted App cannot ask again later.
func (p *Peers) waitForSlowPeers(ctx context.Context, questions []*question) {
	renderCtx, cancel := context.WithTimeout(ctx, teardownRenderTimeout)
	defer cancel()
	for _, q := range questions {
		if errors.Is(q.answer.Err, errSlow) && q.mayBeTaking(ctx) {
			key := p.sync.RenderKey
			key.Commit = q.answer.commit
			q.answer.Rendered = q.other.render(renderCtx, key, noTimeout)
		}
	}
}

// doubt names the first peer that gave no answer and may want an object, or returns nil.
func (p *Peers) doubt(ctx context.Context, questions []*question, refs []apply.Ref, wanted map[apply.Ref]string) error {
	for _, q := range questions {
		if q.answer.Err == nil {
			continue
		}
		// Nothing says which App an object was offered to. If none wants it now, it may have been this one.
		offered := p.ownSummary(ctx).Offered
		wasOfferedToIt := func(ref apply.Ref) bool {
			return wanted[ref] == "" && containsRef(offered, ref) && q.auth.allows(ctx, ref)
		}
		if q.mayBeTaking(ctx) || slices.ContainsFunc(refs, wasOfferedToIt) {
			q.other.addDoubter(p.self, q.asked)
			// The error is left out, since it may quote what is none of this App's business.
			return apply.Doubt(fmt.Sprintf("the App %s may be taking objects over, and cannot be rendered", p.displayName(q.other)))
		}
	}
	return nil
}

// ownSummary says what earlier prunes have left. To a deleted App that is nothing, since it releases those objects anyway.
func (p *Peers) ownSummary(ctx context.Context) *InventorySummary {
	if p.isTeardown() {
		return &InventorySummary{}
	}
	return cmp.Or(p.self.Summary(ctx), &InventorySummary{InDoubt: true})
}

// inParallel calls do for every element, even after a cancellation.
func inParallel[T any](all []T, do func(T)) {
	workqueue.ParallelizeUntil(context.Background(), renderParallelism, len(all), func(i int) { do(all[i]) })
}

// whoMayRender returns the other Apps that have to be asked about the objects.
func (p *Peers) whoMayRender(ctx context.Context, refs []apply.Ref) ([]*Member, error) {
	if p.sync.Commit == "" {
		return nil, nil
	}
	if p.source.Pinned { // It asks each App about another commit, so no index helps.
		return p.candidatesAmong(ctx, p.coordinator.all()), nil
	}
	key := indexKey{RenderKey: p.sync.RenderKey, repository: p.source.Repository(), ref: p.source.Ref}
	index := p.coordinator.index(key)
	err := index.ensureBuilt(ctx, func() {
		work := p.buildIndex(ctx, key, index)
		// An index that was slow to build lasts longer, so that building it is never most of the work.
		time.AfterFunc(max(cacheTTL, 2*work), func() { p.coordinator.expireIndex(key, index) })
	})
	if err != nil {
		return nil, err
	}
	return p.candidatesAmong(ctx, index.mayRender(refs)), nil
}

// renderedAt is what a peer renders, and the commit that it was asked about.
type renderedAt struct {
	Rendered
	commit string
}

// render returns nothing for a candidate that turns out to be no peer.
func (p *Peers) render(ctx context.Context, other *Member) renderedAt {
	commit, err := p.commitToAskAbout(ctx, other)
	if err != nil || commit == "" {
		return renderedAt{Rendered: Rendered{Err: err}, commit: p.sync.Commit}
	}
	key := p.sync.RenderKey
	key.Commit = commit
	timeout := renderTimeout
	if p.timedOut.Load() {
		timeout = shortRenderTimeout
	}
	began := time.Now()
	rendered := other.render(ctx, key, timeout)
	if time.Since(began) >= timeout {
		p.timedOut.Store(true)
	}
	return renderedAt{Rendered: rendered, commit: commit}
}

// commitToAskAbout returns "" for a candidate that turns out to be no peer.
func (p *Peers) commitToAskAbout(ctx context.Context, other *Member) (string, error) {
	if ok, err := p.sharesRefAndCluster(ctx, other); !ok || err != nil {
		return "", err
	}
	if !p.source.Pinned {
		return p.sync.Commit, nil
	}
	theirs, err := p.headOf(ctx, other) // The others do not go back to the pinned commit with it.
	return theirs.commit, err
}
