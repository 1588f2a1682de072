// Package controlplane runs a real Kubernetes control plane on loopback, for
// the tests and the demo. It has no nodes, so Pods never run; package node adds one.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"hawser.dev/hawser/internal/testenv/tools"
)

// Options say what to start.
type Options struct {
	// Dir receives the data, logs and kubeconfigs, and is the caller's to
	// remove. If empty, a temporary folder is used, which Stop removes.
	Dir string
	// Controllers is kube-controller-manager's --controllers. If empty, no
	// controller manager runs.
	Controllers string
	// Address is the API server's HOST:PORT, where HOST is an IP address. If
	// empty, it is a free port on loopback.
	Address string
}

// A Cluster is a running control plane. Its methods are safe for concurrent use.
type Cluster struct {
	// Config is the administrator's, with no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string

	dir             string
	temporary       bool
	agentKubeconfig string
	audit           auditLog

	mu        sync.Mutex
	processes []*Process
}

// Start returns once the API server is ready. The context bounds the start
// alone: the cluster runs until Stop.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	for attempt := 1; ; attempt++ {
		c, err := newCluster(opts.Dir)
		if err != nil {
			return nil, fmt.Errorf("make the control plane's folder: %w", err)
		}
		if err = c.start(ctx, opts); err == nil {
			return c, nil
		}
		c.Stop()
		// Another process can take a free port before its server binds it.
		if attempt == 3 || !strings.Contains(err.Error(), "address already in use") {
			return nil, fmt.Errorf("start the control plane: %w", err)
		}
	}
}

func newCluster(dir string) (c *Cluster, err error) {
	c = &Cluster{temporary: dir == ""}
	if c.temporary {
		dir, err = os.MkdirTemp("", "hawser-cluster")
		if err != nil {
			return nil, err
		}
	}
	c.dir, err = filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c.audit.path = c.path("audit.log")
	return c, errors.Join(os.MkdirAll(c.dir, 0o700), os.RemoveAll(c.path("etcd")), os.RemoveAll(c.audit.path))
}

// Stop kills every process of the cluster and waits for it. It may be called again.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range slices.Backward(c.processes) {
		p.kill()
	}
	c.processes = nil
	if c.temporary {
		_ = os.RemoveAll(c.dir)
	}
}

// Kubectl runs kubectl as the administrator and returns its standard output.
// An error includes its standard error. It reads and writes nothing in ~/.kube.
func (c *Cluster) Kubectl(ctx context.Context, stdin string, args ...string) (string, error) {
	path, err := tools.Path(ctx, "kubectl")
	if err != nil {
		return "", err
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+c.path("kubectl-cache"), "KUBERC=off")
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("run kubectl %s: %w: %s", strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return string(out), err
}

// AwaitCRD waits until a CRD is established.
func (c *Cluster) AwaitCRD(ctx context.Context, name string) error {
	// The wait for a condition fails at once on a CRD that has none yet. It gets its first with its accepted names.
	plural, _, _ := strings.Cut(name, ".")
	for _, goal := range []string{"jsonpath={.status.acceptedNames.plural}=" + plural, "condition=Established"} {
		if _, err := c.Kubectl(ctx, "", "wait", "--timeout=2m", "--for="+goal, "crd/"+name); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }
