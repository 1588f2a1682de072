package limiter

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// MaxYield is the longest that a sync makes low-priority writes wait, and the longest that a write keeps its place.
	MaxYield = 3 * time.Second
	// maxLowPriorityWrites is how many of them are under way at once, and so the most that a sync finds in its way.
	maxLowPriorityWrites = 8
	// maxWaiting is how many of them may wait without holding up the Apps behind them. Each keeps a goroutine.
	maxWaiting = 512
	// maxWrites bounds all writes to Apps. When Git fails, or an agent finds thousands of
	// new Apps, they all write at once, which could crowd out the renewal of the Lease.
	maxWrites = 32
)

// A StatusThrottle keeps writes to Apps from filling the API server.
//
// In a monorepo most Apps are unaffected by a commit, and only have to record it in their
// status. Those writes have low priority: they wait, so that Apps with real changes go first.
type StatusThrottle struct {
	writes, lowPriority, waiting *semaphore.Weighted

	mu    sync.Mutex
	syncs int           // under way
	idle  chan struct{} // closed while there are none
}

// NewStatusThrottle returns a throttle with nothing under way.
func NewStatusThrottle() *StatusThrottle {
	t := &StatusThrottle{
		writes:      semaphore.NewWeighted(maxWrites),
		lowPriority: semaphore.NewWeighted(maxLowPriorityWrites),
		waiting:     semaphore.NewWeighted(maxWaiting),
		idle:        make(chan struct{}),
	}
	close(t.idle)
	return t
}

// AcquireWrite waits until an App may be written.
func (t *StatusThrottle) AcquireWrite(ctx context.Context) (release func(), err error) {
	return acquireFor(ctx, t.writes, MaxYield)
}

// SyncStarted makes low-priority writes wait, until the function that it returns is called or MaxYield has passed.
func (t *StatusThrottle) SyncStarted() (ended func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.syncs++
	if t.syncs == 1 {
		t.idle = make(chan struct{})
	}
	return onceWithin(MaxYield, t.syncEnded)
}

func (t *StatusThrottle) syncEnded() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.syncs--
	if t.syncs == 0 {
		close(t.idle)
	}
}

// Yield waits for the turn of a low-priority write: for a place, and then until no sync is under way or the deadline has come.
// It first calls stepAside, which lets another App be reconciled meanwhile, unless too many writes wait already.
func (t *StatusThrottle) Yield(ctx context.Context, deadline time.Time, stepAside func()) (release func(), err error) {
	if t.waiting.TryAcquire(1) {
		defer t.waiting.Release(1)
		stepAside()
	}
	if t.lowPriority.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	release = func() { t.lowPriority.Release(1) }

	t.mu.Lock()
	idle := t.idle
	t.mu.Unlock()
	select {
	case <-idle:
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
		release()
		return nil, context.Cause(ctx)
	}
	return onceWithin(MaxYield, release), nil
}
