package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"hawser.dev/hawser/internal/testenv/controlplane"
	"hawser.dev/hawser/internal/testenv/gitserver"
)

var pageAddress = regexp.MustCompile(`http://127\.0\.0\.1:\d+/\w+/`)

// A demo is everything that runs, and the folder that it all writes to.
type demo struct {
	hawser, examples, manifests string

	dir     string
	cluster *controlplane.Cluster
	client  *corev1client.CoreV1Client
	git     *gitserver.Server
	repo    *gitserver.Repo
	agent   *controlplane.Process
	listen  string
	page    string
}

func (d *demo) setUp(ctx context.Context) (err error) {
	d.hawser, err = filepath.Abs(d.hawser)
	if err != nil {
		return err
	}
	d.dir, err = os.MkdirTemp("", "hawser-demo")
	if err != nil {
		return err
	}
	if err := d.startGit(); err != nil {
		return fmt.Errorf("serve %s: %w", d.examples, err)
	}
	if err := d.startCluster(ctx); err != nil {
		return err
	}
	if err := d.startAgent(ctx); err != nil {
		return err
	}
	if err := d.startPage(ctx); err != nil {
		return fmt.Errorf("start the page: %w", err)
	}
	fmt.Printf("   Kubernetes  %s\n   Git         %s\n   Agent       http://%s\n   Page        %s\n",
		d.cluster.Config.Host, d.repo.URL, d.listen, d.page)
	return nil
}

func (d *demo) startGit() (err error) {
	d.git, err = gitserver.Start(filepath.Join(d.dir, "git"), gitserver.Options{})
	if err != nil {
		return err
	}
	d.repo, err = d.git.NewRepo("examples")
	if err != nil {
		return err
	}
	return os.CopyFS(d.repo.Dir, os.DirFS(d.examples))
}

func (d *demo) startCluster(ctx context.Context) (err error) {
	d.cluster, err = controlplane.Start(ctx, controlplane.Options{Dir: filepath.Join(d.dir, "cluster"), Controllers: "*"})
	if err != nil {
		return err
	}
	d.client, err = corev1client.NewForConfig(d.cluster.Config)
	if err != nil {
		return err
	}
	err = d.kubectl(ctx,
		[]string{"create", "namespace", appNamespace},
		[]string{"apply", "--server-side", "-k", filepath.Join(d.manifests, "crd")})
	if err != nil {
		return err
	}
	return d.cluster.AwaitCRD(ctx, "hawserapps.hawser.dev")
}

func (d *demo) startAgent(ctx context.Context) error {
	ports, err := controlplane.FreePorts(ctx, 1)
	if err != nil {
		return err
	}
	d.listen = "127.0.0.1:" + ports[0]
	cmd := exec.CommandContext(context.WithoutCancel(ctx), d.hawser, "agent",
		"--listen", d.listen, "--cache-dir", filepath.Join(d.dir, "cache"))
	// Nothing is inherited, so the agent can find no other cluster and no proxy.
	cmd.Env = []string{"KUBECONFIG=" + d.cluster.AgentKubeconfig(), "HOME=" + d.dir}
	d.agent, err = d.cluster.Run("agent", cmd)
	return err
}

// startPage runs `hawser ui`, which ends with the cluster, and waits for the address that it prints.
func (d *demo) startPage(ctx context.Context) error {
	cmd := exec.CommandContext(context.WithoutCancel(ctx), d.hawser, "ui")
	cmd.Env = []string{"KUBECONFIG=" + d.cluster.Kubeconfig, "HOME=" + d.dir}
	page, err := d.cluster.Run("ui", cmd)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		d.page = pageAddress.FindString(page.Tail())
		if d.page != "" {
			return nil
		}
	}
	return fmt.Errorf("%w: %s", ctx.Err(), page.Tail())
}

// stop undoes however much of setUp was done.
func (d *demo) stop() {
	if d.agent != nil {
		_ = d.agent.Terminate(10 * time.Second)
	}
	if d.cluster != nil {
		d.cluster.Stop()
	}
	if d.git != nil {
		d.git.Close()
	}
	_ = os.RemoveAll(d.dir)
}

// diagnosis returns the Apps and the end of the agent's log. Call it before stop, which removes them.
func (d *demo) diagnosis(ctx context.Context) string {
	if d.agent == nil {
		return ""
	}
	apps, _ := d.cluster.Kubectl(ctx, "", "get", "happ", "-A", "-o", "yaml")
	return fmt.Sprintf("\n\nThe Apps:\n%s\nThe end of the agent's log:\n%s", apps, d.agent.Tail())
}
