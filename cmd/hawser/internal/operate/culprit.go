package operate

import (
	"cmp"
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

// Advise is [Explain] that follows the cause into other Apps. It sends no request unless the App waits for one, or has an unready child.
func (c Client) Advise(ctx context.Context, app *v1alpha1.HawserApp) Advice {
	return c.Lookup(ctx).Advise(app)
}

// Advise is [Client.Advise] for many Apps, which share what is looked up.
func (find Lookup) Advise(app *v1alpha1.HawserApp) Advice {
	why, next := Explain(app)
	advice := Advice{Why: why, Next: next}
	if state := State(app); state == StateReady || state == StateNoAgent || state == statePending {
		return advice
	}
	for _, l := range slices.Backward(find.follow(app)) {
		if cause := l.describe(why); cause.Why != "" {
			cause.Why = why + "\n" + cause.Why
			return cause
		}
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
	from    *v1alpha1.HawserApp
	to      types.NamespacedName
	isChild bool
	// found is the other App, unless err says why it could not be read.
	found *v1alpha1.HawserApp
	err   error
}

// follow returns the way from an App to the cause of its state.
func (find Lookup) follow(app *v1alpha1.HawserApp) (way []link) {
	seen := []types.NamespacedName{nameOf(app)}
	for range maxCauseDepth {
		next, ok := linkOf(app)
		if !ok || slices.Contains(seen, next.to) {
			break
		}
		next.found, next.err = find(next.to)
		if next.err == nil && State(next.found) == StateReady && syncedReason(app) == reason.DependencyNotReady {
			next = find.behind(next)
		}
		seen = append(seen, next.to)
		way = append(way, next)
		if next.err != nil {
			break
		}
		app = next.found
	}
	return way
}

// behind is for a dependency that is Ready. The Apps that it depends on count too, and the agent does not name those of
// another namespace. It returns a link to the first of them that is not Ready, or else the link that it was given.
func (find Lookup) behind(ready link) link {
	seen := map[types.NamespacedName]bool{ready.to: true, nameOf(ready.from): true}
	for queue := []*v1alpha1.HawserApp{ready.found}; len(queue) > 0; queue = queue[1:] {
		for _, d := range queue[0].Spec.DependsOn {
			name := types.NamespacedName{Namespace: cmp.Or(d.Namespace, queue[0].Namespace), Name: d.Name}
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

// These match the App that the message of a gate names, since status has no field for it. A group's members share a namespace.
var (
	awaitedApp    = regexp.MustCompile(`\bwait(?:s|ing) (?:for|until) (?:App |the App |its parent )?([a-z0-9-]+)/([a-z0-9.-]+)`)
	awaitedMember = regexp.MustCompile(` at a time, and waits for ([a-z0-9.-]+)`)
)

// linkOf returns the link to the App that this one waits for at a gate, or else to its unready child.
func linkOf(app *v1alpha1.HawserApp) (link, bool) {
	if syncedReason(app).Action() != reason.Gate || app.Suspended() {
		child, ok := unreadyChild(app)
		return link{from: app, to: child, isChild: true}, ok && !isRemote(app)
	}
	message := Condition(app, v1alpha1.ConditionSynced).Message
	if found := awaitedApp.FindStringSubmatch(message); found != nil {
		return link{from: app, to: types.NamespacedName{Namespace: found[1], Name: found[2]}}, true
	}
	if found := awaitedMember.FindStringSubmatch(message); found != nil {
		return link{from: app, to: types.NamespacedName{Namespace: app.Namespace, Name: found[1]}}, true
	}
	return link{}, false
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

// describe says what is the matter with the App at the end of a link, beyond what has been said. It is empty if nothing is.
func (l link) describe(said string) Advice {
	switch {
	case apierrors.IsNotFound(l.err) && l.isChild:
		return Advice{} // Its parent has yet to notice.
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
	case State(l.found) == StateReady:
		return l.describeReady()
	}
	why, next := Explain(l.found)
	advice := Advice{Why: fmt.Sprintf("the cause is in App %s, which is %s", l.to, State(l.found)), Next: next, Culprit: l.to.String()}
	if !strings.Contains(said, why) { // A parent's message quotes its child's.
		advice.Why += ": " + why
	}
	return advice
}

// describeReady says why an App is waited for although it is Ready.
func (l link) describeReady() Advice {
	waits := syncedReason(l.from)
	wantsCommit := waits == reason.DependencyNotReady && strings.Contains(Condition(l.from, v1alpha1.ConditionSynced).Message, " at ")
	advice := Advice{Culprit: l.to.String()}
	switch pin := PinOf(l.found); {
	case pin != "" && (waits == reason.AwaitingPromotion || wantsCommit):
		advice.Why = fmt.Sprintf("App %s is Ready, but pinned to %s, so it takes no new commit", l.to, revision.ShortCommit(pin))
		advice.Next = "when it should follow Git again: hawser resume " + arguments(l.found)
	case wantsCommit:
		advice.Why = fmt.Sprintf("App %s is Ready, but at commit %s", l.to, revision.ShortCommit(l.found.Status.Commit))
		advice.Next = "wait for its next poll, or have it fetch now with hawser sync " + arguments(l.found)
	case waits == reason.DependencyNotReady && len(l.found.Spec.DependsOn) > 0:
		advice.Why = fmt.Sprintf("App %s is Ready, but an App that it depends on may not have this commit yet", l.to)
		advice.Next = "wait for the next poll of the Apps in its spec.dependsOn"
	default:
		return Advice{}
	}
	return advice
}
