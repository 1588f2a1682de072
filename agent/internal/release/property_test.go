package release

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"hawser.dev/hawser/agent/internal/gate"
	"hawser.dev/hawser/agent/internal/promotion"
	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/revision"
)

// Random steps drive staging, and production with approval, promotion and onFailure: Rollback.
// agent_test.go runs the real decisions, and model_test.go judges every change that they let begin.
func TestNothingUnapprovedOrUnprovenIsAppliedAndAHealthyCommitArrives(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		policy := rapid.SampledFrom([]v1alpha1.FailurePolicy{v1alpha1.FailureRollback, v1alpha1.FailureHalt}).Draw(rt, "onFailure")
		steps := rapid.SliceOfN(rapid.Custom(drawStep), 0, 100).Draw(rt, "steps")
		steps = append(steps, rapid.SliceOfN(rapid.Custom(drawStep), 0, 100).Draw(rt, "more steps")...)
		var s *simulation
		synctest.Test(t, func(*testing.T) {
			s = newSimulation(policy)
			s.finish()
			for _, step := range steps {
				s.take(step)
			}
			s.finish()
		})
		if s.failure != nil {
			rt.Fatalf("%v, after:\n%s", s.failure, strings.Join(s.journal, "\n"))
		}
	})
}

// A step is an action, and what the agents get to do before the next.
type step struct {
	Action string
	// Choice picks among the action's variants.
	Choice       int
	OnProduction bool
	Then         pace
}

type pace string

const (
	nothing    pace = "nothing"
	reconciles pace = "they reconcile"
	aWhile     pace = "some minutes pass"
	// In aRelease, a person approves every plan.
	aRelease pace = "a release runs its course"
)

var actions = []struct {
	name   string
	weight int
	do     func(s *simulation, a *agent, choice int)
}{
	{"a good commit", 4, func(s *simulation, a *agent, _ int) { s.change(a, "v") }},
	{"a bad commit", 3, func(s *simulation, a *agent, n int) { s.change(a, pick(n, crashLoop, crashLoop, badHook)) }},
	{"an unrelated commit", 1, func(s *simulation, _ *agent, _ int) { s.push(s.tip()) }},
	{"a revert", 3, func(s *simulation, _ *agent, n int) { s.push(s.recent(1 + n%3)) }},
	{"a spec edit", 2, func(s *simulation, a *agent, n int) { s.define(a, pick(n, definitions...)) }},
	{"an edit of the gate", 1, func(s *simulation, _ *agent, n int) { s.promoteAfter(pick(n, "staging", "staging", "typo")) }},
	{"an approval", 2, func(s *simulation, _ *agent, _ int) { s.approve() }},
	{"an old token", 2, (*simulation).approveAgain},
	{"a pin", 2, (*simulation).pin},
	{"the end of a pin", 3, func(s *simulation, a *agent, _ int) { s.annotate(a, v1alpha1.PinAnnotation, "") }},
	{"a change of health", 3, (*simulation).trouble},
	{"a restart", 3, func(_ *simulation, a *agent, n int) {
		a.restart()
		a.downUntil = time.Now().Add(pick(n, 0, healthTimeout, soak))
	}},
	{"a mishap", 3, func(_ *simulation, a *agent, n int) {
		a.mishap = pick(n, crashBeforeStatus, crashBeforeObjects, fetchFails)
	}},
}

func pick[T any](n int, all ...T) T { return all[n%len(all)] }

// drawStep spreads its numbers, since rapid prefers small ones.
func drawStep(t *rapid.T) step {
	var names []string
	for _, action := range actions {
		names = append(names, slices.Repeat([]string{action.name}, action.weight)...)
	}
	draw := func(label string) int { return int(rapid.Uint32().Draw(t, label) * 2654435761 >> 8) }
	return step{
		Action: pick(draw("action"), names...), Choice: draw("choice") % 60, OnProduction: rapid.Bool().Draw(t, "onProduction"),
		Then: pick(draw("then"), nothing, reconciles, aWhile, aWhile, aRelease, aRelease),
	}
}

type simulation struct {
	commits             []commit
	staging, production *agent
	index               *promotion.Index
	// tokens are all that status has shown.
	tokens []string
	// crashed is true once an agent may have lost a write of status.
	crashed bool

	journal []string
	failure error
}

func newSimulation(stagingPolicy v1alpha1.FailurePolicy) *simulation {
	s := &simulation{commits: []commit{{shared: "v0", own: "v0"}}}
	s.staging = s.newAgent("staging", nil, v1alpha1.Spec{OnFailure: stagingPolicy})
	careful := v1alpha1.Spec{OnFailure: v1alpha1.FailureRollback, Approval: &v1alpha1.Approval{}}
	s.production = s.newAgent("production", s.staging.model, careful)
	enqueue := func(name types.NamespacedName) {
		if a := s.agent(name); a != nil {
			a.enqueued = true
		}
	}
	s.index = promotion.NewIndex(enqueue, enqueue)
	s.promoteAfter("staging")
	return s
}

func (s *simulation) newAgent(name string, upstream *appModel, spec v1alpha1.Spec) *agent {
	spec.Source.Path = string(definitions[0])
	object := &v1alpha1.HawserApp{Spec: spec, ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1, Annotations: map[string]string{}}}
	a := &agent{deployment: &deployment{object: object}, sim: s}
	a.model = newAppModel(a.deployment, upstream)
	a.restart()
	return a
}

func (s *simulation) agents() []*agent { return []*agent{s.production, s.staging} }

func (s *simulation) agent(name types.NamespacedName) *agent {
	return map[string]*agent{"staging": s.staging, "production": s.production}[name.Name]
}

func (s *simulation) apps() promotion.Apps {
	lookup := func(name types.NamespacedName) *v1alpha1.HawserApp {
		if a := s.agent(name); a != nil {
			return a.object
		}
		return nil
	}
	return promotion.Apps{Apps: gate.Apps{Lookup: lookup}, Matching: s.index.Matching}
}

func (s *simulation) note(format string, args ...any) {
	if s.failure == nil {
		s.journal = append(s.journal, time.Now().UTC().Format("15:04:05 ")+fmt.Sprintf(format, args...))
	}
}

func (s *simulation) check(err error) { s.failure = cmp.Or(s.failure, err) }

func (s *simulation) take(step step) {
	a := s.staging
	if step.OnProduction {
		a = s.production
	}
	s.note("STEP %s (%s, %d), then %s", step.Action, a.object.Name, step.Choice, step.Then)
	for _, action := range actions {
		if action.name == step.Action {
			action.do(s, a, step.Choice)
		}
	}
	s.crashed = s.crashed || a.mishap == crashBeforeStatus || a.mishap == crashBeforeObjects
	switch step.Then {
	case reconciles:
		s.run(0)
	case aWhile:
		s.run(time.Duration(1+step.Choice%13) * time.Minute)
	case aRelease:
		s.release()
	}
}

// run lets time pass. An agent reconciles only if it is enqueued or has asked to, so a wake-up that is missing shows.
func (s *simulation) run(d time.Duration) {
	end := time.Now().Add(d)
	for turns := 0; s.failure == nil; turns++ {
		next := slices.MinFunc(s.agents(), func(a, b *agent) int { return a.due().Compare(b.due()) })
		if next.due().After(end) {
			time.Sleep(time.Until(end))
			return
		}
		time.Sleep(time.Until(next.due()))
		next.reconcile()
		if turns > 200 {
			s.check(fmt.Errorf("%s does not come to rest", next.object.Name))
		}
	}
}

func (s *simulation) release() {
	for range 3 {
		s.run(2 * (soak + healthTimeout))
		s.approve()
	}
	s.run(2 * healthTimeout)
	for _, a := range s.agents() {
		if !s.crashed { // A rollout that status never heard of is not followed while a later plan waits.
			s.check(a.model.checkRecovered())
		}
	}
}

// finish mends what a person has to, and wants the newest commit to arrive. It makes a new one only if it must.
func (s *simulation) finish() {
	s.note("FINISH")
	s.promoteAfter("staging")
	for _, a := range s.agents() {
		s.annotate(a, v1alpha1.PinAnnotation, "")
		s.trouble(a, 0)
		if a.definition() == crashLoop {
			s.define(a, definitions[0])
		}
	}
	s.run(0)
	for _, a := range s.agents() {
		want := a.render(s.tip(), a.definition())
		if want.has(crashLoop) || want.has(badHook) || slices.Contains(a.model.everRejected, want) {
			s.push(commit{shared: fmt.Sprint("fix", len(s.commits)), own: "v0"})
		}
	}
	s.release()
	for _, a := range s.agents() {
		shown := &a.object.Status
		isReady := shown.Commit == s.tip().hash() && meta.IsStatusConditionTrue(shown.Conditions, v1alpha1.ConditionReady)
		if want := a.render(s.tip(), a.definition()); a.live != want || !isReady {
			s.check(fmt.Errorf("%s does not arrive in %s, which has %s: %+v", want, a.object.Name, a.live, shown.Conditions))
		}
	}
}

// publish writes an agent's status.
func (s *simulation) publish(a *agent) {
	next := a.status.Status()
	if equality.Semantic.DeepEqual(&a.object.Status, next) {
		return
	}
	a.object.Status = *next.DeepCopy()
	if plan := next.Plan; plan != nil && !slices.Contains(s.tokens, plan.Token) {
		s.tokens = append(s.tokens, plan.Token)
	}
	s.changed(a)
}

// changed is the watch's event for an App.
func (s *simulation) changed(a *agent) {
	a.enqueued = true
	s.index.Update(gate.NameOf(a.object), a.object)
}

func (s *simulation) tip() commit { return s.recent(0) }

func (s *simulation) recent(back int) commit { return s.commits[max(0, len(s.commits)-1-back)] }

func (s *simulation) commit(hash string) commit {
	number, _ := strconv.Atoi(hash[:8])
	return s.commits[number]
}

func (s *simulation) push(c commit) {
	c.number = len(s.commits)
	s.commits = append(s.commits, c)
	s.note("commit %d has %s and %s", c.number, c.shared, c.own)
	s.staging.enqueued = true
	s.production.enqueued = true
}

// change commits a new version of production's own file, or of the shared one.
func (s *simulation) change(a *agent, kind string) {
	next, version := s.tip(), fmt.Sprint(kind, len(s.commits))
	if a.isProduction() {
		next.own = version
	} else {
		next.shared = version
	}
	s.push(next)
}

func (s *simulation) define(a *agent, d revision.Definition) {
	if a.definition() != d {
		a.object.Spec.Source.Path = string(d)
		a.object.Generation++
		s.changed(a)
	}
}

func (s *simulation) promoteAfter(name string) {
	object := s.production.object
	if p := object.Spec.Promotion; p == nil || p.After[0].Name != name {
		object.Spec.Promotion = &v1alpha1.Promotion{After: []v1alpha1.Upstream{{Name: name}}, Soak: &metav1.Duration{Duration: soak}}
		object.Generation++
		s.changed(s.production)
	}
}

func (s *simulation) annotate(a *agent, key, value string) {
	if a.object.Annotations[key] == value {
		return
	}
	s.note("%s gets %s=%s", a.object.Name, key, value)
	a.object.Annotations[key] = value
	if value == "" {
		delete(a.object.Annotations, key)
	}
	s.changed(a)
}

func (s *simulation) approve() {
	if plan := s.production.object.Status.Plan; plan != nil {
		s.annotate(s.production, v1alpha1.ApproveAnnotation, plan.Token)
	}
}

// approveAgain gives one of the last tokens, which may be stale or spent.
func (s *simulation) approveAgain(_ *agent, choice int) {
	s.annotate(s.production, v1alpha1.ApproveAnnotation, pick(choice, s.tokens[max(0, len(s.tokens)-3):]...))
}

// pin names a recent commit, or a revision that the App keeps.
func (s *simulation) pin(a *agent, choice int) {
	pin := s.recent(choice / 2 % 3).hash()
	if entries := a.state.History.Entries; choice%2 == 0 {
		pin = pick(choice/2, entries[:min(len(entries), 3)]...).ID
	}
	s.annotate(a, v1alpha1.PinAnnotation, pin)
}

func (s *simulation) trouble(a *agent, choice int) {
	if health := pick(choice, "", "", v1alpha1.HealthUpdating, v1alpha1.HealthDegraded); health != a.trouble {
		a.trouble = health
		a.enqueued = true
	}
}
