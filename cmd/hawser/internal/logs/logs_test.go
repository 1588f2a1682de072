package logs

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/failing"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/internal/kube"
)

var now = time.Unix(1e9, 0)

func ended(code int32, why string) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: why}}
}

func waiting(why string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: why}}
}

func runningFor(d time.Duration) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now.Add(-d))}}
}

// The containers that the tests' Pods are made of.
var statuses = map[string]corev1.ContainerStatus{
	"well":          {State: runningFor(time.Hour), Ready: true, LastTerminationState: ended(1, "Error")},
	"unready":       {State: runningFor(time.Hour), LastTerminationState: ended(1, "Error")},
	"restarted":     {State: runningFor(time.Second), LastTerminationState: ended(137, "OOMKilled")},
	"backing-off":   {State: waiting("CrashLoopBackOff"), LastTerminationState: ended(3, "Error")},
	"dead":          {State: ended(2, "Error"), LastTerminationState: ended(3, "Error")},
	"quitter":       {State: ended(0, "Completed"), LastTerminationState: ended(0, "Completed")},
	"held":          {State: waiting("PodInitializing")},
	"init-done":     {State: ended(0, "Completed"), Ready: true, LastTerminationState: ended(1, "Error")},
	"init-dead":     {State: ended(1, "Error")},
	"init-no-image": {State: waiting("ImagePullBackOff")},
}

func podOf(name string, containers ...string) *corev1.Pod {
	pod := &corev1.Pod{}
	pod.Name = name
	for _, container := range containers {
		status := statuses[container]
		status.Name = container
		if strings.HasPrefix(container, "init") {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Name: container})
			pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses, status)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: container})
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
		}
	}
	return pod
}

func TestTheContainerThatExplainsAFailureIsFirst(t *testing.T) {
	for containers, want := range map[string]string{
		"init-done well":       "container well of Pod p, which is running",
		"well unready":         "container unready of Pod p, which is running, but is not ready",
		"unready restarted":    "container restarted of Pod p (previous run), which exited with code 137 (OOMKilled)",
		"well backing-off":     "container backing-off of Pod p (previous run), which exited with code 3",
		"well dead":            "container dead of Pod p, which exited with code 2",
		"well quitter":         "container quitter of Pod p, which exited with code 0",
		"init-dead held":       "container init-dead of Pod p, which exited with code 1",
		"has-no-status-at-all": "container has-no-status-at-all of Pod p, which has not started",
	} {
		all := containersOf(podOf("p", strings.Fields(containers)...), now)
		if got := all[0].Describe(); got != want || len(all) != len(strings.Fields(containers)) {
			t.Errorf("%s: got %d, and first %q; want %q", containers, len(all), got, want)
		}
	}
}

func TestWhichLogsAreTelling(t *testing.T) {
	of := func(name string, isHook bool, pods ...*corev1.Pod) failing.Finding {
		return failing.Finding{Suspect: failing.Suspect{Ref: kube.Ref{Group: "batch", Kind: "Job", Name: name}, IsHook: isHook}, Pods: pods}
	}
	evictedPod := podOf("evicted", "dead")
	evictedPod.Status.Reason = "Evicted"
	gone, refused := of("gone", true), of("refused", false)
	gone.Gone = true
	refused.Err = errors.New("forbidden")

	sources, notes := telling([]failing.Finding{
		of("web", false, evictedPod, podOf("slow", "well", "unready"), podOf("crash", "init-done", "dead")),
		of("migrate", true, podOf("hook", "init-done", "well")),
		of("pull", false, podOf("stuck", "init-no-image", "held")),
		of("quota", true), gone, refused,
	}, now)

	var got []string
	for _, source := range sources {
		got = append(got, source.Pod.Name+"/"+source.Container)
	}
	want := []string{
		"hook/well", "crash/dead", "slow/unready", "evicted/dead",
		"Pod stuck has no log, since container init-no-image has not started: ImagePullBackOff",
		"Job quota has no Pod, so there is no log", "Job gone has been deleted, and its log with it", "forbidden",
	}
	if diff := cmp.Diff(want, append(got, notes...)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// The client has no connection, so a request would panic.
func TestExplainSendsNoRequestUnlessAPodOrHookHasFailed(t *testing.T) {
	app := &v1alpha1.HawserApp{}
	app.Spec.Target.KubeconfigSecretRef = &v1alpha1.KeyRef{}
	app.Status.Unhealthy = []v1alpha1.Unhealthy{
		{ObjectRef: v1alpha1.ObjectRef{Group: "apps", Kind: "Deployment", Namespace: "a"}, State: v1alpha1.HealthUpdating},
		{ObjectRef: v1alpha1.ObjectRef{Kind: "PersistentVolumeClaim", Namespace: "a"}, State: v1alpha1.HealthDegraded},
		{ObjectRef: v1alpha1.ObjectRef{Group: "hawser.dev", Kind: "HawserApp", Namespace: "a"}, State: v1alpha1.HealthDegraded},
	}
	if excerpt, err := Explain(t.Context(), operate.Client{}, app); excerpt != nil || err != nil {
		t.Errorf("got %v, %v", excerpt, err)
	}
}

func TestEachLine(t *testing.T) {
	long := strings.Repeat("x", 16)
	for log, want := range map[string][]string{
		"":                      nil,
		"a\r\n\nb":              {"a", "", "b"},
		"\xff\n":                {"\uFFFD"},
		long + long + "y\nnext": {long + cutMark, "next"},
	} {
		var got []string
		err := EachLine(strings.NewReader(log), len(long), func(line string) error {
			got = append(got, line)
			return nil
		})
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("%q: %v (-want +got):\n%s", log, err, diff)
		}
	}
}

func TestMatchPods(t *testing.T) {
	all := []kube.Ref{{Kind: "Pod", Name: "db-1"}, {Kind: "Pod", Name: "db-10"}}
	for name, want := range map[string]string{
		"db-1": "[Pod db-1] <nil>", "db": "[Pod db-1 Pod db-10] <nil>", "web": `[] it has no Pod "web": choose from db-1, db-10`,
	} {
		if got := fmt.Sprint(matchPods(all, name)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
