package inventory

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/kube"
)

// A Baseline is enough of a live object to tell, from a watch, that it has not changed.
type Baseline struct {
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	Generation      int64     `json:"generation,omitempty"`
	Fingerprint     string    `json:"fingerprint,omitempty"`
	// AppliedAt is [fields.AppliedAt]. An entry has it only if its owner managed all of the manifest's fields then.
	AppliedAt int64 `json:"appliedAt,omitempty"`
}

// generationKinds are the built-in kinds that are known to raise their generation
// at every change of their spec. Others may not: a PriorityClass never does.
var generationKinds = []schema.GroupKind{
	{Group: "apps", Kind: "Deployment"},
	{Group: "apps", Kind: "StatefulSet"},
	{Group: "apps", Kind: "DaemonSet"},
	{Group: "apps", Kind: "ReplicaSet"},
	{Group: "batch", Kind: "Job"},
	{Group: "batch", Kind: "CronJob"},
	{Group: "networking.k8s.io", Kind: "Ingress"},
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"},
	{Group: "policy", Kind: "PodDisruptionBudget"},
	{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
}

// specKinds have a busy status and no generation to trust, so their fingerprint covers their spec.
var specKinds = []schema.GroupKind{
	{Kind: "Service"}, {Kind: "Pod"}, {Kind: "Namespace"}, {Kind: "ResourceQuota"},
	{Kind: "PersistentVolume"}, {Kind: "PersistentVolumeClaim"},
	{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"},
	{Group: "apiregistration.k8s.io", Kind: "APIService"},
}

// DetailFor says how much of an object BaselineOf needs.
func DetailFor(kind schema.GroupKind) kube.Detail {
	if slices.Contains(specKinds, kind) {
		return kube.Full
	}
	return kube.Metadata
}

// BaselineOf returns the baseline of a live object that the given field manager applies.
func BaselineOf(kind schema.GroupKind, object *kube.Object, manager string, humans fields.HumanManagers) Baseline {
	var spec []byte
	if DetailFor(kind) == kube.Full {
		spec = object.Spec
	}
	baseline := Baseline{
		UID:             object.UID,
		ResourceVersion: object.ResourceVersion,
		Generation:      object.Generation,
		Fingerprint:     fields.Fingerprint(&object.ObjectMeta, spec, manager, humans),
	}
	if kind != kube.Secrets.GroupKind() { // A write of stringData changes data, and takes no field of it over.
		baseline.AppliedAt = fields.AppliedAt(&object.ObjectMeta, manager, humans)
	}
	return baseline
}

// Unchanged reports whether an object that had no drift at baseline b certainly has none at baseline now.
func (b Baseline) Unchanged(kind schema.GroupKind, now Baseline) bool {
	switch {
	case b.UID != now.UID:
		return false
	case b.ResourceVersion == now.ResourceVersion:
		return true
	case b.Fingerprint != now.Fingerprint:
		return false
	case slices.Contains(specKinds, kind):
		return true
	}
	trusted := slices.Contains(generationKinds, kind) || !scheme.Scheme.IsGroupRegistered(kind.Group)
	return trusted && b.Generation > 0 && b.Generation == now.Generation
}

// Intact reports whether managedFields prove that only controllers have written to an object, and only to fields of their own.
func (e Entry) Intact(now Baseline) bool {
	sameFields := e.AppliedAt != 0 && e.AppliedAt == now.AppliedAt && e.Fingerprint == now.Fingerprint
	return sameFields && e.UID == now.UID && e.Generation == now.Generation // A new order of a list moves no field.
}
