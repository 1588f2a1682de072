package observe

import (
	"time"

	"hawser.dev/hawser/agent/internal/live"
	"hawser.dev/hawser/agent/internal/schedule"
	"hawser.dev/hawser/agent/internal/status"
)

const (
	// podWatchLinger is how long a watch outlives its need, so that a workload which flaps does not cost a list each time.
	podWatchLinger = 10 * time.Second
	// maxPodWatches ends the lingering early, as when thousands of workloads roll out one after the other.
	maxPodWatches = 2 * status.MaxUnhealthy
)

// podWatches watch the Pods of unhealthy workloads, since only a Pod says that its image is missing or that it crashes.
type podWatches struct {
	changed func()
	running map[podSelector]*podWatch
}

type podSelector struct{ namespace, labels string }

type podWatch struct {
	*live.Pods
	// expires is zero for as long as the watch is needed.
	expires time.Time
}

// explain adds what their Pods say to the verdicts of workloads, and lets the watches of all
// other Pods expire. It reports whether every watch has answered.
func (p *podWatches) explain(in Input, unhealthy []unhealthyObject) (answered bool) {
	answered = true
	needed := map[podSelector]bool{}
	for i, u := range unhealthy {
		if u.Pods == "" {
			continue
		}
		selector := podSelector{namespace: u.ref.Namespace, labels: u.Pods}
		needed[selector] = true
		problem, known := p.watch(in, selector).Problem()
		unhealthy[i].Verdict = u.With(problem)
		answered = answered && known
	}
	p.expireAllBut(needed, time.Now())
	return answered
}

func (p *podWatches) watch(in Input, selector podSelector) *podWatch {
	if p.running == nil {
		p.running = map[podSelector]*podWatch{}
	}
	if p.running[selector] == nil {
		p.running[selector] = &podWatch{Pods: in.Watcher.Pods(in.Client, selector.namespace, selector.labels, p.changed)}
	}
	return p.running[selector]
}

func (p *podWatches) expireAllBut(needed map[podSelector]bool, now time.Time) {
	for selector, watch := range p.running {
		switch {
		case needed[selector]:
			watch.expires = time.Time{}
		case len(p.running) > maxPodWatches, !watch.expires.IsZero() && !now.Before(watch.expires):
			watch.Stop()
			delete(p.running, selector)
		case watch.expires.IsZero():
			watch.expires = now.Add(podWatchLinger)
		}
	}
}

// lookAgain asks for a reconcile when a watch expires.
func (p *podWatches) lookAgain(requeue *schedule.Requeue) {
	for _, watch := range p.running {
		requeue.At(watch.expires)
	}
}

func (p *podWatches) stop() {
	for _, watch := range p.running {
		watch.Stop()
	}
	p.running = nil
}
