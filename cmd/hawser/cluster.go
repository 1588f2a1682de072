package main

import (
	"cmp"
	"fmt"

	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for a kubeconfig with auth-provider: oidc

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/version"
)

// clusterFlags choose a cluster and a namespace, as kubectl's do.
type clusterFlags struct {
	kubeconfig, context, namespace string
}

func addClusterFlags(cmd *cobra.Command) *clusterFlags {
	f := &clusterFlags{}
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default: $KUBECONFIG, or ~/.kube/config)")
	cmd.Flags().StringVar(&f.context, "context", "", "`NAME` of the kubeconfig's context to use")
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", "`NAMESPACE` of the App (default: the context's)")
	return f
}

// A session is a connection to a cluster with the user's own credentials, and the namespace that they chose.
type session struct {
	client    *kube.Client
	config    *rest.Config
	namespace string
	// context is empty if there is no kubeconfig, as in a Pod.
	context string
}

// connect loads the kubeconfig and builds a client. It sends no request.
func (f *clusterFlags) connect() (s session, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.Context.Namespace = f.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	s.config, err = loader.ClientConfig()
	if err == nil {
		s.namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return s, fmt.Errorf("find the cluster: %w", err)
	}
	kubeconfig, _ := loader.RawConfig() // It has been loaded without error.
	s.context = cmp.Or(f.context, kubeconfig.CurrentContext)
	s.config.UserAgent = "hawser-cli/" + version.String()
	s.client, err = kube.Connect(s.config)
	return s, err
}
