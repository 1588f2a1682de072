package agent

import (
	"encoding/json"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
)

// decodeApp never fails, so that one odd App cannot break the watch of all.
// The schema lets through a few values that Go cannot read, such as an odd time in status.
func decodeApp(data []byte) *v1alpha1.HawserApp {
	object := new(v1alpha1.HawserApp)
	if json.Unmarshal(data, object) != nil {
		object = decodeReadableParts(data)
	}
	object.TypeMeta = metav1.TypeMeta{}
	object.ManagedFields = nil
	delete(object.Annotations, "kubectl.kubernetes.io/last-applied-configuration")
	shareStrings(object)
	return object.DeepCopy() // The decoder's slices have room to spare, and thousands of Apps are kept.
}

// shareStrings has the Apps share one copy of each text that most of them have in common.
func shareStrings(object *v1alpha1.HawserApp) {
	share := func(texts ...*string) {
		for _, text := range texts {
			*text = unique.Make(*text).Value()
		}
	}
	s := &object.Status
	share(&object.Namespace, &object.Spec.Source.URL, &s.Commit, &s.AttemptedCommit, &s.AgentNamespace)
	for i := range s.Conditions {
		share(&s.Conditions[i].Type, &s.Conditions[i].Reason, &s.Conditions[i].Message)
	}
	for i := range s.History {
		share(&s.History[i].Commit, &s.History[i].Author, &s.History[i].Subject, &s.History[i].Result)
	}
}

func decodeReadableParts(data []byte) *v1alpha1.HawserApp {
	var parts struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     json.RawMessage   `json:"spec"`
		Status   json.RawMessage   `json:"status"`
	}
	_ = json.Unmarshal(data, &parts)
	object := &v1alpha1.HawserApp{ObjectMeta: parts.Metadata}
	if json.Unmarshal(parts.Spec, &object.Spec) != nil {
		object.Spec = v1alpha1.Spec{DeletionPolicy: v1alpha1.DeletionPolicyOrphan}
	}
	if json.Unmarshal(parts.Status, &object.Status) != nil {
		object.Status = v1alpha1.Status{}
	}
	return object
}
