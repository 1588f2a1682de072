package agent

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/metrics"
)

// progressInterval is how often a running sync shows in status. Most syncs end sooner, and cost one write.
const progressInterval = 2 * time.Second

var errTimeout = errors.New("the App's timeout has passed")

// progress follows one sync through its stages, and holds its worker.
type progress struct {
	metrics *metrics.Set
	cluster *cluster
	timeout time.Duration
	clock   *time.Timer
	free    func()
	// baton is held by whoever uses the loop's state. The sync lends it out while it waits for a worker or a render.
	baton sync.Mutex
	lent  bool

	mu             sync.Mutex
	stage          v1alpha1.Stage
	hired, entered time.Time
	warnings       []string
}

func newProgress(m *metrics.Set, c *cluster, timeout time.Duration) *progress {
	return &progress{metrics: m, cluster: c, timeout: timeout, stage: v1alpha1.Stage{Name: string(engine.Source), Result: stageRunning}}
}

func (p *progress) begin(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	p.clock = time.AfterFunc(p.timeout, func() { cancel(errTimeout) })
	return ctx, func() {
		p.clock.Stop()
		cancel(nil)
		if p.free != nil {
			p.free()
		}
		if p.current().Name == string(engine.Apply) {
			p.metrics.ObserveStage(string(engine.Apply), time.Since(p.entered))
		}
	}
}

func (p *progress) lend(lent bool) {
	if lent && !p.lent {
		p.baton.Unlock()
	} else if !lent && p.lent {
		p.baton.Lock()
	}
	p.lent = lent
}

// enter takes a worker before the first real work. The wait for it does not count against the timeout.
func (p *progress) enter(ctx context.Context, stage engine.Stage) (err error) {
	p.lend(stage == engine.Render)
	if p.free == nil {
		p.clock.Stop()
		if p.free, err = p.cluster.workers.hire(ctx); err != nil {
			return err
		}
		p.clock.Reset(p.timeout)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hired = cmp.Or(p.hired, time.Now())
	if p.stage.Name != string(stage) {
		p.stage.Name, p.entered = string(stage), time.Now()
	}
	return nil
}

func (p *progress) onEvent(e apply.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e.Type {
	case apply.Planned:
		p.stage.Total++
	case apply.Created, apply.Updated:
		p.stage.Done = min(p.stage.Done+1, p.stage.Total)
	case apply.Warning:
		p.warnings = append(p.warnings, describeEvent(e))
	}
}

func describeEvent(e apply.Event) string {
	if e.Ref == (apply.Ref{}) {
		return e.Message
	}
	return e.Ref.String() + ": " + e.Message
}

func (p *progress) current() v1alpha1.Stage {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stage
}

// slow is true of a sync that has been at work for most of an interval. Time in the queue does not count, or a long queue would double the writes of status.
func (p *progress) slow() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.hired.IsZero() && time.Since(p.hired) >= progressInterval*3/4
}
