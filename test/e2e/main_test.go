package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"hawser.dev/hawser/internal/testenv/controlplane"
	"hawser.dev/hawser/internal/testenv/gitserver"
)

const (
	root           = "../.."
	agentNamespace = "hawser-system"
	appCRD         = "hawserapps.hawser.dev"
	controllers    = "namespace,garbagecollector,serviceaccount,clusterrole-aggregation,endpoint," +
		"pvc-protection,pv-protection,job,ttl-after-finished,deployment,replicaset,statefulset,daemonset,disruption"
)

var (
	scratch string // Removed when the tests end.
	binary  string
	cluster *controlplane.Cluster
	git     *gitserver.Server
)

var raceAgent = flag.Bool("race-agent", false, "build the agent with the race detector, even if the tests are built without it")

func TestMain(m *testing.M) {
	// The tests mostly wait, so the number of cores is too low a default.
	_ = flag.Set("test.parallel", "16")
	flag.Parse()
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	scratch, err = os.MkdirTemp("", "hawser-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if err := build(); err != nil {
		return err
	}
	git, err = gitserver.Start(filepath.Join(scratch, "git"), gitserver.Options{RepeatListings: true})
	if err != nil {
		return err
	}
	defer git.Close()
	cluster, err = controlplane.Start(context.Background(), controlplane.Options{Controllers: controllers})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if err := prepareCluster(); err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("tests failed")
	}
	return errors.Join(err, stopSharedAgent(), cluster.Err())
}

func build() error {
	binary = filepath.Join(scratch, "hawser")
	info, _ := debug.ReadBuildInfo()
	race := *raceAgent || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	cmd := exec.CommandContext(context.Background(), "go", "build",
		fmt.Sprint("-race=", race), "-buildvcs=false", "-ldflags=-w", "-o", binary, "./cmd/hawser")
	cmd.Dir = root
	if race {
		cmd.Env = append(os.Environ(), "CGO_ENABLED=1")
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build hawser: %w\n%s", err, out)
	}
	return nil
}

func prepareCluster() error {
	_, err := cluster.Kubectl(context.Background(), "", "create", "namespace", agentNamespace)
	if err := errors.Join(err, installCRD()); err != nil {
		return err
	}
	return connect()
}

func installCRD() error {
	ctx := context.Background()
	if _, err := cluster.Kubectl(ctx, "", "apply", "--server-side", "--force-conflicts", "-k", fromRoot("manifests/crd")); err != nil {
		return err
	}
	return cluster.AwaitCRD(ctx, appCRD)
}

func fromRoot(path string) string {
	absolute, _ := filepath.Abs(filepath.Join(root, path))
	return absolute
}

// dependOnSources makes go test forget a cached result when the product
// changes. It sees only files that running tests look at, not what go build reads.
var dependOnSources = sync.OnceValue(func() error {
	return filepath.WalkDir(fromRoot("."), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && strings.HasPrefix(entry.Name(), ".") && path != fromRoot("."):
			return fs.SkipDir
		case slices.Contains([]string{".go", ".mod", ".yaml"}, filepath.Ext(path)):
			_, err = os.Stat(path)
		}
		return err
	})
})
