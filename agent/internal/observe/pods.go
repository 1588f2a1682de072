package observe

import (
	"cmp"

	"hawser.dev/hawser/agent/internal/live"
)

// podWatches watch the Pods of unhealthy workloads, since only a Pod says that its image is missing or that it crashes.
type podWatches struct {
	changed func()
	running map[podSelector]*live.Pods
}

type podSelector struct{ namespace, labels string }

// explain adds what their Pods say to the verdicts of workloads, and stops the watches of all
// other Pods. It reports whether every watch has answered.
func (p *podWatches) explain(in Input, unhealthy []unhealthyObject) (answered bool) {
	answered = true
	needed := map[podSelector]*live.Pods{}
	for i, u := range unhealthy {
		if u.Pods == "" {
			continue
		}
		selector := podSelector{namespace: u.ref.Namespace, labels: u.Pods}
		pods := cmp.Or(needed[selector], p.running[selector])
		if pods == nil {
			pods = in.Watcher.Pods(in.Client, selector.namespace, selector.labels, p.changed)
		}
		needed[selector] = pods

		problem, known := pods.Problem()
		unhealthy[i].Verdict = u.With(problem)
		answered = answered && known
	}
	p.keepOnly(needed)
	return answered
}

func (p *podWatches) keepOnly(needed map[podSelector]*live.Pods) {
	for selector, pods := range p.running {
		if needed[selector] == nil {
			pods.Stop()
		}
	}
	p.running = needed
}
