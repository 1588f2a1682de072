package agent

import (
	"context"
	"math/bits"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
)

// alongside runs work, and meanwhile shows its progress and looks after the App's objects.
func (l *loop) alongside(ctx context.Context, t target, commit string, p *progress, work func()) {
	done := make(chan struct{})
	var side sync.WaitGroup
	select {
	case <-l.poke:
	default:
	}
	p.baton.Lock()
	l.contacts.syncing = commit
	s := sideline{l, t, p, commit, l.report.clone(), l.last.failures > 0}
	side.Go(func() { s.run(ctx, done) })
	work()
	close(done)
	p.lend(true)
	side.Wait()
}

// A sideline is what goes on during a sync.
type sideline struct {
	*loop
	target   target
	progress *progress
	commit   string
	shown    *report
	retry    bool // A retry shows no progress: its failure says more.
}

func (s *sideline) run(ctx context.Context, done <-chan struct{}) {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for ticks, stirred := 0, false; ; {
		tick := false
		select {
		case <-done:
			return
		case <-s.poke:
			s.contacts.refresh(ctx, s.object)
			stirred = true
		case <-ticker.C:
			// Thousands of Apps can be in the queue, so those to whom nothing happens look ever more rarely.
			if ticks++; !stirred && !s.progress.slow() && bits.OnesCount(uint(ticks)) > 1 {
				continue
			}
			tick, stirred = true, false
		}
		if drifted := s.tendMeanwhile(ctx); tick || drifted {
			s.show(ctx)
		}
	}
}

// tendMeanwhile reports whether there is news of drift.
func (s *sideline) tendMeanwhile(ctx context.Context) bool {
	if !s.progress.baton.TryLock() {
		return false
	}
	defer s.progress.baton.Unlock()
	was := s.shown.status
	s.tend(ctx, s.target)
	s.sendEvents(ctx)
	s.shown = s.report.clone()
	return !equality.Semantic.DeepEqual(was.Drift, s.shown.status.Drift) || !equality.Semantic.DeepEqual(was.LastCorrection, s.shown.status.LastCorrection)
}

func (s *sideline) show(ctx context.Context) {
	if s.progress.slow() && !s.retry {
		s.shown.progressing(s.commit, s.progress.current())
	}
	if len(s.shown.status.Conditions) > 0 {
		_ = s.writeStatus(ctx, s.shown.status)
	}
}
