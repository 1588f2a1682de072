// Package fleet looks at many Apps at once: which of them need a person, for what cause, and which promote to each other.
// It does no I/O. The web page and hawser overview both show what it finds.
package fleet

import (
	"cmp"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/appsource"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/source"
)

// The values of App.Sync and App.Health that are not the reason of a condition.
const (
	syncRunning   = "Syncing"
	syncPending   = "Pending"
	healthUnknown = "Unknown"
)

// An App is what is kept of each App of a fleet. It does not change once it is made.
type App struct {
	// Key is NAMESPACE/NAME, as are all names of Apps in this package.
	Key string `json:"key"`
	// State is one word for the whole App. Sync and Health tell its two halves apart.
	State  string `json:"state"`
	Sync   string `json:"sync"`
	Health string `json:"health"`
	// Flags are Drifted and Pinned.
	Flags []string `json:"flags,omitempty"`
	Held  bool     `json:"held,omitempty"`
	// Suspended is true whatever the state, which may be another.
	Suspended bool `json:"suspended,omitempty"`
	// Waits says what a change waits for at a gate, and Until when that ends, if it ends by itself.
	Waits string    `json:"waits,omitempty"`
	Until time.Time `json:"until,omitzero"`

	Commit     string `json:"commit,omitempty"`
	Revision   string `json:"revision,omitempty"`
	Chart      string `json:"chart,omitempty"`
	Repository string `json:"repository"`

	Labels map[string]string `json:"labels,omitempty"`
	// Cluster is the App's kubeconfig Secret, or empty for the cluster that the App is in.
	Cluster string `json:"cluster,omitempty"`
	// Parent is the App that applied this one.
	Parent string `json:"parent,omitempty"`

	// AgentNote says that no agent is running, or that this cannot be told.
	AgentNote string `json:"-"`

	namespace string
	problems  []problem
	// children and dependencies are those that may be the real cause of this App's state.
	children, dependencies []string
	promotion              *v1alpha1.Promotion
}

// Summarize takes a qualified App.
func Summarize(app *v1alpha1.HawserApp) *App {
	a := &App{
		Key:          keyOf(app.Namespace, app.Name),
		State:        operate.State(app),
		Sync:         syncOf(app),
		Health:       healthOf(app),
		Held:         app.Status.HeldPrune != nil,
		Suspended:    app.Suspended(),
		Commit:       app.Status.ShortCommit,
		Revision:     app.Status.Revision,
		Chart:        operate.DescribeChart(app.Status.Chart),
		Repository:   source.Redact(appsource.Of(app).URL),
		Labels:       maps.Clone(app.Labels),
		Parent:       parentOf(app),
		AgentNote:    operate.AgentNote(app),
		namespace:    app.Namespace,
		problems:     problemsOf(app),
		children:     unreadyChildren(app),
		dependencies: awaitedDependencies(app),
		promotion:    app.Spec.Promotion,
	}
	delete(a.Labels, ownership.AppLabel) // It is a hash that stands for the parent.
	if app.Status.DriftCount > 0 {
		a.Flags = append(a.Flags, "Drifted")
	}
	if operate.PinOf(app) != "" {
		a.Flags = append(a.Flags, "Pinned")
	}
	if ref := app.Spec.Target.KubeconfigSecretRef; ref != nil {
		a.Cluster = keyOf(app.Namespace, ref.Name)
	}
	if reason.Reason(a.Sync).Action() == reason.Gate {
		a.Waits = describeWait(app)
		a.Until = endOfWait(&app.Status)
	}
	return a
}

func keyOf(namespace, name string) string { return namespace + "/" + name }

// syncOf says how the last sync went, whatever the health of the objects.
func syncOf(app *v1alpha1.HawserApp) string {
	synced := operate.Condition(app, v1alpha1.ConditionSynced)
	switch {
	case operate.State(app) == operate.StateNoAgent:
		return operate.StateNoAgent
	case app.DeletionTimestamp != nil:
		return operate.State(app)
	case operate.RunningStage(app) != "":
		return syncRunning
	case synced.Status == "" || app.Status.ObservedGeneration != app.Generation:
		return syncPending
	case synced.Status == metav1.ConditionTrue:
		return v1alpha1.ConditionSynced
	}
	return synced.Reason
}

// healthOf goes by the condition, since status.health keeps its last value while the objects cannot be seen.
func healthOf(app *v1alpha1.HawserApp) string {
	healthy := operate.Condition(app, v1alpha1.ConditionHealthy)
	if healthy.Status == "" || healthy.Status == metav1.ConditionUnknown {
		return healthUnknown
	}
	return cmp.Or(string(app.Status.Health), healthUnknown)
}

func parentOf(app *v1alpha1.HawserApp) string {
	owner, ok := ownership.ParseOwner(app.Annotations[ownership.OwnerAnnotation])
	if !ok || (owner.Namespace == app.Namespace && owner.Name == app.Name) { // A root may hold itself.
		return ""
	}
	return keyOf(owner.Namespace, owner.Name)
}

func describeWait(app *v1alpha1.HawserApp) string {
	synced := operate.Condition(app, v1alpha1.ConditionSynced)
	if plan := app.Status.Plan; plan != nil && synced.Reason == string(reason.AwaitingApproval) {
		return "a person has to approve " + operate.DescribePlan(plan)
	}
	return synced.Message
}

func endOfWait(s *v1alpha1.Status) time.Time {
	switch {
	case s.Window != nil:
		return s.Window.Until.Time
	case s.Promotion != nil && s.Promotion.Until != nil:
		return s.Promotion.Until.Time
	}
	return time.Time{}
}

// awaitedDependencies returns the Apps of dependsOn, while the App waits for any of them.
func awaitedDependencies(app *v1alpha1.HawserApp) (keys []string) {
	if operate.Condition(app, v1alpha1.ConditionSynced).Reason != string(reason.DependencyNotReady) {
		return nil
	}
	for _, dependency := range app.Spec.DependsOn {
		keys = append(keys, keyOf(cmp.Or(dependency.Namespace, app.Namespace), dependency.Name))
	}
	return keys
}

// unreadyChildren returns the Apps among an App's unhealthy objects, unless another of its objects is failing too.
func unreadyChildren(app *v1alpha1.HawserApp) (keys []string) {
	if app.Spec.Target.KubeconfigSecretRef != nil { // Children in another cluster are not of this fleet.
		return nil
	}
	for _, object := range app.Status.Unhealthy {
		isApp := object.Group == v1alpha1.GroupVersion.Group && object.Kind == v1alpha1.Kind
		isItself := object.Namespace == app.Namespace && object.Name == app.Name
		switch {
		case isApp && !isItself:
			keys = append(keys, keyOf(object.Namespace, object.Name))
		case !isApp && object.State != v1alpha1.HealthUpdating:
			return nil
		}
	}
	return keys
}
