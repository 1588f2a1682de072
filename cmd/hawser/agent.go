package main

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"hawser.dev/hawser/agent"
	"hawser.dev/hawser/cmd/hawser/internal/heap"
	"hawser.dev/hawser/internal/fields"
)

func newAgentCommand() *cobra.Command {
	var o agent.Options
	var level slog.Level
	var splitBuilds bool
	var healthChecks string
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Run the controller",
		Long:  "Run the controller. Outside a cluster it reads KUBECONFIG.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			o.WholeBuilds = !splitBuilds
			o.HealthChecks, err = readHealthChecks(healthChecks)
			if err != nil {
				return err
			}
			o.Logger = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
			klog.SetSlogLogger(o.Logger)
			loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
			o.Config, err = loader.ClientConfig()
			if err != nil {
				return fmt.Errorf("find the cluster: %w", err)
			}
			go heap.Govern(cmd.Context())
			return agent.Run(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", ":8080", "address of /metrics, /healthz and /readyz")
	flags.StringVar(&o.WebhookListen, "webhook-listen", "",
		"address at which Git hosts announce pushes, such as :8081 (default: off)")
	flags.StringVar(&o.ProfileListen, "pprof", "",
		"address of Go's profiles under /debug/pprof/, such as localhost:6060 (default: off)")
	flags.StringVar(&o.CacheDir, "cache-dir", defaultCacheDir(),
		"folder for fetched commits and rendered objects; it may be deleted at any time")
	flags.BoolVar(&o.LeaderElect, "leader-elect", true, "sync only while holding the Lease, so that several replicas can run")
	flags.BoolVar(&o.Shard, "shard", false, "divide the Apps among all replicas that have this flag, so that none stands by")
	flags.StringVar(&o.Namespace, "namespace", "hawser-system", "the agent's own namespace, which holds the inventories")
	flags.StringVar(&o.Instance, "instance", "default",
		"name that tells this agent from those of other clusters; part of every ownership mark")
	flags.StringSliceVar(&o.TrustedNamespaces, "trusted-namespaces", nil,
		"namespaces, or patterns such as team-*, whose Apps may act as the agent (default: its own)")
	flags.StringSliceVar(&o.DriftManagers, "drift-managers", fields.DefaultHumanManagers,
		"patterns of the field managers that stand for people; fields that they add are drift")
	flags.DurationVar(&o.AuditInterval, "audit-interval", time.Hour,
		"compare all of an App's objects, and check its split build, after one to two of these intervals; 0 for never")
	flags.Float64Var(&o.RecordRate, "record-rate", 15,
		"Apps a second that record a commit which does not touch them, where a repository has over 30 times as many; 0 for all at once")
	flags.StringSliceVar(&o.AllowedHosts, "allowed-hosts", nil,
		"hosts, host:port pairs or patterns such as *.example.com that Apps may send the agent to (default: any)")
	flags.StringSliceVar(&o.AllowedPrograms, "allowed-programs", nil,
		"credential helpers and kubeconfig plugins, by name or path, that Apps in trusted namespaces may run (default: none)")
	flags.StringVar(&o.SOPSKeyService, "sops-key-service", "",
		"address of a sops keyservice for Apps in trusted namespaces, as unix:///PATH or tcp://HOST:PORT (default: none)")
	flags.Var(sizeFlag(&o.MaxRepositorySize, 2<<30), "max-repository-size", "most bytes that one fetch may receive or unpack to")
	addHealthChecksFlag(flags, &healthChecks)
	addLimitFlags(flags, &o.Limits)
	addSplitFlag(flags, &splitBuilds)
	flags.TextVar(&level, "log-level", slog.LevelInfo, "debug, info, warn or error")
	return cmd
}

func defaultCacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "hawser", "agent")
}
