package backlog

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"hawser.dev/hawser/agent/internal/schedule"
)

// A repository has Apps that rest after each reconcile, as the agent's do.
type repository struct {
	members []*Member

	mu         sync.Mutex
	commit     int
	touched    int // the App that the commit changes
	reconciles int
	recorded   []int
	passed     [][]string
}

func newRepository(b *Backlog, apps int) *repository {
	r := &repository{recorded: make([]int, apps), passed: make([][]string, apps), touched: -1}
	for i := range apps {
		r.members = append(r.members, b.Join(func() { go r.reconcile(i) }))
		r.rest(i)
	}
	return r
}

func (r *repository) rest(i int) {
	r.members[i].Rest(Rest{MayBeLate: true, Untouched: func() *schedule.Head {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.touched == i {
			return nil
		}
		return &schedule.Head{Commit: fmt.Sprint(r.commit)}
	}})
}

func (r *repository) reconcile(i int) {
	passed := r.members[i].Wake()
	r.mu.Lock()
	r.reconciles++
	r.recorded[i] = r.commit
	r.passed[i] = nil
	for _, head := range passed {
		r.passed[i] = append(r.passed[i], head.Commit)
	}
	r.mu.Unlock()
	r.rest(i)
}

func (r *repository) push(touched int) {
	r.mu.Lock()
	r.commit++
	r.touched = touched
	r.mu.Unlock()
	for _, m := range r.members {
		m.Polled()
	}
	synctest.Wait()
}

// progress takes the mutex, since the backlog's timer starts reconciles at any time.
func (r *repository) progress() (recorded []int, reconciles int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.recorded), r.reconciles
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if d := cmp.Diff(want, got); d != "" {
		t.Errorf("%s (-want +got):\n%s", what, d)
	}
}

func TestABusyRepositoryCostsTheRateAndAllItsAppsCatchUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const apps, commits, rate = 1000, 12, 10
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		b := New(rate)
		go b.Run(ctx, func() int { return 1 })
		r := newRepository(b, apps)
		time.Sleep(time.Millisecond)

		for i := range commits {
			r.push(apps - 1 - i)
			recorded, _ := r.progress()
			equal(t, "the commit of the App that it touches", i+1, recorded[apps-1-i])
			time.Sleep(5 * time.Second)
			synctest.Wait()
		}
		_, reconciles := r.progress()
		equal(t, "reconciles", commits+commits*5*rate, reconciles)

		time.Sleep(apps / rate * time.Second)
		synctest.Wait()
		recorded, _ := r.progress()
		for i, commit := range recorded {
			equal(t, fmt.Sprint("the commit of App ", i), commits, commit)
		}
		equal(t, "Apps that are late", 0, b.Len())
	})
}

func TestALateAppIsHurriedAndLearnsWhatItHasPassedOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRepository(New(1), 2)
		r.push(-1)
		r.push(-1)
		r.members[1].Hurry()
		synctest.Wait()
		equal(t, "recorded commits", []int{0, 2}, r.recorded)
		equal(t, "passed commits", []string{"1", "2"}, r.passed[1])

		for range maxPassed {
			r.push(-1)
		}
		r.push(0)
		equal(t, "the oldest commit that is remembered", "3", r.passed[0][0])
	})
}

func TestInASmallerRepositoryTheTouchedAppHasAHeadStartAndNoneIsLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, enqueued := New(1), make(chan string, 2)
		untouched := b.Join(func() { enqueued <- "untouched" })
		untouched.Rest(Rest{Untouched: func() *schedule.Head { return &schedule.Head{} }})
		touched := b.Join(func() { enqueued <- "touched" })
		touched.Rest(Rest{Untouched: func() *schedule.Head { return nil }})
		began := time.Now()

		untouched.Polled()
		touched.Polled()

		equal(t, "the first App", "touched", <-enqueued)
		equal(t, "its wait", 0, time.Since(began))
		equal(t, "the second App", "untouched", <-enqueued)
		equal(t, "its wait", headStart, time.Since(began))
		equal(t, "Apps that are late", 0, b.Len())
		equal(t, "passed commits", 0, len(untouched.Wake()))
	})
}

func TestAnAnswerFromBeforeAReconcileIsNotBelieved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		enqueued := 0
		m := New(1).Join(func() { enqueued++ })
		m.Rest(Rest{Untouched: func() *schedule.Head {
			m.Wake()
			m.Rest(Rest{})
			return &schedule.Head{}
		}})
		m.Polled()
		synctest.Wait()
		equal(t, "reconciles asked for", 1, enqueued)
		equal(t, "passed commits", 0, len(m.Wake()))
	})
}

func TestOnlyLargeRepositoriesAreLate(t *testing.T) {
	equal(t, "200, 450 and 451 Apps, and with no rate", []bool{false, false, true, false},
		[]bool{New(15).IsFor(200), New(15).IsFor(450), New(15).IsFor(451), New(0).IsFor(10000)})
}

func TestAnEmptyBacklogDoesNotWakeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		turns := 0
		New(15).Run(ctx, func() int {
			turns++
			return 1
		})
		equal(t, "turns in a minute", 0, turns)
	})
}

func TestAnAppThatIsPolledTwiceMeanwhileIsExaminedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, proceed := New(1), make(chan struct{})
		slow, other := b.Join(func() {}), b.Join(func() {})
		slow.Rest(Rest{Untouched: func() *schedule.Head {
			<-proceed
			return nil
		}})
		other.Rest(Rest{MayBeLate: true, Untouched: func() *schedule.Head { return &schedule.Head{} }})
		slow.Polled()
		synctest.Wait()

		other.Polled()
		other.Polled()
		close(proceed)
		synctest.Wait()

		equal(t, "commits that it has passed over", 1, len(other.Wake()))
	})
}
