package limiter

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// crowd starts n goroutines that each take a place and keep it, and returns how many have one.
func crowd(n int, acquire func() (func(), error)) *atomic.Int32 {
	admitted := new(atomic.Int32)
	for range n {
		go func() {
			if _, err := acquire(); err == nil {
				admitted.Add(1)
			}
		}()
	}
	return admitted
}

func lowPriorityWriters(t *testing.T, throttle *StatusThrottle, n int) *atomic.Int32 {
	return crowd(n, func() (func(), error) { return throttle.Yield(t.Context(), time.Now().Add(time.Hour), func() {}) })
}

func wantCount(t *testing.T, when string, count *atomic.Int32, want int32) {
	t.Helper()
	synctest.Wait()
	if count.Load() != want {
		t.Errorf("%s: %d, want %d", when, count.Load(), want)
	}
}

func TestSlowAppsGiveTheirWorkersBackUpToTheHardLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gauge := prometheus.NewGauge(prometheus.GaugeOpts{Name: "unused", Help: "Nobody reads it."})
		l := New(gauge, gauge)
		release, _ := l.Acquire(t.Context())
		working := crowd(2*hardLimit, func() (func(), error) { return l.Acquire(t.Context()) })
		wantCount(t, "others at work at first", working, softLimit-1)
		time.Sleep(slowAfter)
		wantCount(t, "once those count as slow", working, 2*softLimit-1)
		time.Sleep(time.Hour)
		wantCount(t, "in the end", working, hardLimit-1)
		release()
		wantCount(t, "after one has ended", working, hardLimit)
	})
}

func TestLowPriorityWritesWaitForEverySyncAndThenGoAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := NewStatusThrottle()
		endFirst, endSecond := throttle.SyncStarted(), throttle.SyncStarted()
		admitted := lowPriorityWriters(t, throttle, 100)
		wantCount(t, "writes during two syncs", admitted, 0)
		endFirst()
		wantCount(t, "writes during one sync", admitted, 0)
		endSecond()
		wantCount(t, "writes afterwards", admitted, maxLowPriorityWrites)
	})
}

func TestWaitingWritesStepAsideUpToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := NewStatusThrottle()
		ctx, giveUp := context.WithCancel(t.Context())
		var steppedAside atomic.Int32
		yield := func(ctx context.Context) {
			if release, err := throttle.Yield(ctx, time.Now().Add(time.Hour), func() { steppedAside.Add(1) }); err == nil {
				release()
			}
		}
		endSync := throttle.SyncStarted()
		for range maxWaiting + 1 {
			go yield(ctx)
		}
		wantCount(t, "during a sync", &steppedAside, maxWaiting)

		giveUp()
		endSync()
		synctest.Wait()
		yield(t.Context())
		wantCount(t, "once those have left", &steppedAside, maxWaiting+1)
	})
}

func TestASlowSyncStopsHoldingWritesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := NewStatusThrottle()
		defer throttle.SyncStarted()()
		admitted := lowPriorityWriters(t, throttle, 1)
		time.Sleep(MaxYield - time.Millisecond)
		wantCount(t, "writes just before", admitted, 0)
		time.Sleep(time.Millisecond)
		wantCount(t, "writes just after", admitted, 1)
	})
}

func TestALowPriorityWriteGoesAtItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle, began := NewStatusThrottle(), time.Now()
		defer throttle.SyncStarted()()
		release, err := throttle.Yield(t.Context(), began.Add(time.Second), func() {})
		if waited := time.Since(began); err != nil || waited != time.Second {
			t.Fatalf("it waited for %s: %v", waited, err)
		}
		release()
	})
}

func TestACancelledWriteGivesItsPlaceBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := NewStatusThrottle()
		endSync := throttle.SyncStarted()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := throttle.Yield(ctx, time.Now().Add(time.Hour), func() {}); err == nil {
			t.Error("it was let in")
		}
		endSync()
		wantCount(t, "later writes", lowPriorityWriters(t, throttle, 100), maxLowPriorityWrites)
	})
}

func TestAStormOfWritesGoesAFewAtATimeEvenPastThoseThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := NewStatusThrottle()
		begun := crowd(10*maxWrites, func() (func(), error) { return throttle.AcquireWrite(t.Context()) })
		wantCount(t, "writes at first", begun, maxWrites)
		time.Sleep(MaxYield)
		wantCount(t, "writes later", begun, 2*maxWrites)
	})
}
