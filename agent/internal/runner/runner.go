// Package runner is the agent's work queue.
//
// Each App has a [Runner], which calls its reconcile function whenever the App
// is enqueued, one call at a time. Unlike a queue with a pool of workers, it
// starts a goroutine for each App that has something to do, so an App that waits
// holds up no other. An idle App has no goroutine. Only what gives thousands
// of Apps work at once, such as a commit, has them take turns.
package runner

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrRestarted is the cause with which Restart cancels a reconcile.
var ErrRestarted = errors.New("the App has changed")

// A Group lets its runners work between Start and Stop, that is, while this replica is the leader.
type Group struct {
	turns   turns
	waiting Gauge

	mu         sync.Mutex
	ctx        context.Context // It bounds the reconciles, which outlive any call.
	goroutines sync.WaitGroup
}

// A Gauge counts, as Prometheus's does.
type Gauge interface {
	Inc()
	Dec()
}

// NewGroup returns a group that counts in a gauge the runners which wait for their turn.
func NewGroup(waiting Gauge) *Group { return &Group{waiting: waiting} }

// Start lets runners reconcile until ctx ends. Those that were enqueued before must be enqueued again.
func (g *Group) Start(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ctx = ctx
}

// Stop waits for the reconciles that are under way, and lets no goroutine start. End Start's context first.
func (g *Group) Stop() {
	g.mu.Lock()
	g.ctx = nil
	g.mu.Unlock()
	g.goroutines.Wait()
}

// Started reports whether runners may reconcile.
func (g *Group) Started() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.ctx != nil
}

// spawn calls run in a new goroutine. It reports false, and does nothing, unless the group is started.
func (g *Group) spawn(run func(context.Context)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	ctx := g.ctx
	if ctx == nil {
		return false
	}
	g.goroutines.Go(func() { run(ctx) })
	return true
}

// A Reconcile function returns when it wants to be called again, or the zero time.
type Reconcile func(context.Context) (requeue time.Time)

// A Runner reconciles one App. Its methods never block.
type Runner struct {
	group     *Group
	reconcile Reconcile

	mu        sync.Mutex
	running   bool   // it has a goroutine
	queued    bool   // Enqueue has been called since the last reconcile began
	inLine    bool   // it waits for its turn
	endTurn   func() // nil unless its goroutine has a turn
	timer     *time.Timer
	cancel    context.CancelCauseFunc // of the reconcile under way
	onEnqueue context.CancelFunc      // of the context from UntilEnqueued
}

// New returns a runner that is not enqueued yet.
func (g *Group) New(reconcile Reconcile) *Runner {
	return &Runner{group: g, reconcile: reconcile}
}

// Enqueue makes sure that a reconcile begins after this call. Many calls may be served by one.
func (r *Runner) Enqueue() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.enqueue()
}

// EnqueueInTurn is Enqueue that waits while many of the same line are reconciled. An Enqueue meanwhile ends the wait.
func (r *Runner) EnqueueInTurn(line string) {
	if r.needsTurn() {
		r.group.turns.join(line, r.takeTurn)
	}
}

// needsTurn reports whether the runner has to join a line. One that has a goroutine already is just enqueued.
func (r *Runner) needsTurn() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running {
		r.enqueue()
		return false
	}
	if r.inLine {
		return false
	}
	r.inLine = true
	r.group.waiting.Inc()
	return true
}

func (r *Runner) takeTurn(end func()) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.inLine {
		return false
	}
	r.enqueue()
	if r.running {
		r.endTurn = end
	}
	return r.running
}

// EndTurn lets the next in line begin, though the reconcile under way goes on.
func (r *Runner) EndTurn() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.passTurn()
}

func (r *Runner) passTurn() {
	if r.endTurn != nil {
		go r.endTurn() // It starts the next runner, which may be this one.
		r.endTurn = nil
	}
}

// Restart is Enqueue that also cancels the reconcile under way.
func (r *Runner) Restart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancel != nil {
		r.cancel(ErrRestarted)
	}
	r.enqueue()
}

func (r *Runner) enqueue() {
	r.queued = true
	if r.inLine {
		r.inLine = false
		r.group.waiting.Dec()
	}
	if r.onEnqueue != nil {
		r.onEnqueue()
	}
	if !r.running {
		r.running = r.group.spawn(r.run)
	}
}

// Queued reports whether another reconcile is going to follow the one under way.
func (r *Runner) Queued() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.queued
}

// UntilEnqueued returns a context that ends at the next Enqueue, so that a reconcile can wait for news.
// It also ends the context that the last call returned.
func (r *Runner) UntilEnqueued(ctx context.Context) context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.onEnqueue != nil {
		r.onEnqueue()
	}
	ctx, r.onEnqueue = context.WithCancel(ctx)
	return ctx
}

func (r *Runner) run(groupCtx context.Context) {
	for {
		ctx, ok := r.begin(groupCtx)
		if !ok {
			return
		}
		r.end(r.reconcile(ctx))
	}
}

// begin returns the context of the next reconcile, or false if the goroutine is to end.
func (r *Runner) begin(groupCtx context.Context) (context.Context, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.queued || groupCtx.Err() != nil {
		r.running = false
		r.passTurn()
		return nil, false
	}
	r.queued = false
	ctx, cancel := context.WithCancelCause(groupCtx)
	r.cancel = cancel
	return ctx, true
}

func (r *Runner) end(requeue time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cancel(nil)
	r.cancel = nil
	r.onEnqueue = nil
	if r.timer != nil {
		r.timer.Stop()
	}
	if !requeue.IsZero() {
		r.timer = time.AfterFunc(time.Until(requeue), r.Enqueue)
	}
}
