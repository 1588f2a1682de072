package handover

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
)

var errFailedBefore = errors.New("its last render failed")

// A question asks one other App whether it wants any of some objects.
type question struct {
	peers *Peers
	other *Member
	refs  []apply.Ref
	auth  *authorizer

	// asked is how far the other App had got when the question was prepared.
	asked       progress
	needsRender bool
	answer      renderedAt
	taking      *bool // what mayBeTaking has found
}

// prepare keeps a prune from waiting for a render that is likely to hang or fail, and whose answer would not count.
func (q *question) prepare(ctx context.Context) {
	object := q.other.app.Object()
	q.asked = progressOf(object)
	switch {
	case object == nil:
	case isKnownToRender(object):
		q.needsRender = true
	case status.RenderFailed(&object.Status) && object.Status.ObservedGeneration == object.Generation:
		commit, err := q.peers.commitToAskAbout(ctx, q.other)
		if commit != "" {
			q.answer = renderedAt{Rendered: Rendered{Err: errFailedBefore}, commit: commit}
		}
		q.needsRender = err != nil || (commit != "" && q.mayBeTaking(ctx))
	default:
		q.needsRender = q.isEntitled(ctx)
	}
}

// ask may run beside that of other questions.
func (q *question) ask(ctx context.Context) {
	if q.needsRender {
		q.answer = q.peers.render(ctx, q.other)
	}
}

// isKnownToRender reports whether an App has synced, and has rendered its current spec without a failure since.
func isKnownToRender(object *v1alpha1.HawserApp) bool {
	s := &object.Status
	return s.Commit != "" && s.ObservedGeneration == object.Generation && !status.RenderFailed(s)
}

func (q *question) isEntitled(ctx context.Context) bool {
	return slices.ContainsFunc(q.refs, func(ref apply.Ref) bool { return q.auth.allows(ctx, ref) })
}

// mayBeTaking reports, with no render, whether the other App may have been given the objects.
func (q *question) mayBeTaking(ctx context.Context) bool {
	if q.taking == nil {
		object := q.other.app.Object()
		q.taking = new(object != nil && q.isActive(ctx, object) && q.isEntitled(ctx) && q.hasCause(ctx, object))
	}
	return *q.taking
}

// isActive is also true of an App that was suspended during a hold. Whoever did that did not mean to let the prune go ahead.
func (q *question) isActive(ctx context.Context, object *v1alpha1.HawserApp) bool {
	return !object.Suspended() || q.peers.ownSummary(ctx).InDoubt
}

// hasCause reports whether the App is trying to take an object, may replace a deleted App, or had its files changed while the objects left.
func (q *question) hasCause(ctx context.Context, object *v1alpha1.HawserApp) bool {
	summary := q.other.Summary(ctx)
	if summary == nil || status.WantsAnothersObject(&object.Status) || (q.peers.isTeardown() && mayReplace(object, q.peers.sync.Object)) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, renderTimeout)
	defer cancel()
	return q.peers.sync.InputsChanged(ctx, q.answer.commit, object, summary.RenderRecord)
}

// mayReplace reports whether an App that has yet to sync may have been made to succeed another, which takes no commit.
// One whose own files are bad is only taken for that if it reads the other's folder.
func mayReplace(app, old *v1alpha1.HawserApp) bool {
	folder := func(a *v1alpha1.HawserApp) string {
		return strings.TrimSuffix(path.Join("/", a.Spec.Source.Path), "/") + "/"
	}
	overlap := strings.HasPrefix(folder(app), folder(old)) || strings.HasPrefix(folder(old), folder(app))
	return app.Status.Commit == "" && (overlap || !status.HasBadFiles(&app.Status))
}
