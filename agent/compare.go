package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"hawser.dev/hawser/agent/internal/handover"
	"hawser.dev/hawser/agent/internal/manifestcache"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/kube"
)

// rerenderTimeout bounds the render of a commit whose manifests are not in the cache.
const rerenderTimeout = time.Minute

var errNoManifest = errors.New("its manifest is no longer at hand; it is compared again after the next sync")

// confidential reports whether any of the App's objects may hold a secret.
func (r *reconciler) confidential() bool {
	return r.status.Status().Confidential || engine.Confidential(r.object, r.inventory.Peek())
}

// A comparer compares an App's objects with the manifests that were last applied. It implements [observe.Comparer].
type comparer struct {
	r      *reconciler
	target target
}

func (c comparer) Secrets() []string { return c.r.secrets.values }

func (c comparer) Compare(
	ctx context.Context, refs []apply.Ref, repair func(apply.Drift) bool,
) ([]apply.Drift, manifestcache.Objects, error) {
	manifests, whyMissing := c.manifests(ctx, refs)
	var objects []apply.Object
	var missing []apply.Drift
	for _, ref := range refs {
		if manifest, ok := manifests[ref]; ok {
			objects = append(objects, manifest.Object)
		} else {
			missing = append(missing, apply.Drift{Ref: ref, Err: fmt.Errorf("%s: %w", ref, cmp.Or(whyMissing, errNoManifest))})
		}
	}
	state, err := c.r.inventory.Load(ctx)
	if err != nil {
		return nil, nil, err
	}
	applied, err := c.r.resolver.asApplied(state)
	if err != nil {
		return nil, nil, err
	}
	polled := c.r.app.polled().Revision.Commit
	applier := c.r.newApplier(applied.object, c.target, polled)
	applier.Peers = c.r.peers(c.target, handover.Sync{Outdated: c.r.status.Status().Commit != polled}, polled, polled)
	if c.r.confidential() {
		engine.WithholdObjects(&applier)
	}
	if wanted := repair; wanted != nil {
		repair = func(drift apply.Drift) bool {
			return wanted(drift) && !c.mayBeRescue(drift.Ref) && !c.r.restored.leaveToSync(c.r.inventory.Peek(), applier.Drift, drift)
		}
	}
	leftBefore := len(c.r.restored.objects)
	drifts, err := applier.Compare(ctx, objects, repair)
	if len(c.r.restored.objects) > leftBefore {
		c.r.app.enqueue()
	}
	return append(drifts, missing...), manifests, err
}

// mayBeRescue is true of a change to an App that holds itself, while it cannot sync. If its own spec
// is what is wrong, no commit can mend it, and a repair would undo the one thing that can.
func (c comparer) mayBeRescue(ref apply.Ref) bool {
	isSelf := ref.GroupKind() == kube.Apps.GroupKind() && ref.Namespace == c.r.object.Namespace && ref.Name == c.r.object.Name
	shown := c.r.status.Status()
	return isSelf && (status.SourceFailed(shown) || status.RenderFailed(shown))
}

// manifests returns the named manifests, and perhaps others. It renders only if the cache lacks one of them.
func (c comparer) manifests(ctx context.Context, refs []apply.Ref) (manifestcache.Objects, error) {
	state, err := c.r.inventory.Load(ctx)
	if err != nil {
		return nil, err
	}
	cached := c.r.manifests.load(state, refs)
	isMissing := func(ref apply.Ref) bool {
		_, ok := cached[ref]
		return !ok
	}
	if !slices.ContainsFunc(refs, isMissing) {
		c.r.svc.metrics.CacheHits.Inc()
		return cached, nil
	}
	c.r.svc.metrics.CacheMisses.Inc()

	ctx, cancel := context.WithTimeout(ctx, rerenderTimeout)
	defer cancel()
	var applied map[apply.Ref]apply.Object
	err = c.r.withAppliedJob(ctx, c.target, func(job *engine.Job) (err error) {
		job.Applier.RetryHooks = false
		applied, err = job.Applied(ctx)
		return err
	})
	if err != nil {
		return cached, fmt.Errorf("render the applied commit again: %w", err)
	}
	maps.Copy(cached, c.r.manifests.restore(state, applied))
	return cached, nil
}
