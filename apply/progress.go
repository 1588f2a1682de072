package apply

import (
	"errors"
	"fmt"
	"slices"

	"hawser.dev/hawser/internal/inventory"
)

// A StepState says how far a step or a hook has come.
type StepState string

// The states of a step or a hook.
const (
	StepPending   StepState = "Pending"
	StepRunning   StepState = "Running"
	StepSucceeded StepState = "Succeeded"
	StepFailed    StepState = "Failed"
)

// A Step is a phase of a sync, or a group of its hooks.
//
// A phase is running while its objects are written, and while a later step waits for them to be ready.
type Step struct {
	// Name is such as "PreSync hooks" or "Phase 10".
	Name  string
	State StepState
	// Objects counts the step's objects, or its hooks.
	Objects int
	Hooks   []HookRun
}

// A HookRun is one hook of a step. Its Ref has the name that its object has, or will get.
type HookRun struct {
	Ref   Ref
	State StepState
}

// A stepGroup is what is reported as one Step: the steps in a row that have the same name.
type stepGroup struct {
	name     string
	hookType hookType // empty for objects that are not hooks
	items    []*item
}

// A stepReporter follows a sync from step to step, and tells [Applier.OnSteps]. It decides nothing.
type stepReporter struct {
	journal *journal
	waiter  *waiter
	onSteps func([]Step) // nil if nobody listens

	groups  []stepGroup
	groupOf map[*step]int
	// passed counts the groups that the sync has left behind, and working is true once it has begun the next.
	passed  int
	working bool
}

// plan takes all the steps before the prune, also those with nothing to do.
func (r *stepReporter) plan(items []*item, steps []*step) {
	if r.onSteps == nil {
		return
	}
	hooksDue := r.journal.hooksDue()
	r.groupOf = map[*step]int{}
	phases := map[int]bool{}
	for _, s := range steps {
		if !s.isHooks() && s.section == mainSection {
			phases[s.phase] = true
		}
		if hooksDue || !s.isHooks() {
			r.add(stepGroup{name: s.name(), hookType: s.hookType, items: s.items})
			r.groupOf[s] = len(r.groups) - 1
		}
	}
	for _, when := range []hookType{postSync, syncFail} {
		hooks := filter(items, func(it *item) bool { return hooksDue && it.runsAt(when) })
		for _, ofPhase := range split(hooks, byPhase) {
			r.add(stepGroup{name: string(when) + " hooks", hookType: when, items: ofPhase})
		}
	}
	hasHooks := slices.ContainsFunc(r.groups, func(g stepGroup) bool { return g.hookType != "" })
	if len(phases) < 2 && !hasHooks {
		r.groups = nil
	}
}

func (r *stepReporter) add(group stepGroup) {
	if last := len(r.groups) - 1; last >= 0 && r.groups[last].name == group.name {
		r.groups[last].items = slices.Concat(r.groups[last].items, group.items)
		return
	}
	r.groups = append(r.groups, group)
}

func (s *step) name() string {
	switch {
	case s.section == definitionSection:
		return "Namespaces and CRDs"
	case s.section == preSyncSection:
		return "PreSync hooks"
	case s.level == levelBeforeObjects:
		return fmt.Sprintf("Hooks before phase %d", s.phase)
	case s.level == levelAfterObjects:
		return fmt.Sprintf("Hooks after phase %d", s.phase)
	}
	return fmt.Sprintf("Phase %d", s.phase)
}

// comeTo says which steps still have work to do. The first may have to wait.
func (r *stepReporter) comeTo(remaining []*step) {
	r.working = false
	r.passed = len(r.groups)
	if len(remaining) > 0 {
		r.passed = r.groupOf[remaining[0]]
	}
}

// begin reports that the step which the sync has come to is under way.
func (r *stepReporter) begin() {
	r.working = true
	r.report(StepRunning)
}

// end reports how the sync has ended, for now or for good.
func (r *stepReporter) end(err error) {
	switch {
	case err == nil:
		r.report(StepPending) // If a step is left, it is held.
	case errors.Is(err, ErrWaiting):
		r.report(StepRunning)
	default:
		r.report(StepFailed)
	}
}

// report takes the state of whatever has begun and not ended.
func (r *stepReporter) report(unfinished StepState) {
	if len(r.groups) == 0 {
		return
	}
	unready := map[Ref]Readiness{}
	for _, check := range r.waiter.unready {
		unready[check.ref] = check.Readiness
	}
	var steps []Step
	for i, group := range r.groups {
		step := Step{Name: group.name, State: StepPending, Objects: len(group.items)}
		switch {
		case group.hookType != "":
			step.Hooks = r.hookRuns(group, unfinished)
			step.State = stateOfHooks(step.Hooks)
			if step.State == StepRunning && group.hookType != syncFail && unfinished == StepFailed {
				step.State = StepFailed // As when a hook has timed out.
			}
		case i == r.passed && r.working:
			step.State = unfinished
		case i <= r.passed:
			step.State = stateOfPhase(group.items, unready, i < r.passed)
		}
		if group.hookType != syncFail || step.State != StepPending {
			steps = append(steps, step)
		}
	}
	r.onSteps(steps)
}

func (r *stepReporter) hookRuns(group stepGroup, unfinished StepState) []HookRun {
	runs := make([]HookRun, len(group.items))
	completed := !r.journal.hooksDue() // The revision has dropped the record of its hooks.
	for i, it := range group.items {
		runs[i] = HookRun{Ref: it.ref, State: stateOfHook(r.journal.hookRun(it, group.hookType), unfinished == StepFailed)}
		if completed && group.hookType != syncFail {
			runs[i].State = StepSucceeded
		}
	}
	return runs
}

func stateOfHook(run inventory.HookRun, syncFailed bool) StepState {
	couldNotBeCreated := run.Started() && run.UID == "" && syncFailed
	switch {
	case run.Failure != "" || couldNotBeCreated:
		return StepFailed
	case run.Done:
		return StepSucceeded
	case run.Started():
		return StepRunning
	}
	return StepPending
}

func stateOfHooks(hooks []HookRun) StepState {
	count := map[StepState]int{}
	for _, hook := range hooks {
		count[hook.State]++
	}
	switch {
	case count[StepFailed] > 0:
		return StepFailed
	case count[StepSucceeded] == len(hooks):
		return StepSucceeded
	case count[StepPending] == len(hooks):
		return StepPending
	}
	return StepRunning
}

// stateOfPhase is for a phase that is not being written. Unready holds the objects that the sync waits for.
func stateOfPhase(items []*item, unready map[Ref]Readiness, written bool) StepState {
	state := StepPending
	if written {
		state = StepSucceeded
	}
	for _, it := range items {
		readiness, awaited := unready[it.ref]
		if readiness.Failed {
			return StepFailed
		}
		if awaited {
			state = StepRunning
		}
	}
	return state
}
