package agent

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"hawser.dev/hawser/agent/internal/status"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
)

const (
	// progressInterval is how often a running sync shows in status. Most syncs end sooner, and cost one write.
	progressInterval = 2 * time.Second
	// slowAfter is how long a sync must have had its worker to be shown. Time in the
	// queue does not count, or a long queue would double the writes of status.
	slowAfter = progressInterval * 3 / 4
)

// A progressReporter writes an App's status while the App's goroutine is busy with a sync.
// It works on a copy of the status. From its start until stop, nobody else uses the publisher or its notifier.
type progressReporter struct {
	publisher *publisher
	object    *v1alpha1.HawserApp
	// isRetry hides the progress, since the failure that status shows says more.
	isRetry bool

	writeNow chan struct{}
	done     chan struct{}
	stopped  sync.WaitGroup

	mu           sync.Mutex
	status       *status.Builder
	updated      bool // status has changed since it was last written
	progress     status.Progress
	workingSince time.Time
}

func startProgressReporter(
	ctx context.Context, p *publisher, object *v1alpha1.HawserApp, b *status.Builder, commit string, isRetry bool,
) *progressReporter {
	reporter := &progressReporter{
		publisher: p,
		object:    object,
		isRetry:   isRetry,
		writeNow:  make(chan struct{}, 1),
		done:      make(chan struct{}),
		status:    b.Clone(),
		progress:  status.Progress{Commit: commit, Stage: engine.Source},
	}
	p.notifier.syncing = commit
	reporter.stopped.Go(func() { reporter.run(ctx) })
	return reporter
}

// stop returns once no write is under way.
func (p *progressReporter) stop() {
	close(p.done)
	p.stopped.Wait()
}

func (p *progressReporter) run(ctx context.Context) {
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	notifier := p.publisher.notifier
	for {
		select {
		case <-p.done:
			return
		case <-notifier.secretChanged:
			notifier.refresh(ctx, p.object) // A new webhook token must work before a long sync has ended.
		case <-p.writeNow:
			p.write(ctx)
		case <-ticker.C:
			p.write(ctx)
		}
	}
}

// write tries again at the next tick if it fails. The write at the end of the reconcile reports errors.
func (p *progressReporter) write(ctx context.Context) {
	next := p.nextStatus()
	if next != nil && p.publisher.write(ctx, *next) != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.updated = true
	}
}

// nextStatus returns nil if there is nothing new to show.
func (p *progressReporter) nextStatus() *v1alpha1.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	slow := !p.workingSince.IsZero() && time.Since(p.workingSince) >= slowAfter
	switch {
	case slow && !p.isRetry:
		p.status.SetProgress(p.progress)
	case !p.updated:
		return nil
	}
	p.updated = false
	return p.status.Status().DeepCopy()
}

// update takes a newer status. News of drift is written at once, and the rest with the next progress.
func (p *progressReporter) update(b *status.Builder) {
	p.mu.Lock()
	defer p.mu.Unlock()
	was, now := p.status.Status(), b.Status()
	p.status = b.Clone()
	p.updated = true
	if equality.Semantic.DeepEqual(was.Drift, now.Drift) && equality.Semantic.DeepEqual(was.LastCorrection, now.LastCorrection) {
		return
	}
	select {
	case p.writeNow <- struct{}{}:
	default:
	}
}

// setStage is called when the sync, which has a worker by then, enters a stage.
func (p *progressReporter) setStage(stage engine.Stage) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress.Stage = stage
	if p.workingSince.IsZero() {
		p.workingSince = time.Now()
	}
}

func (p *progressReporter) setSteps(steps []apply.Step) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.progress.Steps = steps
}

func (p *progressReporter) count(e apply.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e.Type {
	case apply.Planned:
		p.progress.Total++
	case apply.Created, apply.Updated:
		p.progress.Done = min(p.progress.Done+1, p.progress.Total)
	}
}
