package agent

import (
	"context"
	"time"

	"hawser.dev/hawser/agent/internal/backlog"
	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/agent/internal/release"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/cronspec"
	"hawser.dev/hawser/internal/engine"
)

// examineTimeout bounds the opening of a commit that a poll has just put in the cache.
const examineTimeout = time.Second

// A rester keeps an App of a large repository out of the way at the commits that do not touch it. See package backlog.
type rester struct{ scope }

// passedCommits says that an App whose status is at one commit has passed over all up to another.
type passedCommits struct{ from, to string }

// latest returns the last commit that is known to give the objects of a status's commit.
func (p passedCommits) latest(shown string) string {
	if shown == p.from {
		return p.to
	}
	return shown
}

// wake takes in the commits that the App has passed over, as its syncs would have.
func (r rester) wake(heads *schedule.Heads, passed *passedCommits) {
	commits, shown := r.app.backlog.Wake(), r.status.Status()
	if shown.ObservedGeneration != r.object.Generation { // With a new spec, they may be of another branch.
		*passed = passedCommits{}
		return
	}
	for _, head := range commits {
		heads.Observe(appsource.Of(r.object), *head, time.Now())
		*passed = passedCommits{from: shown.Commit, to: head.Commit}
	}
}

// showPace says in status whether the App may be late. That alone is not worth a write, so it goes with a new commit.
func (r rester) showPace() {
	if shown := r.status.Status(); shown.Commit != r.object.Status.Commit {
		r.status.Release().SetRecordsLate(r.svc.backlog.IsFor(r.svc.apps.countSharing(r.app)))
	}
}

// restIfIdle ends a reconcile. It is for an App that has synced its job, and whose objects depend on nothing but its files.
func (r rester) restIfIdle(job syncJob) {
	state, shown := r.inventory.Peek(), r.status.Status()
	isIdle := state != nil && state.Settled && state.Hold == nil && status.IsSynced(shown) && shown.Commit == job.Commit
	followsFiles := job.decision.Why == release.Newest && job.isAtTip() && len(job.Versions) == 0 && job.doubt == ""
	if !isIdle || !followsFiles {
		return
	}
	sharing := r.svc.apps.countSharing(r.app)
	mayBeLate := shown.RecordsLate && r.svc.backlog.IsFor(sharing)
	isCrowded := mayBeLate || sharing > backlog.Crowd
	if !isCrowded || !pollsGitAtStart(r.object) {
		return
	}
	svc, a, record, signers := r.svc, r.app, state.RenderRecord, job.signers
	r.app.backlog.Rest(backlog.Rest{
		Repository: appsource.Of(r.object).ShardKey(),
		Untouched: func() *schedule.Head {
			if isAwaited(svc, a.current()) {
				return nil
			}
			return untouchedHead(svc.leaderCtx, a, record, signers)
		},
		MayBeLate: mayBeLate,
	})
}

// pollsGitAtStart is false with a cron schedule. After a restart, such an App would not find the commits again that it has passed over.
func pollsGitAtStart(app *v1alpha1.HawserApp) bool {
	times, err := cronspec.Parse(app.Spec.Schedule)
	return err == nil && times.Eager() && appsource.Of(app).IsGit()
}

// isAwaited reports whether a person, or another App on any replica, may be waiting for an App's status to show a commit.
func isAwaited(svc *services, app *v1alpha1.HawserApp) bool {
	if app == nil || app.Spec.Promotion != nil || svc.apps.hasDependents(gate.NameOf(app)) || svc.apps.isParent(gate.NameOf(app)) {
		return true
	}
	if until, err := time.Parse(time.RFC3339, app.Annotations[v1alpha1.AwaitedAnnotation]); err == nil && time.Now().Before(until) {
		return true
	}
	// A parent proves a commit only for its whole tree.
	for above := range svc.lookup().SelfAndOwners(app) {
		if len(svc.promotions.Soaks(above)) > 0 {
			return true
		}
	}
	return false
}

// untouchedHead returns the commit that the App's last poll has found, if it passes verification and has the files of the render record.
func untouchedHead(ctx context.Context, a *app, record []byte, signers engine.Data) *schedule.Head {
	subscription := a.subscription.Load()
	if subscription == nil {
		return nil
	}
	polled := subscription.Result()
	if polled.Err != nil || polled.Pending {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, examineTimeout)
	defer cancel()
	snapshot, err := subscription.Snapshot(ctx, polled.Revision)
	if err != nil {
		return nil
	}
	defer snapshot.Close()
	if verify(snapshot, signers) != nil || !engine.DecodeRecord(record).Reads.Unchanged(snapshot.FS) {
		return nil
	}
	return new(headOf(snapshot))
}
