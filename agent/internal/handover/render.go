package handover

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/reason"
)

// noTimeout has a render take as long as it needs.
const noTimeout = 0

var errSlow = errors.New("its render takes too long")

// renderedRefs is an answer that is kept, with the question.
type renderedRefs struct {
	Rendered
	key      RenderKey
	progress progress
}

// holdsFor reports whether the answer is still right. A failure holds only until the App has moved on.
func (r *renderedRefs) holdsFor(key RenderKey, now progress) bool {
	if r == nil || r.key != key {
		return false
	}
	return r.progress == now || (r.Err == nil && r.progress.spec == now.spec)
}

// render returns what the App would apply, or errSlow after the timeout.
func (m *Member) render(ctx context.Context, key RenderKey, timeout time.Duration) Rendered {
	if timeout != noTimeout {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errSlow)
		defer cancel()
	}
	if m.rendering.Acquire(ctx, 1) != nil {
		return Rendered{IsPeer: true, Err: context.Cause(ctx)}
	}
	defer m.rendering.Release(1)
	object := m.app.Object()
	if object == nil {
		return Rendered{}
	}
	last, now := m.lastRender.Load(), progressOf(object)
	if last.holdsFor(key, now) && (timeout != noTimeout || !errors.Is(last.Err, errSlow)) {
		return last.Rendered
	}

	rendered := m.app.Render(ctx, object, key)
	if rendered.Err != nil && ctx.Err() != nil {
		rendered.Err = context.Cause(ctx)
	}
	// An error that may pass is not kept, except that the next asker is spared a whole timeout.
	tookAllItsTime := errors.Is(rendered.Err, errSlow) && timeout == renderTimeout
	if rendered.Err == nil || reason.Of(rendered.Err).Action() == reason.Stall || tookAllItsTime {
		kept := &renderedRefs{Rendered: rendered, key: key, progress: now}
		m.lastRender.Store(kept)
		time.AfterFunc(cacheTTL, func() { m.lastRender.CompareAndSwap(kept, nil) })
	}
	return rendered
}

// doubters are the Apps whose prunes are held because a member could not be rendered.
type doubters struct {
	mu      sync.Mutex
	members map[*Member]bool
	last    progress
}

// progress is what has to change about an App for its render to be worth another try.
type progress struct {
	spec               specVersion
	deleted            bool
	commit, syncResult string
}

func progressOf(object *v1alpha1.HawserApp) progress {
	if object == nil {
		return progress{}
	}
	p := progress{spec: specVersionOf(object), deleted: object.DeletionTimestamp != nil, commit: object.Status.Commit}
	if synced := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionSynced); synced != nil {
		p.syncResult = synced.Reason
	}
	return p
}

// addDoubter has an App ask again once this one has moved on from where it was when asked.
// If it has moved on already, that is at once.
func (m *Member) addDoubter(doubter *Member, asked progress) {
	m.doubters.mu.Lock()
	defer m.doubters.mu.Unlock()
	if progressOf(m.app.Object()) != asked {
		doubter.app.RequestRetry()
		return
	}
	if m.doubters.members == nil {
		m.doubters.members = map[*Member]bool{}
	}
	m.doubters.members[doubter] = true
}

// notifyDoubters has them ask again if the App has synced, or been changed or deleted.
func (m *Member) notifyDoubters(object *v1alpha1.HawserApp) {
	d := &m.doubters
	d.mu.Lock()
	defer d.mu.Unlock()
	if progressOf(object) == d.last {
		return
	}
	d.last = progressOf(object)
	for doubter := range d.members {
		doubter.app.RequestRetry()
	}
	d.members = nil
}
