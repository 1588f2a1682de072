//go:build pods && linux

package pods

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/internal/testenv/node"
)

const (
	agentNamespace = "hawser-system"
	currentImage   = "hawser.test/hawser:current"
)

// agentImage is the last stage of the Dockerfile, without the CA roots: there is no shell, and no /tmp.
func agentImage(name, program string) *node.Image {
	image := &node.Image{Name: name, User: "65532:65532", Entrypoint: []string{"/hawser"}, Cmd: []string{"agent"}}
	image.CopyProgram(program, "/hawser")
	return image
}

// An install is what a user applies: a folder of manifests/, with an image of their own.
type install struct {
	// project is the folder that holds manifests/, and overlay is a folder below that.
	project, overlay string
	image            string
	// patch is a JSON patch for the Deployment, or "".
	patch string
}

var defaultInstall = install{project: root, image: currentImage}

// apply installs or upgrades Hawser, and waits for the rollout.
func (i install) apply(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	check(t, os.CopyFS(filepath.Join(dir, "manifests"), os.DirFS(filepath.Join(i.project, "manifests"))))
	name, tag, _ := strings.Cut(i.image, ":")
	kustomization := fmt.Sprintf("resources: [%s]\n", filepath.Join("manifests", i.overlay))
	kustomization += fmt.Sprintf("images: [{name: hawser, newName: %s, newTag: %s}]\n", name, tag)
	if i.patch != "" {
		kustomization += fmt.Sprintf("patches: [{target: {kind: Deployment, name: hawser}, patch: %q}]\n", i.patch)
	}
	check(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
	// An earlier test's App may have held these objects.
	kubectl(t, "apply", "--server-side", "--force-conflicts", "--kustomize", dir)
	check(t, cluster.AwaitCRD(t.Context(), "hawserapps.hawser.dev"))

	wanted, err := cluster.Client.AppsV1().Deployments(agentNamespace).Get(t.Context(), "hawser", metav1.GetOptions{})
	check(t, err)
	eventually(t, "the rollout of "+i.image, func() bool {
		pods := slices.DeleteFunc(agentPods(t), func(pod corev1.Pod) bool { return exitCode(pod) >= 0 })
		unfinished := func(pod corev1.Pod) bool { return !isReady(pod) || pod.Spec.Containers[0].Image != i.image }
		return len(pods) == int(*wanted.Spec.Replicas) && !slices.ContainsFunc(pods, unfinished)
	})
}

// exitCode is that of a deleted Pod's container, or -1 if the Pod is not deleted or the container has not ended.
func exitCode(pod corev1.Pod) int32 {
	statuses := pod.Status.ContainerStatuses
	if pod.DeletionTimestamp == nil || len(statuses) == 0 || statuses[0].State.Terminated == nil {
		return -1
	}
	return statuses[0].State.Terminated.ExitCode
}

func agentPods(t *testing.T) []corev1.Pod {
	t.Helper()
	return listPods(t, agentNamespace, "")
}

// serial is for a test that installs an agent of its own. That is removed when the test ends.
func serial(t *testing.T) {
	t.Cleanup(func() {
		kubectl(t, "--namespace", agentNamespace, "delete", "--ignore-not-found", "deployment/hawser", "poddisruptionbudget/hawser")
		eventually(t, "the agent's Pods to go", func() bool { return len(agentPods(t)) == 0 })
	})
	checkAgentAtEnd(t)
}

var installShared sync.Once

// parallel is for a test that is served by the default install.
func parallel(t *testing.T) {
	t.Parallel()
	checkAgentAtEnd(t)
	installShared.Do(func() { defaultInstall.apply(t) })
}

// checkAgentAtEnd wants no agent to have crashed, run out of memory or failed its liveness probe.
func checkAgentAtEnd(t *testing.T) {
	t.Cleanup(func() {
		for _, pod := range agentPods(t) {
			equal(t, "restarts of "+pod.Name, 0, restarts(pod))
		}
		if t.Failed() {
			logPods(t, agentNamespace)
		}
	})
}
