package runner

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type gauge struct{ atomic.Int32 }

func (g *gauge) Inc() { g.Add(1) }
func (g *gauge) Dec() { g.Add(-1) }

// A crowd is a group whose reconciles all take the same time.
type crowd struct {
	group   *Group
	waiting gauge
	takes   time.Duration
	calls   atomic.Int32
}

func newCrowd(t *testing.T, takes time.Duration) *crowd {
	c := &crowd{takes: takes}
	c.group = NewGroup(&c.waiting)
	c.group.Start(t.Context())
	t.Cleanup(c.group.Stop)
	return c
}

// join enqueues new runners in turn, and returns the last.
func (c *crowd) join(line string, n int) (last *Runner) {
	for range n {
		last = c.group.New(func(ctx context.Context) time.Time {
			c.calls.Add(1)
			select {
			case <-time.After(c.takes):
			case <-ctx.Done():
			}
			return time.Time{}
		})
		last.EnqueueInTurn(line)
	}
	return last
}

func (c *crowd) want(t *testing.T, when string, calls, waiting int32) {
	t.Helper()
	wantCalls(t, when, &c.calls, calls)
	if got := c.waiting.Load(); got != waiting {
		t.Errorf("%s: %d wait, want %d", when, got, waiting)
	}
}

func TestARunnerThatEndsItsTurnLetsOneMoreBegin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(t, time.Second)
		first := c.join("", 1)
		c.join("", turnsPerLine+1)
		first.EndTurn()
		first.EndTurn()
		c.want(t, "while it still reconciles", turnsPerLine+1, 1)
	})
}

func TestACrowdTakesTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(t, time.Second)
		last := c.join("", 2*turnsPerLine+1)
		last.EnqueueInTurn("")
		c.want(t, "at first", turnsPerLine, turnsPerLine+1)
		time.Sleep(time.Second)
		c.want(t, "when the first are done", 2*turnsPerLine, 1)
		time.Sleep(time.Hour)
		c.want(t, "in the end", 2*turnsPerLine+1, 0)
		if left := len(c.group.turns.lines); left != 0 {
			t.Errorf("%d lines are left", left)
		}
	})
}

func TestWhatDoesNotWaitForAFullLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(t, time.Second)
		last := c.join("hung", turnsPerLine+1)
		c.join("other", 1)
		c.want(t, "with a runner of another line", turnsPerLine+1, 1)
		last.Enqueue()
		c.want(t, "after an Enqueue of the one that waited", turnsPerLine+2, 0)
		time.Sleep(time.Hour)
		c.want(t, "when its turn has come too", turnsPerLine+2, 0)
	})
}

func TestATurnEndsThoughItsReconcileHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCrowd(t, time.Hour)
		c.join("", turnsPerLine+1)
		time.Sleep(maxTurn - time.Second)
		c.want(t, "before the turns end", turnsPerLine, 1)
		time.Sleep(time.Second)
		c.want(t, "after", turnsPerLine+1, 0)
	})
}
