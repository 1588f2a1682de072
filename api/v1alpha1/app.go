package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Annotations that steer an App. They are not part of the spec so that they
// also work on an App that is itself kept in Git.
const (
	// ResyncAnnotation asks, with any new value, for a fetch and a full comparison.
	ResyncAnnotation = "hawser.dev/resync"
	// ConfirmPruneAnnotation deletes the held set whose token it carries.
	ConfirmPruneAnnotation = "hawser.dev/confirm-prune"
	// PinAnnotation keeps the App on the revision that it names, or on a commit with today's settings.
	PinAnnotation = "hawser.dev/pin"
	// ForceAnnotation takes a pin past closed windows, if it has the pin's value.
	ForceAnnotation = "hawser.dev/force"
	// ApproveAnnotation applies the plan whose token it carries.
	ApproveAnnotation = "hawser.dev/approve"
	// RenewCertificatesAnnotation has a chart generate its certificates anew, with any new value.
	RenewCertificatesAnnotation = "hawser.dev/renew-certificates"
	// AwaitedAnnotation has the App record each commit at once, until the time in RFC 3339 that it carries.
	// Otherwise an App of a large repository may be late to record a commit that does not touch it.
	AwaitedAnnotation = "hawser.dev/awaited-until"
	// SuspendAnnotation suspends the App; its value says why.
	SuspendAnnotation = "hawser.dev/suspend"
)

// SpecDigestAnnotation is written by a parent on each child App, together with its spec. It tells the child which commits its spec is from.
const SpecDigestAnnotation = "hawser.dev/spec-digest"

// Finalizer keeps an App until its objects are deleted or orphaned.
const Finalizer = "hawser.dev/finalizer"

// HeartbeatLease names the Lease that a running agent renews, in an App's status.agentNamespace. Any user may read it.
const HeartbeatLease = "hawser-heartbeat"

// HawserApp keeps a set of objects equal to a folder in Git, to an OCI artifact or to a chart.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=happ
// +kubebuilder:printcolumn:name="Synced",type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].status`
// +kubebuilder:printcolumn:name="Health",type=string,JSONPath=`.status.conditions[?(@.type=="Healthy")].reason`
// +kubebuilder:printcolumn:name="Drifted",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Commit",type=string,JSONPath=`.status.shortCommit`
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.status.objects`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`,priority=1
// +kubebuilder:printcolumn:name="Path",type=string,JSONPath=`.spec.source.path`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type HawserApp struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec Spec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status Status `json:"status,omitempty,omitzero"`
}

// HawserAppList is a list of Apps.
//
// +kubebuilder:object:root=true
type HawserAppList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HawserApp `json:"items"`
}

// Suspended reports whether the spec or the annotation suspends the App.
func (a *HawserApp) Suspended() bool {
	_, annotated := a.Annotations[SuspendAnnotation]
	return a.Spec.Suspend || annotated
}
