package agent

import (
	"context"
	"time"

	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/render"
	"hawser.dev/hawser/source"
)

// A lastRender remembers which files an App's last sync read, while that sync is to be retried.
// A commit that changes none of them would fail in the same way, so it does not end the backoff.
type lastRender struct{ reads render.ReadSet }

// note takes in the end of a render.
func (l *lastRender) note(rendered *engine.Rendered, err error) {
	switch {
	case err == nil:
		l.reads = rendered.Result().Reads
	case reason.Of(err) != reason.ReadFailed: // Then it is not known what the file held.
		l.reads = render.ReadsOf(err)
	}
}

func (l *lastRender) forget() { l.reads = nil }

// isRepeatedBy reports whether a job's commit has the same files, and may be applied. If so, heads have seen that commit.
func (l *lastRender) isRepeatedBy(ctx context.Context, job syncJob, from appsource.Source, heads *schedule.Heads) bool {
	if len(l.reads) == 0 || !from.IsGit() || !job.isAtTip() {
		return false
	}
	snapshot, err := job.revisions.open(ctx, job.decision.Revision)
	if err != nil {
		return false
	}
	defer snapshot.Close()
	if verify(snapshot, job.signers) != nil || !l.reads.Unchanged(snapshot.FS) {
		return false
	}
	heads.Observe(from, headOf(snapshot), time.Now())
	return true
}

func headOf(snapshot *source.Snapshot) schedule.Head {
	return schedule.Head{Commit: snapshot.Commit, Time: snapshot.Time, Parents: snapshot.Parents()}
}
