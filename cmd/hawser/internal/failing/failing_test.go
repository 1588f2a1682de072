package failing

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/kube"
)

func TestSuspects(t *testing.T) {
	job := func(name string) v1alpha1.ObjectRef {
		return v1alpha1.ObjectRef{Group: "batch", Kind: "Job", Namespace: "shop", Name: name}
	}
	synced := func(why, message string) []metav1.Condition {
		return []metav1.Condition{{Type: v1alpha1.ConditionSynced, Status: metav1.ConditionFalse, Reason: why, Message: message}}
	}
	steps := []v1alpha1.Step{{Hooks: []v1alpha1.HookRun{
		{ObjectRef: job("done"), Result: v1alpha1.StepSucceeded}, {ObjectRef: job("broken"), Result: v1alpha1.StepFailed},
		{ObjectRef: job("busy"), Result: v1alpha1.StepRunning}, {ObjectRef: job("later"), Result: v1alpha1.StepPending},
	}}}
	unhealthy := []v1alpha1.Unhealthy{
		{ObjectRef: job("gone"), State: v1alpha1.HealthMissing}, {ObjectRef: job("broken"), State: v1alpha1.HealthDegraded},
		{ObjectRef: job("slow"), State: v1alpha1.HealthUpdating},
	}
	for name, c := range map[string]struct {
		status v1alpha1.Status
		want   []string
	}{
		"nothing": {},
		"objects": {v1alpha1.Status{Unhealthy: unhealthy}, []string{"broken failed", "slow"}},
		"hooks come first, and once": {
			v1alpha1.Status{Steps: steps, Unhealthy: unhealthy}, []string{"broken hook failed", "busy hook", "slow"},
		},
		"a hook that is late": {
			v1alpha1.Status{Steps: steps, Conditions: synced("HookTimeout", "")}, []string{"broken hook failed", "busy hook failed"},
		},
		"a hook that only the message names": {
			v1alpha1.Status{Conditions: synced("HookFailed", "PreDelete hook Job shop/back.up-1 (a.yaml:1) has failed")},
			[]string{"back.up-1 hook failed"},
		},
	} {
		var got []string
		for _, s := range Suspects(&v1alpha1.HawserApp{Status: c.status}) {
			got = append(got, s.Ref.Name+map[bool]string{true: " hook"}[s.IsHook]+map[bool]string{true: " failed"}[s.Failed])
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOnlyAnObjectsOwnPodsAreCollected(t *testing.T) {
	owned := func(kind, name, owner string) object {
		return object{ref: kube.Ref{Kind: kind, Name: name}, uid: types.UID(name), owners: []metav1.OwnerReference{{UID: types.UID(owner)}}}
	}
	pod := func(name, owner string, ready corev1.ConditionStatus, created int64) object {
		o := owned("Pod", name, owner)
		o.pod = &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}}}
		o.pod.Name = name
		o.pod.CreationTimestamp = metav1.NewTime(time.Unix(created, 0))
		return o
	}
	web := owned("Deployment", "web", "set") // Its owner is its own child.
	candidates := []object{
		web, owned("ReplicaSet", "set", "web"),
		pod("older", "set", corev1.ConditionFalse, 1), pod("newer", "set", corev1.ConditionFalse, 2),
		pod("ready", "set", corev1.ConditionTrue, 3), pod("stranger", "other", corev1.ConditionFalse, 4),
	}
	for isHook, want := range map[bool]string{false: "[ReplicaSet set] [newer older]", true: "[ReplicaSet set] [ready newer older]"} {
		finding := Finding{Suspect: Suspect{IsHook: isHook}}
		finding.collect(web, candidates)
		var pods []string
		for _, pod := range finding.Pods {
			pods = append(pods, pod.Name)
		}
		if got := fmt.Sprint(finding.Owned, pods); got != want {
			t.Errorf("hook %v: got %s, want %s", isHook, got, want)
		}
	}
}
