package status

import (
	"fmt"
	"strings"
	"testing"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/apply"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/reason"
)

func describeSteps(steps []v1alpha1.Step) string {
	var parts []string
	for _, step := range steps {
		parts = append(parts, fmt.Sprintf("%s:%s", step.Name, step.Result))
	}
	return strings.Join(parts, " ")
}

func TestStepsStayUntilASyncHasOthers(t *testing.T) {
	hooks := func(state apply.StepState) []apply.Step {
		return []apply.Step{{Name: "hooks", State: state, Hooks: []apply.HookRun{{Ref: web, State: state}}}}
	}
	phases := []apply.Step{{Name: "phases", State: apply.StepSucceeded}}
	applied := func(result SyncResult, digest string) step {
		result.Stage = engine.Apply
		result.Digest = digest
		return func(b *Builder) { b.RecordSync(result, &inventory.State{Digest: digest}) }
	}
	stopped := func(commit string, why reason.Reason) step {
		return func(b *Builder) {
			b.RecordSync(SyncResult{Commit: commit, Stage: engine.Source, Err: why.Errorf("no")}, nil)
		}
	}
	running := func(commit string, steps []apply.Step) step {
		return func(b *Builder) { b.SetProgress(Progress{Commit: commit, Stage: engine.Apply, Steps: steps}) }
	}
	hookFails := applied(SyncResult{Commit: "b", Steps: hooks(apply.StepFailed), Err: reason.HookFailed.Errorf("no")}, "2")
	rollBack := func(b *Builder) { b.Release().RecordRollback(v1alpha1.RolledBack{}) }
	rolledBack := applied(SyncResult{Commit: "a", Steps: phases, Stays: true}, "1")

	for name, c := range map[string]struct {
		then []step
		want string
	}{
		"a sync with nothing to do":   {[]step{applied(SyncResult{Commit: "b", Steps: phases}, "1")}, "hooks:Succeeded"},
		"a commit that has no steps":  {[]step{applied(SyncResult{Commit: "b"}, "2")}, ""},
		"a failed hook":               {[]step{hookFails}, "hooks:Failed"},
		"and then Git is down":        {[]step{hookFails, stopped("", reason.GitUnreachable)}, "hooks:Failed"},
		"and then a window closes":    {[]step{hookFails, stopped("b", reason.WindowClosed)}, "hooks:Failed"},
		"and then a bad commit":       {[]step{hookFails, stopped("c", reason.InvalidManifest)}, ""},
		"and then a revert":           {[]step{hookFails, applied(SyncResult{Commit: "c", Steps: phases}, "1")}, "phases:Succeeded"},
		"and then a rollback":         {[]step{hookFails, rollBack, rolledBack}, "hooks:Failed"},
		"and a fix after that":        {[]step{hookFails, rollBack, rolledBack, applied(SyncResult{Commit: "c"}, "3")}, ""},
		"a slow sync":                 {[]step{running("b", hooks(apply.StepRunning))}, "hooks:Running"},
		"one that has not begun them": {[]step{running("b", nil)}, ""},
	} {
		b := build(applied(SyncResult{Commit: "a", Steps: hooks(apply.StepSucceeded)}, "1"))
		for _, do := range c.then {
			do(b)
		}
		equal(t, name, c.want, describeSteps(b.Status().Steps))
	}
}

func TestOfTooManyStepsAndHooksTheFailedOneIsKept(t *testing.T) {
	const count, hooksEach = 100, 40
	for _, failing := range []int{0, 10, 50, count - 1} {
		steps := make([]apply.Step, count)
		for i := range steps {
			state := apply.StepPending
			if i <= failing {
				state = apply.StepSucceeded
			}
			steps[i] = apply.Step{Name: fmt.Sprint("step ", i), State: state, Objects: hooksEach}
			for range hooksEach {
				steps[i].Hooks = append(steps[i].Hooks, apply.HookRun{State: state})
			}
		}
		steps[failing].State = apply.StepFailed
		steps[failing].Hooks[hooksEach-1] = apply.HookRun{Ref: web, State: apply.StepFailed}

		shown := build(func(b *Builder) { b.Steps().set(steps) }).Status().Steps
		var objects, hooks int
		var failed []string
		for _, step := range shown {
			objects += int(step.Objects)
			hooks += len(step.Hooks)
			for _, hook := range step.Hooks {
				if hook.Result == v1alpha1.StepFailed {
					failed = append(failed, step.Name+" "+hook.Name)
				}
			}
		}
		if len(shown) > maxSteps || hooks != maxHooks || objects != count*hooksEach {
			t.Errorf("%d hooks and %d objects in %s", hooks, objects, describeSteps(shown))
		}
		equal(t, "failed hooks", []string{fmt.Sprint("step ", failing, " web")}, failed)
	}
}
