package agent

import (
	"context"
	"sync"
	"time"
)

const (
	// rightOfWay is how long a sync keeps those waiting that only record a commit.
	rightOfWay = 3 * time.Second
	// recorders is how many of them write at once, and so the most that a sync finds in its way.
	recorders = 8
	// writers is how many writes of Apps are under way at most. When Git fails, or an agent finds
	// thousands of new Apps, all write at once, and could crowd out the renewal of the Lease.
	writers = 32
)

// A precedence lets Apps with changes go before those that only have a new commit to record.
// In a monorepo the latter are nearly all, and their writes of status would fill the API server.
type precedence struct {
	lanes, writes chan struct{}

	mu     sync.Mutex
	urgent int
	clear  chan struct{} // closed when nothing is urgent any more
}

func newPrecedence() *precedence {
	return &precedence{lanes: make(chan struct{}, recorders), writes: make(chan struct{}, writers)}
}

// write waits until an App may be written. One write that hangs holds up no others for long.
func (p *precedence) write(ctx context.Context) (done func(), err error) {
	select {
	case p.writes <- struct{}{}:
		return within(rightOfWay, func() { <-p.writes }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// claim gives a sync the right of way, until it ends or has had its time.
func (p *precedence) claim() (done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.urgent++; p.urgent == 1 {
		p.clear = make(chan struct{})
	}
	return within(rightOfWay, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.urgent--; p.urgent == 0 {
			close(p.clear)
		}
	})
}

// within returns a function that calls end, which happens by itself after a time. Either way it happens once.
func within(limit time.Duration, end func()) func() {
	end = sync.OnceFunc(end)
	timer := time.AfterFunc(limit, end)
	return func() { timer.Stop(); end() }
}

// yield waits for a lane, and until no sync has the right of way or the deadline has come.
// It returns nil if ctx ends or something pokes first.
func (p *precedence) yield(ctx context.Context, deadline time.Time, poke <-chan struct{}) (done func()) {
	select {
	case p.lanes <- struct{}{}:
	case <-poke:
		return nil
	case <-ctx.Done():
		return nil
	}
	select {
	case <-p.cleared():
	case <-time.After(time.Until(deadline)):
	case <-poke:
		<-p.lanes
		return nil
	}
	return within(rightOfWay, func() { <-p.lanes })
}

func (p *precedence) cleared() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clear == nil {
		p.clear = make(chan struct{})
		close(p.clear)
	}
	return p.clear
}
