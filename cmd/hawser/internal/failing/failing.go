// Package failing finds the Pods behind an App's failure, so that their logs and Events can be read.
//
// It starts from the few objects and hooks that the App's status names, and follows ownerReferences down from those.
// So its cost does not grow with the App.
package failing

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
)

// A Finding is what lies below a suspect.
type Finding struct {
	Suspect
	// Gone is true if the object no longer exists.
	Gone bool
	// Owned are the objects between it and its Pods, such as ReplicaSets.
	Owned []kube.Ref
	// Pods are those that are not ready, and for a hook those that have not succeeded. The newest is first.
	Pods []*corev1.Pod
	// Err says why some of that could not be read.
	Err error
}

// Find looks below each suspect, in the cluster that holds it. What cannot be read is in a finding's Err.
func Find(ctx context.Context, cluster *kube.Client, suspects []Suspect) []Finding {
	f := finder{cluster: cluster, started: time.Now(), lists: map[listKey]listResult{}}
	findings := make([]Finding, len(suspects))
	for i, suspect := range suspects {
		findings[i].Suspect = suspect
		if suspect.MayHavePods() {
			findings[i].Err = f.fill(ctx, &findings[i])
		}
	}
	return findings
}

// A finder makes each list once, however many suspects need it.
type finder struct {
	cluster *kube.Client
	started time.Time
	lists   map[listKey]listResult
}

type listKey struct{ kind, namespace, labels string }

type listResult struct {
	objects []object
	err     error
}

// An object is one that may be owned. pod is set only for a Pod that has not succeeded.
type object struct {
	ref    kube.Ref
	uid    types.UID
	owners []metav1.OwnerReference
	pod    *corev1.Pod
}

func (f finder) fill(ctx context.Context, finding *Finding) error {
	ref := finding.Ref
	resource, err := f.cluster.Find(ctx, ref.GroupKind().WithVersion(""), f.started)
	if err != nil {
		return fmt.Errorf("read %s: %w", ref, err)
	}
	data, err := f.cluster.Get(ctx, resource.At(ref.Namespace, ref.Name), kube.Full)
	if apierrors.IsNotFound(err) {
		finding.Gone = true
		return nil
	} else if err != nil {
		return fmt.Errorf("read %s: %w", ref, err)
	}
	top, err := decode(resource, data)
	if err != nil {
		return fmt.Errorf("read %s: %w", ref, err)
	}

	var candidates []object
	var firstErr error
	for _, kind := range operate.ChildKinds(ref) {
		list := f.list(ctx, listKey{kind: kind, namespace: ref.Namespace, labels: selectorOf(ref, data)})
		candidates = append(candidates, list.objects...)
		if firstErr == nil {
			firstErr = list.err
		}
	}
	finding.collect(top, candidates)
	return firstErr
}

// collect takes in an object's descendants among the candidates.
func (f *Finding) collect(top object, candidates []object) {
	byOwner := map[types.UID][]object{}
	for _, o := range candidates {
		for _, owner := range o.owners {
			byOwner[owner.UID] = append(byOwner[owner.UID], o)
		}
	}
	for queue := []object{top}; len(queue) > 0; queue = queue[1:] {
		o := queue[0]
		switch {
		case o.pod != nil && (f.IsHook || isUnready(o.pod)):
			f.Pods = append(f.Pods, o.pod)
		case o.ref.Kind != kube.Pods.Kind && o.uid != top.uid:
			f.Owned = append(f.Owned, o.ref)
		}
		queue = append(queue, byOwner[o.uid]...)
		delete(byOwner, o.uid) // So that a cycle of owners ends.
	}
	slices.SortStableFunc(f.Pods, func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
}

func isUnready(pod *corev1.Pod) bool {
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	return pod.DeletionTimestamp == nil && !slices.ContainsFunc(pod.Status.Conditions, isReady)
}

// selectorOf returns the labels that a built-in workload's children have, or "" if they may have any.
func selectorOf(ref kube.Ref, data []byte) string {
	workload, err := kube.Decode[struct {
		Spec struct{ Selector *metav1.LabelSelector }
	}](data, nil)
	if err != nil || workload.Spec.Selector == nil || (ref.Group != "apps" && ref.Group != "batch") {
		return ""
	}
	selector, err := metav1.LabelSelectorAsSelector(workload.Spec.Selector)
	if err != nil {
		return ""
	}
	return selector.String()
}

func (f finder) list(ctx context.Context, key listKey) listResult {
	if result, ok := f.lists[key]; ok {
		return result
	}
	var result listResult
	resource, err := f.cluster.Find(ctx, schema.ParseGroupKind(key.kind).WithVersion(""), f.started)
	if err == nil {
		options := kube.ListOptions{Labels: key.labels, Detail: kube.Metadata}
		if resource == kube.Pods {
			options.Detail = kube.Full
		}
		_, err = f.cluster.List(ctx, resource.At(key.namespace, ""), options, func(data []byte) error {
			o, err := decode(resource, data)
			result.objects = append(result.objects, o)
			return err
		})
	}
	if err != nil {
		result.err = fmt.Errorf("list %s in namespace %s: %w", key.kind, key.namespace, err)
	}
	f.lists[key] = result
	return result
}

func decode(resource kube.Resource, data []byte) (object, error) {
	decoded, err := kube.Decode[kube.Object](data, nil)
	if err != nil {
		return object{}, err
	}
	o := object{
		ref: kube.Ref{Group: resource.Group, Kind: resource.Kind, Namespace: decoded.Namespace, Name: decoded.Name},
		uid: decoded.UID, owners: decoded.OwnerReferences,
	}
	if resource != kube.Pods {
		return o, nil
	}
	pod, err := kube.Decode[corev1.Pod](data, nil)
	if err == nil && pod.Status.Phase != corev1.PodSucceeded {
		o.pod = pod
	}
	return o, err
}

// RefOf returns the ref of a Pod.
func RefOf(pod *corev1.Pod) kube.Ref {
	return kube.Ref{Kind: kube.Pods.Kind, Namespace: pod.Namespace, Name: pod.Name}
}
