package bench

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"hawser.dev/hawser/internal/testenv/controlplane"
)

// binary outlives the run, so that the next one need not link it again, and pprof can read it.
var binary = sync.OnceValues(func() (string, error) {
	path, err := filepath.Abs(root + "/bin/hawser-bench")
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(context.Background(), "go", "build", "-race=false", "-buildvcs=false", "-o", path, root+"/cmd/hawser")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build hawser: %w\n%s", err, out)
	}
	return path, nil
})

// An agent is a process of `hawser agent`.
type agent struct {
	*controlplane.Process
	pid                  int
	listen, pprof, cache string
	// overhead is the CPU seconds that it spent on answering the benchmark.
	overhead float64
}

func (r *rig) startAgents() {
	for i := range *replicas {
		a := r.startAgent(fmt.Sprint("agent-", i+1))
		r.mu.Lock()
		r.agents = append(r.agents, a)
		r.mu.Unlock()
	}
	r.deadline = time.Now().Add(*stepTimeout)
	for _, a := range r.agents {
		for get(r.Context(), http.DefaultClient, "http://"+a.listen+"/readyz", discard) != nil {
			r.check(r.checkDeadline())
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func (r *rig) startAgent(name string) *agent {
	path, err := binary()
	r.check(err)
	ports, err := controlplane.FreePorts(r.Context(), 2)
	r.check(err)
	a := &agent{listen: "127.0.0.1:" + ports[0], pprof: "127.0.0.1:" + ports[1], cache: filepath.Join(r.scratch, name)}
	sharing := "--leader-elect=false"
	if *replicas > 1 {
		sharing = "--shard"
	}
	cmd := exec.CommandContext(context.Background(), path, "agent", sharing,
		"--listen", a.listen, "--pprof", a.pprof, "--cache-dir", a.cache, "--trusted-namespaces", "default")
	cmd.Env = append(runtimeSettings(), "KUBECONFIG="+r.cluster.AgentKubeconfig(), "HOME="+r.scratch, "TMPDIR="+r.scratch)
	name += "-" + ports[0] // Each start has a log of its own.
	a.Process, err = r.cluster.Run(name, cmd)
	r.check(err)
	a.pid = cmd.Process.Pid
	r.Cleanup(func() { a.keepLog(r.B, r.artifact(name+".log")) })
	return a
}

// runtimeSettings passes on variables such as GOGC and GOMEMLIMIT.
func runtimeSettings() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, "GO") })
}

func (a *agent) keepLog(b *testing.B, path string) {
	if b.Failed() {
		b.Logf("the agent's log ends:\n%s", a.Tail())
	}
	if log, err := os.ReadFile(a.Log); err == nil && *profiles != "" {
		_ = os.WriteFile(path, log, 0o600)
	}
}

func (r *rig) stopAgents() {
	for _, a := range r.agents {
		r.check(a.Terminate(time.Minute))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.agents = nil
}

func (r *rig) pids() (pids []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.agents {
		pids = append(pids, a.pid)
	}
	return pids
}

// cpu returns each agent's CPU seconds so far.
func (r *rig) cpu() []float64 {
	seconds := make([]float64, *replicas)
	for i, a := range r.agents {
		seconds[i] = cpuSeconds(a.pid) - a.overhead
	}
	return seconds
}
