package failing

import (
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/reason"
)

// A Suspect is an object that an App's status names as not ready, or a hook that has not succeeded.
type Suspect struct {
	Ref    kube.Ref
	IsHook bool
	// Failed is false of one that may still get ready, or end well, by waiting.
	Failed bool
}

// Suspects returns what an App's status blames, the hooks first. It sends no request.
func Suspects(app *v1alpha1.HawserApp) []Suspect {
	suspects := hooksOf(app)
	for _, u := range app.Status.Unhealthy {
		ref := kube.Ref(u.ObjectRef)
		isListed := slices.ContainsFunc(suspects, func(s Suspect) bool { return s.Ref == ref })
		if !isListed && u.State != v1alpha1.HealthMissing {
			suspects = append(suspects, Suspect{Ref: ref, Failed: operate.IsFailing(u.State)})
		}
	}
	return suspects
}

// hooksOf returns the hooks that run or have failed.
func hooksOf(app *v1alpha1.HawserApp) (hooks []Suspect) {
	synced := operate.Condition(app, v1alpha1.ConditionSynced)
	isLate := reason.Reason(synced.Reason) == reason.HookTimeout
	for _, step := range app.Status.Steps {
		for _, hook := range step.Hooks {
			if hook.Result == v1alpha1.StepFailed || hook.Result == v1alpha1.StepRunning {
				failed := hook.Result == v1alpha1.StepFailed || isLate
				hooks = append(hooks, Suspect{Ref: kube.Ref(hook.ObjectRef), IsHook: true, Failed: failed})
			}
		}
	}
	if len(hooks) == 0 {
		return hooksInMessage(synced)
	}
	return hooks
}

var hookInMessage = regexp.MustCompile(`\bhook (Job|Pod) ([a-z0-9-]+)/([a-z0-9.-]*[a-z0-9])`)

// hooksInMessage is for the hooks that status.steps lacks: those of an older agent, of a deletion, and of a superseded revision.
func hooksInMessage(synced metav1.Condition) (hooks []Suspect) {
	why := reason.Reason(synced.Reason)
	if why != reason.HookFailed && why != reason.HookTimeout && why != reason.Waiting {
		return nil
	}
	for _, found := range hookInMessage.FindAllStringSubmatch(synced.Message, -1) {
		ref := kube.Ref{Kind: found[1], Namespace: found[2], Name: found[3]}
		if ref.Kind == "Job" {
			ref.Group = "batch"
		}
		hooks = append(hooks, Suspect{Ref: ref, IsHook: true, Failed: why != reason.Waiting})
	}
	return hooks
}

// MayHavePods reports whether the suspect is a Pod, or of a kind that may own one.
func (s Suspect) MayHavePods() bool {
	if s.Ref.GroupKind() == kube.Apps.GroupKind() { // A child App has a status of its own to go by.
		return false
	}
	return s.Ref.GroupKind() == kube.Pods.GroupKind() || len(operate.ChildKinds(s.Ref)) > 0
}
