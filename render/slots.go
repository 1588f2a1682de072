package render

import (
	"context"
	"time"
)

const (
	// A render keeps its slot while it waits this long for the outside. Each time
	// that it loses the slot the time doubles, so many slowish answers cost few restarts.
	firstPatience = 100 * time.Millisecond
	mostPatience  = time.Second
)

// slots bound the renders that have a process.
type slots struct {
	taken chan struct{}
	// offers carries a slot from a render that waits for the outside to one that
	// waits for a slot. The channel in it is closed when the former's process has ended.
	offers chan chan struct{}
}

func newSlots(n int) *slots {
	return &slots{make(chan struct{}, n), make(chan chan struct{})}
}

// A seat is one render's claim to a slot.
type seat struct {
	slots    *slots
	held     bool
	patience time.Duration
}

func (s *slots) seat() *seat { return &seat{slots: s, patience: firstPatience} }

func (s *seat) take(ctx context.Context) error {
	select {
	case s.slots.taken <- struct{}{}:
		s.held = true
		return nil
	default: // a free slot costs nobody a restart
	}
	select {
	case s.slots.taken <- struct{}{}:
	case vacated := <-s.slots.offers:
		<-vacated
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s.held = true
	return nil
}

func (s *seat) leave() {
	if s.held {
		s.held = false
		<-s.slots.taken
	}
}

// offerDuring runs wait. If that takes long and another render needs the slot, it calls vacate and gives the slot up.
func (s *seat) offerDuring(wait, vacate func()) {
	over, withdrawn := make(chan struct{}), make(chan struct{})
	timer := time.AfterFunc(s.patience, func() {
		defer close(withdrawn)
		select {
		case s.slots.offers <- withdrawn:
			vacate()
			s.held, s.patience = false, min(2*s.patience, mostPatience)
		case <-over:
		}
	})
	wait()
	if close(over); !timer.Stop() {
		<-withdrawn
	}
}
