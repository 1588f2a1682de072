package bench

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	services   = sizesFlag("services", 500, "files of four objects in Default/big and Default/baseline")
	apps       = sizesFlag("apps", 200, "Apps in Default/mono")
	manyApps   = sizesFlag("growth.apps", 2000, "Apps in Growth/mono")
	objects    = sizesFlag("growth.objects", 20000, "objects in Growth/plain")
	repos      = sizesFlag("growth.repos", 200, "repositories in Growth/repos")
	files      = sizesFlag("growth.files", 50000, "files in Growth/history, which has a fifth as many commits")
	commitsRun = sizesFlag("growth.commits", 1000, "commits in Growth/commits")
	tinySize   = sizesFlag("growth.tiny", 5000, "Apps of one ConfigMap in Growth/tiny")
	megabytes  = sizesFlag("fleet.megabytes", 36, "size of the App in Fleet/annotated")
	chartApps  = sizesFlag("fleet.charts", 1000, "Apps in Fleet/charts")
	remotes    = sizesFlag("fleet.clusters", 100, "clusters of 20 Apps in Fleet/clusters")
	pageSize   = sizesFlag("page.size", 5000, "Apps in Page, and objects in one more App")

	replicas    = flag.Int("replicas", 1, "agents that share the Apps")
	schedule    = flag.String("schedule", "1s", "the Apps' schedule")
	streamTime  = flag.Duration("stream", 0, "length of mono's step with a commit every 5 s; 0 leaves it out")
	chartDir    = flag.String("chart", "", "absolute path of the chart for Fleet/charts (default: what helm create makes)")
	idleTime    = flag.Duration("idle", time.Minute, "length of the idle step; 0 leaves it out")
	stepTimeout = flag.Duration("patience", 15*time.Minute, "longest time of one step")
	controllers = flag.String("controllers", "", "kube-controller-manager's --controllers (default: none)")
	profiles    = flag.String("profiles", "", "absolute path of a folder for each step's CPU and heap profiles, and the agent's logs")
)

func BenchmarkDefault(b *testing.B) {
	services.run(b, "big", big)
	services.run(b, "baseline", baseline)
	apps.run(b, "mono", mono)
}

func BenchmarkGrowth(b *testing.B) {
	manyApps.run(b, "mono", mono)
	tinySize.run(b, "tiny", tiny)
	objects.run(b, "plain", plain)
	repos.run(b, "repos", separateRepos)
	files.run(b, "history", longHistory)
	commitsRun.run(b, "commits", commitsInARow)
}

func BenchmarkFleet(b *testing.B) {
	megabytes.run(b, "annotated", annotated)
	chartApps.run(b, "charts", charts)
	remotes.run(b, "clusters", clusters)
}

func BenchmarkPage(b *testing.B) { pageSize.run(b, "size", page) }

// sizes is a flag such as 2000,10000.
type sizes []int

func sizesFlag(name string, size int, usage string) *sizes {
	s := &sizes{size}
	flag.Var(s, name, usage+"; commas separate several sizes")
	return s
}

func (s *sizes) String() string { return fmt.Sprint(*s) }

func (s *sizes) Set(text string) error {
	*s = nil
	for word := range strings.SplitSeq(text, ",") {
		size, err := strconv.Atoi(word)
		if err != nil || size < 1 {
			return fmt.Errorf("%q is not a positive number", word)
		}
		*s = append(*s, size)
	}
	return nil
}

// run runs a workload at each size, on a fresh control plane.
func (s *sizes) run(b *testing.B, name string, workload func(r *rig, size int)) {
	for _, size := range *s {
		b.Run(fmt.Sprint(name, "=", size), func(b *testing.B) { workload(newRig(b), size) })
	}
}
