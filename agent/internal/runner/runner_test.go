package runner

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// start returns a runner in a started group, and the number of its reconciles so far.
func start(t *testing.T, reconcile func(ctx context.Context, call int32) time.Time) (*Runner, *atomic.Int32) {
	group, calls := NewGroup(new(gauge)), new(atomic.Int32)
	group.Start(t.Context())
	t.Cleanup(group.Stop)
	return group.New(func(ctx context.Context) time.Time { return reconcile(ctx, calls.Add(1)) }), calls
}

func wantCalls(t *testing.T, when string, calls *atomic.Int32, want int32) {
	t.Helper()
	synctest.Wait()
	if calls.Load() != want {
		t.Errorf("%s: %d reconciles, want %d", when, calls.Load(), want)
	}
}

func TestEnqueuesDuringAReconcileCauseOneMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, calls := start(t, func(context.Context, int32) time.Time {
			time.Sleep(time.Second)
			return time.Time{}
		})
		wantCalls(t, "before any enqueue", calls, 0)
		r.Enqueue()
		wantCalls(t, "after one", calls, 1)
		for range 10 {
			r.Enqueue()
		}
		wantCalls(t, "while the first runs", calls, 1)
		time.Sleep(time.Hour)
		wantCalls(t, "in the end", calls, 2)
	})
}

func TestOnlyTheLastRequeueCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, calls := start(t, func(_ context.Context, call int32) time.Time {
			return map[int32]time.Time{1: time.Now().Add(time.Minute), 2: time.Now().Add(time.Hour)}[call]
		})
		r.Enqueue()
		synctest.Wait()
		r.Enqueue()
		time.Sleep(59 * time.Minute)
		wantCalls(t, "after the first requeue's time", calls, 2)
		time.Sleep(24 * time.Hour)
		wantCalls(t, "after the second's", calls, 3)
	})
}

func TestRestartCancelsAndEnqueueDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, calls := start(t, func(ctx context.Context, call int32) time.Time {
			if call == 1 {
				<-ctx.Done()
			}
			if restarted := errors.Is(context.Cause(ctx), ErrRestarted); restarted != (call == 1) {
				t.Errorf("reconcile %d ended with %v", call, context.Cause(ctx))
			}
			return time.Time{}
		})
		r.Enqueue()
		synctest.Wait()
		r.Enqueue()
		wantCalls(t, "after Enqueue", calls, 1)
		r.Restart()
		wantCalls(t, "after Restart", calls, 2)
	})
}

func TestAReconcileCanWaitForTheNextEnqueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *Runner
		r, calls := start(t, func(ctx context.Context, call int32) time.Time {
			if call == 1 {
				<-r.UntilEnqueued(ctx).Done()
			}
			if r.Queued() != (call == 1) || ctx.Err() != nil {
				t.Errorf("in reconcile %d: queued %t, %v", call, r.Queued(), ctx.Err())
			}
			return time.Time{}
		})
		r.Enqueue()
		wantCalls(t, "while it waits", calls, 1)
		r.Enqueue()
		wantCalls(t, "afterwards", calls, 2)
	})
}

func TestRunnersWorkOnlyBetweenStartAndStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group, calls := NewGroup(new(gauge)), new(atomic.Int32)
		r := group.New(func(ctx context.Context) time.Time {
			<-ctx.Done()
			time.Sleep(time.Second) // It records what it has done.
			calls.Add(1)
			return time.Time{}
		})
		r.Enqueue()
		ctx, cancel := context.WithCancel(t.Context())
		group.Start(ctx)
		r.Enqueue()
		synctest.Wait()

		cancel()
		group.Stop()
		if calls.Load() != 1 || group.Started() {
			t.Errorf("Stop returned after %d reconciles had ended", calls.Load())
		}
		r.Enqueue()
		time.Sleep(time.Hour)
		wantCalls(t, "after Stop", calls, 1)
	})
}
