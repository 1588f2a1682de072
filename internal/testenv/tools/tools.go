// Package tools finds, fetches and caches the programs that the tests and the
// demo run. The agent itself needs none of them.
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

const (
	kubernetesVersion = "1.34.3"
	etcdVersion       = "3.6.17"
	prometheusVersion = "2.34.0"
	giteaVersion      = "1.25.5"
)

// ErrNoInstaller is the error for a program that is fetched only from conda-forge or apt, on a machine with no client for that.
var ErrNoInstaller = errors.New("it needs micromamba or conda on the PATH for conda-forge, or for docker-registry apt-get")

// A program says where one executable can come from.
type program struct {
	name, version string
	// module is the Go main package to build. It excludes the other sources.
	module string
	// condaPackage is the conda-forge package that holds the program.
	condaPackage string
	// monitoring marks a program of the Prometheus project. Any version of it
	// will do, so one from the PATH or from apt is taken.
	monitoring bool
	// node marks a program that is needed only to run Pods.
	node bool
	// source marks a server that Hawser fetches from, or a tool that makes what it fetches. It comes from
	// conda-forge alone, or if it names no package there from apt.
	source bool
}

var programs = []program{
	// conda-forge has etcd 3.4, on which the API server refuses streaming lists.
	{name: "etcd", version: etcdVersion, module: "go.etcd.io/etcd/server/v3"},
	{name: "kube-apiserver", version: kubernetesVersion, condaPackage: "kubernetes-server"},
	{name: "kube-controller-manager", version: kubernetesVersion, condaPackage: "kubernetes-server"},
	{name: "kubectl", version: kubernetesVersion, condaPackage: "kubernetes-client"},
	{name: "kube-scheduler", version: kubernetesVersion, condaPackage: "kubernetes-server", node: true},
	{name: "kubelet", version: kubernetesVersion, condaPackage: "kubernetes-server", node: true},
	{name: "prometheus", version: prometheusVersion, condaPackage: "prometheus", monitoring: true},
	// conda-forge's package lacks promtool.
	{name: "promtool", version: prometheusVersion, monitoring: true},
	// conda-forge has no Alertmanager, and Debian's does not start unless it is installed.
	{name: "alertmanager", version: "0.28.1", module: "github.com/prometheus/alertmanager/cmd/alertmanager", monitoring: true},
	{name: "gitea", version: giteaVersion, condaPackage: "gitea", source: true},
	{name: "cosign", version: "3.0.4", condaPackage: "cosign", source: true},
	{name: "flux", version: "2.8.8", condaPackage: "flux", source: true},
	{name: "helm", version: "4.2.0", condaPackage: "kubernetes-helm", source: true},
	{name: "kustomize", version: "5.8.1", condaPackage: "kustomize", source: true},
	{name: "oras", version: "1.2.3", condaPackage: "oras", source: true},
	{name: "sops", version: "3.13.1", condaPackage: "go-sops", source: true},
	{name: "docker-registry", version: "apt", source: true},
}

// ControlPlane lists the programs that make a cluster.
func ControlPlane() []string {
	return names(func(p program) bool { return !p.monitoring && !p.node && !p.source })
}

// Node lists the programs that a cluster needs besides, to run Pods.
func Node() []string { return names(func(p program) bool { return p.node }) }

// Monitoring lists the programs that test the alerts, the dashboard and notifications.
func Monitoring() []string { return names(func(p program) bool { return p.monitoring }) }

// Sources lists the servers that the tests fetch from, and the tools that fill them.
func Sources() []string { return names(func(p program) bool { return p.source }) }

func names(wanted func(program) bool) (names []string) {
	for _, p := range programs {
		if wanted(p) {
			names = append(names, p.name)
		}
	}
	return names
}

// Path returns the absolute path of the named program: the one in
// KUBEBUILDER_ASSETS, a monitoring program on the PATH, or else a cached one,
// fetched on first use. Several processes may ask at once; one fetches and the
// others wait.
func Path(ctx context.Context, name string) (string, error) {
	if path, ok := fromAssets(name); ok {
		return path, nil
	}
	if path := firstOnPath(name); path != "" && slices.Contains(Monitoring(), name) {
		return path, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find a cache for %s: %w", name, err)
	}
	f := fetcher{
		cache: filepath.Join(cache, "hawser"), conda: firstOnPath("micromamba", "mamba", "conda"), apt: findApt(),
		releases: "https://dl.k8s.io/release", prometheusReleases: "https://github.com/prometheus/prometheus/releases/download",
		os: runtime.GOOS, arch: runtime.GOARCH,
	}
	return f.path(ctx, name)
}

// Need is Path for a test. If the program cannot be had here, the test is skipped, unless CI is true.
func Need(t testing.TB, name string) string {
	t.Helper()
	path, err := Path(t.Context(), name)
	if errors.Is(err, ErrNoInstaller) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	return path
}

// Run runs a program in a folder, with more variables, and returns its standard output. It fails the test if the program fails.
func Run(t testing.TB, dir string, env []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Need(t, name), args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", name, strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func fromAssets(name string) (string, bool) {
	dir := os.Getenv("KUBEBUILDER_ASSETS")
	if dir == "" {
		return "", false
	}
	path, err := filepath.Abs(filepath.Join(dir, name))
	return path, err == nil && isExecutable(path)
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
