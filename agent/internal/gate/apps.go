package gate

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/ownership"
)

// maxDepth bounds the walk up a tree of Apps, whose marks anyone can write in a circle.
const maxDepth = 16

// Apps finds the Apps of one agent.
type Apps struct {
	// Instance is the agent's --instance.
	Instance string
	// Lookup returns an App, or nil if it does not exist.
	Lookup func(types.NamespacedName) *v1alpha1.HawserApp
}

// NameOf returns an App's namespace and name.
func NameOf(app *v1alpha1.HawserApp) types.NamespacedName {
	return types.NamespacedName{Namespace: app.Namespace, Name: app.Name}
}

// Owner returns the App that has applied an App, or nil. That of a root which holds itself is nil too.
func (a Apps) Owner(app *v1alpha1.HawserApp) *v1alpha1.HawserApp {
	owner, ok := ownership.ParseOwner(app.Annotations[ownership.OwnerAnnotation])
	name := types.NamespacedName{Namespace: owner.Namespace, Name: owner.Name}
	if !ok || owner.Instance != a.Instance || app.Labels[ownership.AppLabel] != owner.ID() || name == NameOf(app) {
		return nil
	}
	return a.Lookup(name)
}

// SelfAndOwners yields an App, the one that has applied it, and so on up.
func (a Apps) SelfAndOwners(app *v1alpha1.HawserApp) iter.Seq[*v1alpha1.HawserApp] {
	return func(yield func(*v1alpha1.HawserApp) bool) {
		for depth := 0; depth <= maxDepth && app != nil && yield(app); depth++ {
			app = a.Owner(app)
		}
	}
}

// Descends reports whether an App was applied by another, or by an App that descends from it.
func (a Apps) Descends(app, from *v1alpha1.HawserApp) bool {
	for range maxDepth {
		app = a.Owner(app)
		if app == nil {
			return false
		}
		if NameOf(app) == NameOf(from) {
			return true
		}
	}
	return false
}

// GitHostOf returns the first entry of an App's spec.notify that is a Git host, or nil.
func GitHostOf(app *v1alpha1.HawserApp) *v1alpha1.Notify {
	for i, entry := range app.Spec.Notify {
		if slices.Contains([]v1alpha1.NotifyType{v1alpha1.NotifyGitHub, v1alpha1.NotifyGitLab, v1alpha1.NotifyGitea}, entry.Type) {
			return &app.Spec.Notify[i]
		}
	}
	return nil
}
