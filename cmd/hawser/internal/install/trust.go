package install

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/internal/kube"
)

// Trust says whether the Apps of a namespace may act as the agent. Those that may not need a ServiceAccount or a kubeconfig.
type Trust int

// What can be told of a namespace.
const (
	// TrustUnknown is for an agent whose Pods may not be read, or that runs outside the cluster.
	TrustUnknown Trust = iota
	Trusted
	NotTrusted
)

// TrustOf goes by the arguments of the agent's Pods. A user who may not read those learns nothing, since the agent publishes no list.
func TrustOf(ctx context.Context, client *kube.Client, namespace string) Trust {
	pods, err := listAgents(ctx, client, "")
	if apierrors.IsForbidden(err) {
		pods, err = listAgents(ctx, client, Namespace)
	}
	if err != nil {
		return TrustUnknown
	}
	return trustAmong(pods, namespace)
}

func listAgents(ctx context.Context, client *kube.Client, namespace string) (pods []*corev1.Pod, err error) {
	options := kube.ListOptions{Labels: "app.kubernetes.io/name=hawser"}
	_, err = client.List(ctx, kube.Pods.At(namespace, ""), options, func(data []byte) error {
		pod, err := kube.Decode[corev1.Pod](data, nil)
		pods = append(pods, pod)
		return err
	})
	return pods, err
}

// trustAmong says NotTrusted only if there is an agent, and it is certain of each.
func trustAmong(pods []*corev1.Pod, namespace string) Trust {
	var answers []Trust
	for _, pod := range pods {
		for _, container := range pod.Spec.Containers {
			if args := slices.Concat(container.Command, container.Args); slices.Contains(args, "agent") {
				answers = append(answers, trustByArguments(args, pod.Namespace, namespace))
			}
		}
	}
	switch {
	case slices.Contains(answers, Trusted):
		return Trusted
	case len(answers) == 0 || slices.Contains(answers, TrustUnknown):
		return TrustUnknown
	}
	return NotTrusted
}

// trustByArguments reads the flags of hawser agent, in a Pod of podNamespace.
func trustByArguments(args []string, podNamespace, namespace string) Trust {
	flags := pflag.NewFlagSet("agent", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	own := flags.String("namespace", Namespace, "")
	patterns := flags.StringSlice("trusted-namespaces", nil, "")
	if flags.Parse(args) != nil {
		return TrustUnknown
	}
	if len(*patterns) == 0 {
		*patterns = []string{*own}
	}
	trust := NotTrusted
	for _, pattern := range *patterns {
		pattern = strings.ReplaceAll(pattern, "$(POD_NAMESPACE)", podNamespace)
		if matches, _ := path.Match(pattern, namespace); matches {
			return Trusted
		}
		if strings.Contains(pattern, "$(") { // The kubelet fills in another variable.
			trust = TrustUnknown
		}
	}
	return trust
}
