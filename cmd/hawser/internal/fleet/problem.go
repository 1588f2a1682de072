package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/cause"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
	"hawser.dev/hawser/internal/rollout"
)

// A Kind is one of the ways in which an App can need a person.
type Kind string

// The kinds.
const (
	NoAgent    Kind = "NoAgent"
	Unhealthy  Kind = "Unhealthy"
	SyncFailed Kind = "SyncFailed"
	Halted     Kind = "Halted"
	Held       Kind = "Held"
	Plan       Kind = "Plan"
	Drifted    Kind = "Drifted"
	Pinned     Kind = "Pinned"
	Suspended  Kind = "Suspended"
)

// worstFirst puts what users feel before what only stops changes, and that before what someone has chosen.
var worstFirst = []Kind{NoAgent, Unhealthy, SyncFailed, Halted, Held, Plan, Drifted, Pinned, Suspended}

// A problem is one thing that one App needs a person for.
type problem struct {
	kind Kind
	// key is equal for the problems of one kind that have one cause.
	key             string
	reason, message string
	since           time.Time
	// halts is true if a rollout stands still because of it.
	halts bool
}

// NeedsAttention reports whether a qualified App needs a person. One that only waits for its objects, a window or another App does not.
func NeedsAttention(app *v1alpha1.HawserApp) bool { return len(problemsOf(app)) > 0 }

// finders each look for one kind of problem, in the order of worstFirst.
var finders = []func(*v1alpha1.HawserApp) *problem{failingObjects, failedSync, rollback, hold, plan, lastingDrift, pin, suspension}

// problemsOf returns an App's problems, the worst first.
func problemsOf(app *v1alpha1.HawserApp) (problems []problem) {
	if operate.State(app) == operate.StateNoAgent { // The rest of its status may be out of date.
		return []problem{{kind: NoAgent, key: app.Status.AgentNamespace, reason: operate.StateNoAgent, message: operate.AgentNote(app)}}
	}
	for _, find := range finders {
		if p := find(app); p != nil {
			problems = append(problems, *p)
		}
	}
	if rollout.IsHalted(app) {
		return withHalt(app, problems)
	}
	return problems
}

// withHalt puts a halted rollout down to the App's worst problem. A pin or a suspension is then no longer a small matter.
func withHalt(app *v1alpha1.HawserApp, problems []problem) []problem {
	if len(problems) > 0 && slices.Index(worstFirst, problems[0].kind) <= slices.Index(worstFirst, Held) {
		problems[0].halts = true
		return problems
	}
	halt := problem{kind: Halted, key: keyOf(app.Namespace, app.Name), reason: "Halted", halts: true}
	halt.message = "the rollout cannot go on: " + operate.Condition(app, v1alpha1.ConditionHealthy).Message
	if rollout.HoldsSlot(app) && app.Spec.Promotion != nil && app.Spec.Promotion.Group != nil {
		halt.message = fmt.Sprintf("the App keeps its slot in group %s, so that the other members wait", app.Spec.Promotion.Group.Name)
		halt.since = app.Status.Promotion.Slot.Since.Time
	}
	return slices.Insert(problems, 0, halt)
}

// commitKey is equal for Apps that one commit has brought to the same state.
func commitKey(app *v1alpha1.HawserApp, commit string) string {
	return appsource.Of(app).URL + " " + commit
}

func failingObjects(app *v1alpha1.HawserApp) *problem {
	return problemFor(Unhealthy, cause.OfHealth(app), operate.Condition(app, v1alpha1.ConditionHealthy))
}

func failedSync(app *v1alpha1.HawserApp) *problem {
	c := cause.OfSync(app)
	why := reason.Reason(c.Reason)
	isToldElsewhere := why == reason.RolledBack || slices.Contains(holdReasons, why) ||
		(why == reason.PhaseNotReady && failingObjects(app) != nil)
	if isToldElsewhere {
		return nil
	}
	return problemFor(SyncFailed, c, operate.Condition(app, v1alpha1.ConditionSynced))
}

func problemFor(kind Kind, c cause.Cause, failed metav1.Condition) *problem {
	if c.Key == "" {
		return nil
	}
	return &problem{kind: kind, key: c.Key, reason: c.Reason, message: c.Message, since: failed.LastTransitionTime.Time}
}

func rollback(app *v1alpha1.HawserApp) *problem {
	back := app.Status.RolledBack
	if back == nil {
		return nil
	}
	message := fmt.Sprintf("commit %s failed, and was rolled back: %s", revision.ShortCommit(back.Commit), back.Cause)
	return &problem{
		kind: Halted, key: commitKey(app, back.Commit), reason: string(reason.RolledBack),
		message: message, since: back.Time.Time,
	}
}

// holdReasons are the reasons of a sync that waits for hawser confirm.
var holdReasons = []reason.Reason{reason.PruneHeld, reason.ClusterChanged, reason.GeneratedValueHeld}

func hold(app *v1alpha1.HawserApp) *problem {
	synced := operate.Condition(app, v1alpha1.ConditionSynced)
	p := &problem{kind: Held, reason: string(reason.PruneHeld)}
	switch held := app.Status.HeldPrune; {
	case synced.Reason == string(reason.ClusterChanged):
		p.reason = synced.Reason
		p.message = "the App's kubeconfig now leads to another cluster"
	case synced.Reason == string(reason.GeneratedValueHeld):
		p.reason = synced.Reason
		p.message = "a chart would replace values that it has generated"
	case held != nil:
		p.message = "a deletion is held because " + held.Reason
	default:
		return nil
	}
	p.key = p.reason + " " + commitKey(app, app.Status.AttemptedCommit)
	if synced.Status == metav1.ConditionFalse {
		p.since = synced.LastTransitionTime.Time
	}
	return p
}

func plan(app *v1alpha1.HawserApp) *problem {
	waiting := app.Status.Plan
	if waiting == nil {
		return nil
	}
	return &problem{
		kind: Plan, key: commitKey(app, waiting.Commit), reason: string(reason.AwaitingApproval),
		message: operate.DescribePlan(waiting), since: waiting.Since.Time,
	}
}

// lastingDrift leaves out drift that the agent is about to repair.
func lastingDrift(app *v1alpha1.HawserApp) *problem {
	isLeftAlone := app.Spec.Drift.Mode == v1alpha1.DriftReport || app.Suspended()
	lasts := func(d v1alpha1.Drift) bool { return isLeftAlone || d.Contested || d.Error != "" }
	i := slices.IndexFunc(app.Status.Drift, lasts)
	if i < 0 {
		return nil
	}
	drifted := operate.Condition(app, v1alpha1.ConditionDrifted)
	return &problem{
		kind: Drifted, key: keyOf(app.Namespace, app.Name), reason: string(Drifted),
		message: drifted.Message, since: app.Status.Drift[i].Since.Time,
	}
}

func pin(app *v1alpha1.HawserApp) *problem {
	to := operate.PinOf(app)
	if to == "" {
		return nil
	}
	message := fmt.Sprintf("the App is pinned to %s, and takes no new commit until it is resumed", revision.ShortCommit(to))
	since := cmp.Or(app.Status.PinnedSince, &metav1.Time{})
	return &problem{kind: Pinned, key: commitKey(app, to), reason: string(Pinned), message: message, since: since.Time}
}

func suspension(app *v1alpha1.HawserApp) *problem {
	if !app.Suspended() {
		return nil
	}
	why := cmp.Or(app.Annotations[v1alpha1.SuspendAnnotation], "spec.suspend is true")
	return &problem{kind: Suspended, key: why, reason: string(Suspended), message: "the App is suspended: " + why}
}
