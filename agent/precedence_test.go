package agent

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/metrics"
)

// record starts n writers that keep their lanes, and returns how many have been let in.
func record(t *testing.T, p *precedence, n int) *atomic.Int32 {
	t.Helper()
	admitted := new(atomic.Int32)
	for range n {
		go func() {
			if p.yield(t.Context(), time.Now().Add(time.Hour), nil) != nil {
				admitted.Add(1)
			}
		}()
	}
	return admitted
}

func wantCount(t *testing.T, when string, count *atomic.Int32, want int32) {
	t.Helper()
	if synctest.Wait(); count.Load() != want {
		t.Errorf("%s: %d, want %d", when, count.Load(), want)
	}
}

func TestRecordsWaitForEverySyncAndThenGoAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPrecedence()
		first, second := p.claim(), p.claim()
		admitted := record(t, p, 100)
		wantCount(t, "records during two syncs", admitted, 0)
		first()
		wantCount(t, "records during one sync", admitted, 0)
		second()
		wantCount(t, "records afterwards", admitted, recorders)
	})
}

func TestASlowSyncLosesItsRightOfWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPrecedence()
		defer p.claim()()
		admitted := record(t, p, 1)
		time.Sleep(rightOfWay - time.Millisecond)
		wantCount(t, "records just before", admitted, 0)
		time.Sleep(time.Millisecond)
		wantCount(t, "records just after", admitted, 1)
	})
}

func TestARecordGoesAtItsDeadlineOrGivesWayToOtherWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began, poke := newPrecedence(), time.Now(), make(chan struct{}, 1)
		defer p.claim()()
		if poke <- struct{}{}; p.yield(t.Context(), began.Add(time.Hour), poke) != nil || len(p.lanes) > 0 {
			t.Error("a poked App went on waiting, or kept its lane")
		}
		p.yield(t.Context(), began.Add(time.Second), poke)()
		if waited := time.Since(began); waited != time.Second {
			t.Errorf("it waited for %s", waited)
		}
	})
}

func TestAStormOfWritesGoesAFewAtATimeEvenPastThoseThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, begun := newPrecedence(), new(atomic.Int32)
		for range 10 * writers {
			go func() {
				if _, err := p.write(t.Context()); err == nil {
					begun.Add(1)
				}
			}()
		}
		wantCount(t, "writes at first", begun, writers)
		time.Sleep(rightOfWay)
		wantCount(t, "writes later", begun, 2*writers)
	})
}

func TestOnlyANewCommitWithNothingElseWaits(t *testing.T) {
	at := func(commit string, change func(*report)) v1alpha1.Status {
		r := &report{status: v1alpha1.Status{Commit: commit, ShortCommit: commit, AttemptedCommit: commit, Digest: "d"}}
		r.set(v1alpha1.ConditionSynced, true, reasonSynced, "1 object at "+commit)
		change(r)
		r.status.Conditions[0].LastTransitionTime.Reset()
		return r.status
	}
	same := func(*report) {}
	for name, c := range map[string]struct {
		now   v1alpha1.Status
		waits bool
	}{
		"a commit":  {at("b", same), true},
		"a change":  {at("b", func(r *report) { r.status.Digest = "e" }), false},
		"a failure": {at("b", func(r *report) { r.set(v1alpha1.ConditionSynced, false, "ApplyFailed", "") }), false},
		"a resync":  {at("b", func(r *report) { r.status.LastHandledResync = "1" }), false},
		"a message": {at("a", func(r *report) { r.status.Conditions[0].Message = "other" }), false},
	} {
		if got := onlyCommitDiffers(at("a", same), c.now); got != c.waits {
			t.Errorf("%s waits: %t", name, got)
		}
	}
}

func TestSlowAppsGiveTheirWorkersBackUpToALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, working := newCrew(metrics.New(metrics.Sources{})), new(atomic.Int32)
		free, _ := c.hire(t.Context())
		for range 2 * mostAtWork {
			go func() {
				if _, err := c.hire(t.Context()); err == nil {
					working.Add(1)
				}
			}()
		}
		wantCount(t, "others at work at first", working, workers-1)
		time.Sleep(overtime)
		wantCount(t, "after some overtime", working, 2*workers-1)
		time.Sleep(time.Hour)
		wantCount(t, "in the end", working, mostAtWork-1)
		free()
		wantCount(t, "after one has ended", working, mostAtWork)
	})
}
