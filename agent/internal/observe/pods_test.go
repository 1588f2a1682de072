package observe

import (
	"fmt"
	"testing"
	"time"

	"hawser.dev/hawser/agent/internal/live"
)

func watchesOf(count int) (p *podWatches, stopped *int) {
	p = &podWatches{running: map[podSelector]*podWatch{}}
	stopped = new(int)
	for i := range count {
		p.running[podSelector{labels: fmt.Sprint(i)}] = &podWatch{Pods: &live.Pods{Stop: func() { *stopped++ }}}
	}
	return p, stopped
}

func TestAWatchOfPodsOutlivesItsNeedForAWhile(t *testing.T) {
	p, stopped := watchesOf(1)
	began := time.Now()
	for _, step := range []struct {
		after   time.Duration
		needed  bool
		stopped int
	}{
		{0, false, 0},
		{podWatchLinger - time.Second, true, 0},
		{podWatchLinger, false, 0},
		{2*podWatchLinger - time.Second, false, 0},
		{2 * podWatchLinger, false, 1},
	} {
		p.expireAllBut(map[podSelector]bool{{labels: "0"}: step.needed}, began.Add(step.after))
		if *stopped != step.stopped || len(p.running) != 1-step.stopped {
			t.Errorf("after %s, %d watches have stopped and %d are kept", step.after, *stopped, len(p.running))
		}
	}
}

func TestOnlySoManyWatchesOfPodsLinger(t *testing.T) {
	p, stopped := watchesOf(maxPodWatches + 5)
	needed := podSelector{labels: "0"}
	p.expireAllBut(map[podSelector]bool{needed: true}, time.Now())
	if *stopped != 5 || p.running[needed] == nil {
		t.Errorf("%d watches have stopped, and the needed one is %v", *stopped, p.running[needed])
	}
}
