package status

import (
	"fmt"
	"slices"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
)

// Bounds on the steps in status, and on the hooks of all of them together.
const (
	maxSteps = 20
	maxHooks = 30
)

// Steps is the part of a status that tells of a sync's phases and hooks.
type Steps struct{ status *v1alpha1.Status }

// Steps returns that part of the status.
func (b *Builder) Steps() Steps { return Steps{status: b.status} }

// Record shows the steps of a sync that has ended. It must run while status still has the commit and the digest of the sync before.
func (p Steps) Record(result SyncResult) {
	s := p.status
	switch {
	case result.Digest == "": // It has ended before it came to the objects.
		p.dropUnlessOf(result.Commit)
	case result.Err == nil && result.Digest == s.Digest && len(s.Steps) > 0 && resultOf(s.Steps) == v1alpha1.StepSucceeded:
		// It had nothing to do, so the steps that brought these objects say more, and need no write.
	default:
		p.set(result.Steps)
	}
}

// dropUnlessOf drops the steps once a sync is about another commit. That of a sync which has none, as while Git is down, is "".
func (p Steps) dropUnlessOf(commit string) {
	if commit != "" && commit != p.status.AttemptedCommit {
		p.set(nil)
	}
}

// set keeps the hook that an App was rolled back for, since its log has the cause.
func (p Steps) set(steps []apply.Step) {
	hasFailedHook := slices.ContainsFunc(p.status.Steps, func(step v1alpha1.Step) bool {
		return len(step.Hooks) > 0 && step.Result == v1alpha1.StepFailed
	})
	runsHooks := slices.ContainsFunc(steps, func(step apply.Step) bool { return len(step.Hooks) > 0 })
	if p.status.RolledBack != nil && hasFailedHook && !runsHooks {
		return
	}
	p.status.Steps = limitHooks(limitSteps(convertSteps(steps)))
}

func convertSteps(steps []apply.Step) (converted []v1alpha1.Step) {
	for _, step := range steps {
		next := v1alpha1.Step{Name: step.Name, Result: v1alpha1.StepResult(step.State), Objects: int32(step.Objects)}
		for _, hook := range step.Hooks {
			run := v1alpha1.HookRun{ObjectRef: v1alpha1.ObjectRef(hook.Ref), Result: v1alpha1.StepResult(hook.State)}
			next.Hooks = append(next.Hooks, run)
		}
		converted = append(converted, next)
	}
	return converted
}

// limitSteps keeps the steps around the first that has not succeeded, and joins those before and after them into one each.
func limitSteps(steps []v1alpha1.Step) []v1alpha1.Step {
	if len(steps) <= maxSteps {
		return steps
	}
	current := slices.IndexFunc(steps, func(step v1alpha1.Step) bool { return step.Result != v1alpha1.StepSucceeded })
	if current < 0 {
		current = len(steps)
	}
	const kept = maxSteps - 2
	first := max(0, min(current-kept/2, len(steps)-kept))
	return slices.Concat(joinSteps(steps[:first], "earlier"), steps[first:first+kept], joinSteps(steps[first+kept:], "later"))
}

func joinSteps(steps []v1alpha1.Step, which string) []v1alpha1.Step {
	if len(steps) < 2 {
		return steps
	}
	joined := v1alpha1.Step{Name: fmt.Sprintf("%d %s steps", len(steps), which), Result: resultOf(steps)}
	for _, step := range steps {
		joined.Objects += step.Objects
		joined.Hooks = append(joined.Hooks, step.Hooks...)
	}
	return []v1alpha1.Step{joined}
}

// byUrgency lists the results, those first that a reader most needs to see.
var byUrgency = []v1alpha1.StepResult{v1alpha1.StepFailed, v1alpha1.StepRunning, v1alpha1.StepPending, v1alpha1.StepSucceeded}

// resultOf returns the most urgent result among the steps.
func resultOf(steps []v1alpha1.Step) v1alpha1.StepResult {
	for _, result := range byUrgency {
		if slices.ContainsFunc(steps, func(step v1alpha1.Step) bool { return step.Result == result }) {
			return result
		}
	}
	return v1alpha1.StepSucceeded
}

// limitHooks drops the least urgent hooks from the steps.
func limitHooks(steps []v1alpha1.Step) []v1alpha1.Step {
	count := map[v1alpha1.StepResult]int{}
	for _, step := range steps {
		for _, hook := range step.Hooks {
			count[hook.Result]++
		}
	}
	room, left := map[v1alpha1.StepResult]int{}, maxHooks
	for _, result := range byUrgency {
		room[result] = min(count[result], left)
		left -= room[result]
	}
	for i, step := range steps {
		steps[i].Hooks = nil
		for _, hook := range step.Hooks {
			if room[hook.Result] > 0 {
				room[hook.Result]--
				steps[i].Hooks = append(steps[i].Hooks, hook)
			}
		}
	}
	return steps
}
