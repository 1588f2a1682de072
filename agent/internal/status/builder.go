// Package status turns what happened to an App into its status and its Events.
// It does no I/O: the agent records results in a [Builder], and writes what comes out.
//
// Each of three conditions has one source. Synced comes from the last sync
// (sync.go), Drifted from comparisons (drift.go) and Healthy from the watches
// (health.go). Ready, Reconciling and Stalled are derived from those (summary.go).
package status

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
)

// A Builder holds the status that one App should have, and the Events that are yet to be sent.
type Builder struct {
	app *v1alpha1.HawserApp
	// status is nil from DropCopy until SetApp.
	status *v1alpha1.Status
	events []Event
	// announced is the health that the last Event told of.
	announced v1alpha1.Health
}

// NewBuilder returns a builder that starts from the App's stored status. Readers find the agent's heartbeat in agentNamespace.
func NewBuilder(app *v1alpha1.HawserApp, owner ownership.Owner, agentNamespace string) *Builder {
	b := &Builder{app: app, status: app.Status.DeepCopy(), announced: app.Status.Health}
	b.status.ID = owner.ID()
	b.status.Instance = owner.Instance
	b.status.AgentNamespace = agentNamespace
	return b
}

// SetApp names the version of the App that the following results are about.
func (b *Builder) SetApp(app *v1alpha1.HawserApp) {
	if b.status == nil {
		b.status = b.app.Status.DeepCopy()
	}
	b.app = app
}

// DropCopy frees the builder's status if the App has the same, as it does nearly all the time. The next call has to be SetApp.
func (b *Builder) DropCopy() {
	if equality.Semantic.DeepEqual(b.status, &b.app.Status) {
		b.status = nil
	}
}

// Status returns the status so far. The caller must not change it.
func (b *Builder) Status() *v1alpha1.Status { return b.status }

// Clone returns a builder with a copy of the status, and no Events.
func (b *Builder) Clone() *Builder {
	return &Builder{app: b.app, status: b.status.DeepCopy(), announced: b.announced}
}

// ResyncRequested reports whether the App asks for a resync that is not handled yet.
func (b *Builder) ResyncRequested() bool { return ResyncRequested(b.app, b.status) }

// MarkObserved says that the App's spec and its resync annotation have been acted on.
func (b *Builder) MarkObserved() {
	b.status.ObservedGeneration = b.app.Generation
	b.status.LastHandledResync = cmp.Or(b.app.Annotations[v1alpha1.ResyncAnnotation], b.status.LastHandledResync)
}

// SetWindow shows the window that holds a change back, or with nil that none does.
func (b *Builder) SetWindow(window *v1alpha1.ClosedWindow) { b.status.Window = window }

// MarkUnknown says that the App's objects cannot be looked at. What was last known of them stays.
func (b *Builder) MarkUnknown(cause error) {
	for _, kind := range []string{v1alpha1.ConditionHealthy, v1alpha1.ConditionDrifted} {
		if b.condition(kind).Status != "" {
			b.set(kind, metav1.ConditionUnknown, string(reason.Of(cause)), "")
		}
	}
}

// ClearObjects drops what status says of objects that are no longer the App's.
func (b *Builder) ClearObjects() {
	s := b.status
	s.Health = ""
	s.Unhealthy = nil
	s.UnhealthyCount = 0
	s.Drift = nil
	s.DriftCount = 0
	s.HeldPrune = nil
	s.InventorySerial = 0
	meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionHealthy)
	meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionDrifted)
}

// TakeEvents returns the Events that are to be sent, and forgets them.
func (b *Builder) TakeEvents() []Event {
	events := b.events
	b.events = nil
	return events
}

func (b *Builder) emit(e Event) { b.events = append(b.events, e) }

func (b *Builder) condition(kind string) metav1.Condition { return conditionOf(b.status, kind) }

func (b *Builder) set(kind string, status metav1.ConditionStatus, why, message string) {
	meta.SetStatusCondition(&b.status.Conditions, metav1.Condition{
		Type:               kind,
		Status:             status,
		Reason:             why,
		Message:            message,
		ObservedGeneration: b.app.Generation,
		LastTransitionTime: Now(),
	})
}

// Now has the precision that the server stores, so that a status which is read back equals the one that was written.
func Now() metav1.Time { return metav1.Now().Rfc3339Copy() }
