package install

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestTrustIsReadFromTheAgentsArguments(t *testing.T) {
	const installed = "agent --listen=:8080 --leader-elect --namespace=$(POD_NAMESPACE)"
	for _, c := range []struct {
		pods      []string
		namespace string
		want      Trust
	}{
		{nil, "team-a", TrustUnknown},
		{[]string{"proxy"}, "team-a", TrustUnknown},
		{[]string{installed}, "gitops", Trusted},
		{[]string{installed}, "team-a", NotTrusted},
		{[]string{"agent"}, Namespace, Trusted},
		{[]string{installed + " --trusted-namespaces=infra,team-*"}, "team-a", Trusted},
		{[]string{installed + " --shard --trusted-namespaces infra --trusted-namespaces team-a"}, "team-a", Trusted},
		{[]string{installed + " --trusted-namespaces=infra"}, "gitops", NotTrusted},
		{[]string{installed + " --trusted-namespaces=$(TRUSTED)"}, "team-a", TrustUnknown},
		{[]string{installed, installed + " --trusted-namespaces=*"}, "team-a", Trusted},
	} {
		var pods []*corev1.Pod
		for _, args := range c.pods {
			pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Args: strings.Fields(args)}}}}
			pod.Namespace = "gitops"
			pods = append(pods, pod)
		}
		if got := trustAmong(pods, c.namespace); got != c.want {
			t.Errorf("%s under %q: got %d, want %d", c.namespace, c.pods, got, c.want)
		}
	}
}
