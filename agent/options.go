package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/fields"
	"hawser.dev/hawser/internal/hosts"
	"hawser.dev/hawser/render"
)

// Bounds on Options.RecordRate.
const minRecordRate, maxRecordRate = 0.001, 1000.0

// Options configure an agent. Config, Listen, CacheDir, Namespace, Instance and Logger are required.
type Options struct {
	// Config reaches the cluster that holds the Apps.
	Config *rest.Config
	// Listen is the address of /metrics, /healthz and /readyz.
	Listen string
	// WebhookListen is the address at which Git hosts announce pushes. Empty means none.
	WebhookListen string
	// ProfileListen is the address of /debug/pprof/. Empty means none.
	ProfileListen string
	// CacheDir holds what can be fetched or rendered again.
	CacheDir string
	// Namespace is the agent's own. It holds the inventories and the Lease.
	Namespace string
	// Instance tells apart the agents that apply to one cluster.
	Instance string
	// LeaderElect lets only one replica sync at a time.
	LeaderElect bool
	// Shard makes replicas divide the Apps among themselves instead. It needs LeaderElect.
	Shard bool
	// TrustedNamespaces are patterns of the namespaces whose Apps may act as the agent. The default is Namespace.
	TrustedNamespaces []string
	// AllowedHosts are patterns of the hosts that Apps may send the agent to. With none, all are allowed.
	AllowedHosts []string
	// AllowedPrograms are the credential helpers and kubeconfig plugins that Apps in trusted namespaces may have the agent run.
	AllowedPrograms []string
	// SOPSKeyService is the address of a sops keyservice, for Apps in trusted namespaces. Empty means none.
	SOPSKeyService string
	// Limits bound a render, and MaxRepositorySize a fetch. Zero means the default.
	Limits            render.Limits
	MaxRepositorySize int64
	// WholeBuilds runs kustomize on every kustomization as a whole, and never splits a large one.
	WholeBuilds bool
	// DriftManagers are patterns of the field managers that stand for people. Nil means kubectl and Lens.
	DriftManagers []string
	// HealthChecks are for all Apps. An App's own check of the same kind goes first.
	HealthChecks []v1alpha1.HealthCheck
	// AuditInterval is the least time between two full comparisons of an App, or checks of its split build. Zero means never.
	AuditInterval time.Duration
	// RecordRate is how many Apps a second record a commit that does not touch them, in a repository whose Apps
	// would need over 30 seconds at that rate. Zero means that all record each commit at once.
	RecordRate float64
	Logger     *slog.Logger
}

func (o Options) validate() error {
	if o.Instance == "" || strings.Contains(o.Instance, "/") {
		return fmt.Errorf("--instance %q: it must not be empty or hold a slash", o.Instance)
	}
	if err := hosts.Allowed(o.AllowedHosts).Validate(); err != nil {
		return fmt.Errorf("--allowed-hosts: %w", err)
	}
	if err := engine.HealthChecks(&v1alpha1.HawserApp{}, o.HealthChecks...).Validate(); err != nil {
		return fmt.Errorf("--health-checks: %w", err)
	}
	if err := render.ValidateKeyService(o.SOPSKeyService); err != nil {
		return fmt.Errorf("--sops-key-service: %w", err)
	}
	if o.Shard && !o.LeaderElect {
		return errors.New("--shard works through Leases, so it cannot go with --leader-elect=false")
	}
	if isInRange := o.RecordRate >= minRecordRate && o.RecordRate <= maxRecordRate; o.RecordRate != 0 && !isInRange {
		return fmt.Errorf("--record-rate %g: give 0, or a rate from %g to %g", o.RecordRate, minRecordRate, maxRecordRate)
	}
	if o.AuditInterval < 0 {
		return fmt.Errorf("--audit-interval %s: it must not be negative", o.AuditInterval)
	}
	return errors.Join(validPatterns("--trusted-namespaces", o.TrustedNamespaces), validPatterns("--drift-managers", o.DriftManagers))
}

func validPatterns(flag string, patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%s %q: %w", flag, pattern, err)
		}
	}
	return nil
}

// trusts reports whether the Apps of a namespace may act as the agent.
func (o Options) trusts(namespace string) bool {
	if len(o.TrustedNamespaces) == 0 {
		return namespace == o.Namespace
	}
	return slices.ContainsFunc(o.TrustedNamespaces, func(pattern string) bool {
		ok, _ := path.Match(pattern, namespace)
		return ok
	})
}

func (o Options) humanManagers() fields.HumanManagers {
	if o.DriftManagers == nil {
		return fields.DefaultHumanManagers
	}
	return o.DriftManagers
}

func (o Options) manifestCacheDir() string { return filepath.Join(o.CacheDir, "objects") }
