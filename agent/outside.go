package agent

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"hawser.dev/hawser/agent/internal/apiwatch"
	"hawser.dev/hawser/agent/internal/outside"
	"hawser.dev/hawser/agent/internal/promotion"
	"hawser.dev/hawser/agent/internal/release"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/cronspec"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/revision"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// An outsideTracker follows what can outdate an App's objects with no commit: its remotes,
// the APIs that its chart has found missing, and the certificates that the chart has generated.
type outsideTracker struct {
	remotes  *outside.Tracker
	clusters *outside.Clusters
	apis     *apiwatch.Listener

	// revision and decoded are the parts of record that every reconcile needs.
	record   []byte
	revision string
	decoded  engine.Outside
	// staleImages says why images stay at the versions that they have.
	staleImages []string
}

func newOutsideTracker(svc *services, a *app) outsideTracker {
	return outsideTracker{
		remotes:  outside.NewTracker(svc.poller, &a.pullRequests, a.enqueue),
		clusters: &outside.Clusters{Namespace: a.name.Namespace, Changed: a.enqueue},
		apis:     &apiwatch.Listener{Changed: a.enqueue},
	}
}

// applied returns what the last sync has recorded.
func (o *outsideTracker) applied(state *inventory.State) engine.Outside {
	if !bytes.Equal(o.record, state.RenderRecord) {
		whole := engine.DecodeRecord(state.RenderRecord)
		o.revision = whole.Revision
		o.decoded = whole.Outside
	}
	o.record = state.RenderRecord
	return o.decoded
}

// outsideFacts are what one reconcile knows of the outside.
type outsideFacts struct {
	// Found has the newest versions of the remotes. Applied has those of the last sync that ended, and last those of the last that began.
	outside.Found
	applied, last revision.Versions
	upstreams     []promotion.Upstream
	// takesProvenImages is true if images come from the upstreams, and never from a registry.
	takesProvenImages bool
	arrivedAPIs       []string
}

// follow keeps the polls and the watches going. Tip is the job of the App's newest revision.
func (o *outsideTracker) follow(ctx context.Context, q question, t target, tip *engine.Job) outsideFacts {
	applied := o.applied(q.state)
	facts := outsideFacts{
		applied:     engine.VersionsOf(applied.Remotes),
		last:        engine.LastVersions(q.state, o.revision, applied.Remotes),
		arrivedAPIs: o.apis.Arrived(t.cluster.apis, applied.MissingAPIs),

		takesProvenImages: promotion.FollowsAnApp(q.object),
	}
	times, err := cronspec.Parse(q.object.Spec.Schedule)
	if err != nil || tip == nil || appsource.Of(q.object).Pinned {
		o.staleImages = nil
		o.clusters.Stop()
		facts.Versions = o.remotes.Freeze(applied.Remotes)
		return facts
	}

	facts.upstreams = q.upstreams.apps
	declared := slices.DeleteFunc(tip.Spec.Declared(), facts.isPromoted)
	shown := q.status.Status()
	facts.Found = o.remotes.Follow(applied.Remotes, outside.Settings{
		SourceOf: tip.Spec.SourceOf,
		Schedule: times,
		Timeout:  timeoutOf(q.object),
		Declared: declared,
		Last:     facts.last,
		Epoch:    fmt.Sprint(q.object.Generation, " ", q.object.Annotations[v1alpha1.ResyncAnnotation], " "),
		Commit:   tip.Commit,
		Resume:   schedule.MayResume(q.object, times, shown) && shown.AttemptedCommit == tip.Commit,
	})
	o.clusters.Follow(ctx, declared, q.resolver.reading, &facts.Found)
	if !facts.Pending {
		o.staleImages = facts.staleImages(tip)
	}
	return facts
}

func (f outsideFacts) staleImages(tip *engine.Job) (causes []string) {
	for _, policy := range tip.Spec.ImagePolicies {
		if stale := f.image(policy, tip.Commit).Stale; stale != "" {
			causes = append(causes, stale)
		}
	}
	return causes
}

func (f outsideFacts) isPromoted(r render.Remote) bool {
	return r.Kind == source.Image && f.takesProvenImages
}

func (f outsideFacts) image(policy render.ImagePolicy, commit string) outside.ImageChoice {
	id := policy.Remote().ID()
	return outside.ChooseImage(outside.ImageFacts{
		Policy:     policy,
		Last:       f.last[id],
		Polled:     f.Versions[id],
		Failure:    f.Failures[id],
		IsPromoted: f.takesProvenImages,
		Proven:     promotion.AgreedAt(f.upstreams, commit, id),
	})
}

// resolve gives a revision's job the versions to render it with. An App that is promoted takes those that the Apps before it have.
func (f outsideFacts) resolve(job *engine.Job, r revision.Revision) {
	job.ArrivedAPIs = f.arrivedAPIs
	if r.Lock != "" {
		job.Versions = r.Lock.Versions()
		return
	}
	job.Versions = promotion.VersionsAt(f.upstreams, r.Commit, f.applied)
	for id, version := range f.Versions {
		job.Versions[id] = cmp.Or(job.Versions[id], version)
	}
	job.Failures = map[string]error{}
	maps.Copy(job.Failures, f.Failures)
	for _, policy := range job.Spec.ImagePolicies {
		choice := f.image(policy, r.Commit)
		job.Versions[policy.Remote().ID()] = choice.Version
		job.Failures[policy.Remote().ID()] = choice.Failure
	}
}

// A remoteLog notes the remotes that one sync's render reads, so that they are known even if it fails.
type remoteLog struct{ read []render.Resolved }

func (l *remoteLog) listenTo(job *engine.Job) {
	l.read = nil
	job.Spec.Remotes.OnResolved = func(r render.Resolved) {
		if job.IsRemote(r.Remote) {
			l.read = append(l.read, r)
		}
	}
}

// rendered follows a render, which is nil if it failed. An earlier revision says nothing of what the App needs now.
func (o *outsideTracker) rendered(job syncJob, rendered *engine.Rendered, log remoteLog) {
	if job.decision.Revision.Lock != "" || job.decision.Why == release.Stay || job.decision.Why == release.Rollback {
		return
	}
	if rendered != nil {
		log.read = rendered.Remotes()
	}
	o.remotes.Rendered(log.read, job.Versions, rendered == nil)
}

// warn has status tell of images that cannot be followed, and of a generated certificate that is near its end.
func (o *outsideTracker) warn(s scope, state *inventory.State) {
	s.status.Warnings().SetStaleImages(o.staleImages)
	certificate := o.applied(state).Certificate
	if certificate != nil && time.Now().Before(certificate.RenewAt) {
		s.requeue.At(certificate.RenewAt)
		certificate = nil
	}
	s.status.Warnings().SetExpiring(certificate)
}

func (o *outsideTracker) stop() {
	o.staleImages = nil
	o.remotes.Stop()
	o.clusters.Stop()
	o.apis.Close()
}
