package logs

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"hawser.dev/hawser/cmd/hawser/internal/failing"
)

// crashMemory is how long a container must have run for its last crash to be old news. The kubelet forgets its backoff then too.
const crashMemory = 10 * time.Minute

// A state says how much a container's log can tell about a failure. The most telling is first.
type state int

const (
	crashed state = iota
	unready
	// evicted is a container that ended with its Pod, for a cause that its log does not hold.
	evicted
	running
	completed
	// notStarted has no log.
	notStarted
)

// A container is a source, and how telling it is.
type container struct {
	Source
	state state
}

func byState(a, b container) int { return cmp.Compare(a.state, b.state) }

// containersOf returns all of a Pod's containers, the most telling first.
func containersOf(pod *corev1.Pod, now time.Time) (all []container) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for _, spec := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		var status corev1.ContainerStatus
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); i >= 0 {
			status = statuses[i]
		}
		c := judge(status, now)
		c.Pod = failing.RefOf(pod)
		c.Container = spec.Name
		if pod.Status.Reason == "Evicted" && c.state == crashed {
			c.state = evicted
			c.Why = "was evicted"
		}
		all = append(all, c)
	}
	slices.SortStableFunc(all, byState)
	return all
}

// judge says what a container is doing, and which of its runs tells why.
func judge(status corev1.ContainerStatus, now time.Time) container {
	current, last := status.State, status.LastTerminationState.Terminated
	switch {
	case current.Terminated != nil && current.Terminated.ExitCode != 0:
		return container{Source{Why: describeEnd(current.Terminated)}, crashed}
	case current.Terminated != nil && last != nil && !status.Ready: // It exits well, and is restarted since it should have stayed.
		return container{Source{Why: describeEnd(current.Terminated)}, crashed}
	case current.Terminated != nil:
		return container{Source{Why: "has completed"}, completed}
	case current.Running != nil && status.Ready:
		return container{Source{Why: "is running"}, running}
	case current.Running != nil && (last == nil || now.Sub(current.Running.StartedAt.Time) > crashMemory):
		return container{Source{Why: "is running, but is not ready"}, unready}
	case last != nil:
		return container{Source{Previous: true, Why: describeEnd(last)}, crashed}
	case current.Waiting != nil && current.Waiting.Reason != "":
		return container{Source{Why: "has not started: " + current.Waiting.Reason}, notStarted}
	}
	return container{Source{Why: "has not started"}, notStarted}
}

func describeEnd(end *corev1.ContainerStateTerminated) string {
	text := fmt.Sprintf("exited with code %d", end.ExitCode)
	if end.Reason != "" && end.Reason != "Error" && end.Reason != "Completed" {
		text += " (" + end.Reason + ")"
	}
	return text
}

// telling picks the containers whose logs may explain the findings: those of hooks first, and then the most telling.
// The notes say what has no log, or could not be read.
func telling(findings []failing.Finding, now time.Time) (sources []Source, notes []string) {
	var ofHooks, others []container
	for _, finding := range findings {
		picked := tellingOf(finding, now)
		if finding.IsHook {
			ofHooks = append(ofHooks, picked...)
		} else {
			others = append(others, picked...)
		}
		if note := noteOn(finding, len(picked) > 0, now); note != "" && !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	slices.SortStableFunc(ofHooks, byState)
	slices.SortStableFunc(others, byState)
	for _, c := range slices.Concat(ofHooks, others) {
		if !slices.Contains(sources, c.Source) {
			sources = append(sources, c.Source)
		}
	}
	return sources, notes
}

func tellingOf(finding failing.Finding, now time.Time) (picked []container) {
	for _, pod := range finding.Pods {
		for _, c := range containersOf(pod, now) {
			if c.state < running || (c.state == running && finding.IsHook) {
				picked = append(picked, c)
			}
		}
	}
	return picked
}

func noteOn(finding failing.Finding, hasLog bool, now time.Time) string {
	switch {
	case finding.Err != nil:
		return finding.Err.Error()
	case hasLog || !finding.MayHavePods():
		return ""
	case finding.Gone:
		return fmt.Sprintf("%s has been deleted, and its log with it", finding.Ref)
	case len(finding.Pods) == 0 && finding.IsHook:
		return fmt.Sprintf("%s has no Pod, so there is no log", finding.Ref)
	case len(finding.Pods) == 0:
		return fmt.Sprintf("%s has no Pod that fails", finding.Ref)
	}
	pod := finding.Pods[0]
	waiting := slices.DeleteFunc(containersOf(pod, now), func(c container) bool { return c.state != notStarted })
	if len(waiting) == 0 {
		return fmt.Sprintf("%s is not ready, but none of its containers fails", failing.RefOf(pod))
	}
	// A container that waits for an init container says only that, so the init container's own reason is preferred.
	i := max(0, slices.IndexFunc(waiting, func(c container) bool { return c.Why != "has not started: PodInitializing" }))
	return fmt.Sprintf("%s has no log, since container %s %s", failing.RefOf(pod), waiting[i].Container, waiting[i].Why)
}
