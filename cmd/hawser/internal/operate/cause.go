package operate

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// maxCauseDepth bounds the walk from an App to the one that holds it up.
const maxCauseDepth = 16

// Advice says why an App is not Ready, and what to do next. For an App that is Ready it is empty.
type Advice struct {
	// Why may have several lines.
	Why  string `json:"why,omitempty"`
	Next string `json:"next,omitempty"`
	// Culprit is the NAMESPACE/NAME of another App in which the cause lies: a child, or one that this App waits for.
	Culprit string `json:"culprit,omitempty"`
}

// A Lookup returns an App. For one that does not exist, apierrors.IsNotFound is true of the error.
type Lookup func(types.NamespacedName) (*v1alpha1.HawserApp, error)

// Lookup finds Apps among the known ones. It reads any other from the cluster, once. It is not safe for concurrent use.
func (c Client) Lookup(ctx context.Context, known ...*v1alpha1.HawserApp) Lookup {
	type answer struct {
		app *v1alpha1.HawserApp
		err error
	}
	answers := map[types.NamespacedName]answer{}
	for _, app := range known {
		answers[nameOf(app)] = answer{app: app}
	}
	return func(name types.NamespacedName) (*v1alpha1.HawserApp, error) {
		if _, ok := answers[name]; !ok {
			app, err := c.Get(ctx, name.Namespace, name.Name)
			answers[name] = answer{app, err}
		}
		return answers[name].app, answers[name].err
	}
}

func nameOf(app *v1alpha1.HawserApp) types.NamespacedName {
	return types.NamespacedName{Namespace: app.Namespace, Name: app.Name}
}

// Advise is [Explain] that follows the cause into other Apps. It sends no request unless the App waits for one, or has an unready child.
func (c Client) Advise(ctx context.Context, app *v1alpha1.HawserApp) Advice {
	return c.Lookup(ctx).Advise(app)
}

// Advise is [Client.Advise] for many Apps, which share what is looked up.
func (find Lookup) Advise(app *v1alpha1.HawserApp) Advice {
	why, next := Explain(app)
	advice := Advice{Why: why, Next: next}
	if why == "" || State(app) == StateNoAgent {
		return advice
	}
	end := find.follow(app)
	cause := end.describe()
	if cause.Why == "" {
		return advice
	}
	advice.Why += "\n" + cause.Why
	advice.Culprit = cause.Culprit
	if !app.Suspended() || end.isChild {
		advice.Next = cause.Next
	}
	return advice
}

// FailingDescendant returns the App whose own objects or sync make this one unready: a child, a child of that, or else the App itself.
func (find Lookup) FailingDescendant(app *v1alpha1.HawserApp) (*v1alpha1.HawserApp, error) {
	seen := []types.NamespacedName{nameOf(app)}
	for range maxCauseDepth {
		name, ok := unreadyChild(app)
		if !ok || isRemote(app) || slices.Contains(seen, name) {
			break
		}
		seen = append(seen, name)
		child, err := find(name)
		if apierrors.IsNotFound(err) {
			break
		} else if err != nil {
			return app, err
		}
		app = child
	}
	return app, nil
}

// A link leads from one App to another that holds it up.
type link struct {
	from    *v1alpha1.HawserApp // nil if there is no link
	to      types.NamespacedName
	isChild bool
	// found is the other App, unless err says why it could not be read.
	found *v1alpha1.HawserApp
	err   error
}

// follow returns the last link on the way from an App to the cause of its state.
func (find Lookup) follow(app *v1alpha1.HawserApp) (last link) {
	seen := []types.NamespacedName{nameOf(app)}
	for range maxCauseDepth {
		next := linkOf(app)
		if next.from == nil || slices.Contains(seen, next.to) {
			break
		}
		seen = append(seen, next.to)
		next.found, next.err = find(next.to)
		if next.err != nil {
			return next
		}
		if State(next.found) == StateReady && next.isChild {
			break // It has recovered, and its parent has yet to say so.
		}
		if State(next.found) == StateReady && syncedReason(app) == reason.DependencyNotReady {
			next = find.behind(next)
		}
		last = next
		if next.err != nil || next.found.Suspended() || PinOf(next.found) != "" && !next.isChild {
			break
		}
		app = next.found
	}
	return last
}

// behind is for a dependency that is Ready. The Apps that it depends on count too, and the agent does not name those of
// another namespace. It returns a link to the first of them that is not Ready, or else the link that it was given.
func (find Lookup) behind(ready link) link {
	seen := map[types.NamespacedName]bool{ready.to: true, nameOf(ready.from): true}
	for queue := []*v1alpha1.HawserApp{ready.found}; len(queue) > 0; queue = queue[1:] {
		for _, d := range queue[0].Spec.DependsOn {
			name := types.NamespacedName{Namespace: d.Namespace, Name: d.Name}
			if name.Namespace == "" {
				name.Namespace = queue[0].Namespace
			}
			if seen[name] {
				continue
			}
			seen[name] = true
			other, err := find(name)
			if err != nil || !meets(other, d) {
				return link{from: queue[0], to: name, found: other, err: err}
			}
			queue = append(queue, other)
		}
	}
	return ready
}

func meets(app *v1alpha1.HawserApp, d v1alpha1.Dependency) bool {
	if d.Condition == v1alpha1.ConditionSynced {
		return Condition(app, v1alpha1.ConditionSynced).Status == metav1.ConditionTrue
	}
	return Condition(app, v1alpha1.ConditionReady).Status == metav1.ConditionTrue
}

// awaitedApp matches the App that the message of a gate names. Status has no field for it.
var awaitedApp = regexp.MustCompile(`\bwait(?:s|ing) (?:for|until) (?:App |the App |its parent )?([a-z0-9-]+)/([a-z0-9.-]*[a-z0-9])`)

// linkOf returns the link to the App that this one waits for, or else to its unready child.
func linkOf(app *v1alpha1.HawserApp) link {
	switch syncedReason(app) {
	case reason.DependencyNotReady, reason.AwaitingPromotion, reason.AwaitingParent:
		found := awaitedApp.FindStringSubmatch(Condition(app, v1alpha1.ConditionSynced).Message)
		if found != nil && !app.Suspended() {
			return link{from: app, to: types.NamespacedName{Namespace: found[1], Name: found[2]}}
		}
	}
	if child, ok := unreadyChild(app); ok && !isRemote(app) {
		return link{from: app, to: child, isChild: true}
	}
	return link{}
}

// unreadyChild returns the worst of an App's children, unless the App has a failure of its own.
func unreadyChild(app *v1alpha1.HawserApp) (child types.NamespacedName, ok bool) {
	if SyncFailed(app) && syncedReason(app) != reason.PhaseNotReady {
		return child, false
	}
	for _, u := range app.Status.Unhealthy {
		isApp := kube.Ref(u.ObjectRef).GroupKind() == kube.Apps.GroupKind() && u.State != v1alpha1.HealthMissing
		switch {
		case !isApp && IsFailing(u.State):
			return types.NamespacedName{}, false
		case isApp && !ok:
			child = types.NamespacedName{Namespace: u.Namespace, Name: u.Name}
			ok = true
		}
	}
	return child, ok
}

func syncedReason(app *v1alpha1.HawserApp) reason.Reason {
	return reason.Reason(Condition(app, v1alpha1.ConditionSynced).Reason)
}

func isRemote(app *v1alpha1.HawserApp) bool { return app.Spec.Target.KubeconfigSecretRef != nil }

func stepToChild(parent *v1alpha1.HawserApp, child types.NamespacedName) string {
	step := fmt.Sprintf("look at its child with hawser status %s -n %s", child.Name, child.Namespace)
	if isRemote(parent) {
		step += ", in the App's target cluster"
	}
	return step
}

// describe says what is the matter with the App at the end of a link. It is empty if the waiting App's own message says all.
func (l link) describe() Advice {
	switch {
	case l.from == nil:
		return Advice{}
	case apierrors.IsNotFound(l.err):
		return Advice{
			Why:  fmt.Sprintf("App %s does not exist", l.to),
			Next: fmt.Sprintf("create it, or correct its name in the spec of App %s", nameOf(l.from)),
		}
	case l.err != nil:
		return Advice{
			Why:     fmt.Sprintf("the cause may lie in App %s, which cannot be read: %v", l.to, l.err),
			Next:    fmt.Sprintf("ask someone who may run hawser status %s -n %s", l.to.Name, l.to.Namespace),
			Culprit: l.to.String(),
		}
	}

	other := l.found
	why, next := Explain(other)
	switch pin := PinOf(other); {
	case why != "":
		why = fmt.Sprintf("the cause is in App %s, which is %s: %s", l.to, State(other), why)
	case pin != "" && syncedReason(l.from) == reason.AwaitingPromotion:
		why = fmt.Sprintf("App %s is Ready, but pinned to %s, so it takes no new commit", l.to, revision.ShortCommit(pin))
		next = "when it should follow Git again: hawser resume " + arguments(other)
	case syncedReason(l.from) == reason.DependencyNotReady && strings.Contains(Condition(l.from, v1alpha1.ConditionSynced).Message, " at "):
		why = fmt.Sprintf("App %s is Ready, but at commit %s", l.to, revision.ShortCommit(other.Status.Commit))
		next = "wait for its next poll, or have it fetch now with hawser sync " + arguments(other)
	default:
		return Advice{}
	}
	return Advice{Why: why, Next: next, Culprit: l.to.String()}
}
