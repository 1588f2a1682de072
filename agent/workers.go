package agent

import (
	"context"
	"time"

	"hawser.dev/hawser/metrics"
)

const (
	// workers is how many Apps render and apply at once on one cluster, while they are quick.
	workers = 16
	// After overtime an App goes on without its worker, so that slow ones cannot take them all.
	overtime = 5 * time.Second
	// mostAtWork bounds the Apps at work, those in overtime included.
	mostAtWork = 64
)

// A crew limits how many Apps work at once.
type crew struct {
	quick, all chan struct{}
	metrics    *metrics.Set
}

func newCrew(m *metrics.Set) *crew {
	return &crew{quick: make(chan struct{}, workers), all: make(chan struct{}, mostAtWork), metrics: m}
}

// hire waits for a worker, and returns the function that frees it.
func (c *crew) hire(ctx context.Context) (free func(), err error) {
	c.metrics.Queued.Inc()
	defer c.metrics.Queued.Dec()
	select {
	case c.all <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	select {
	case c.quick <- struct{}{}:
	case <-ctx.Done():
		<-c.all
		return nil, context.Cause(ctx)
	}
	c.metrics.Running.Inc()
	pass := within(overtime, func() { <-c.quick })
	return func() { c.metrics.Running.Dec(); pass(); <-c.all }, nil
}
