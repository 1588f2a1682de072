package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"hawser.dev/hawser/internal/testenv/controlplane"
	"hawser.dev/hawser/internal/testenv/gitserver"
)

const root = "../.."

// A rig is one workload's control plane, Git server and agents.
type rig struct {
	*testing.B
	scratch  string
	cluster  *controlplane.Cluster
	git      *gitserver.Server
	api      api
	apps     []app
	statuses *statusCache

	mu     sync.Mutex // for the memory sampler, which reads agents
	agents []*agent

	deadline      time.Time // of the step
	read, counted int       // requests in the audit log
}

func newRig(b *testing.B) *rig {
	cluster, err := controlplane.Start(b.Context(), controlplane.Options{Dir: b.TempDir(), Controllers: *controllers})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(cluster.Stop)
	return newRigOn(b, cluster)
}

func newRigOn(b *testing.B, cluster *controlplane.Cluster) *rig {
	r := &rig{B: b, scratch: b.TempDir(), cluster: cluster}
	if *profiles != "" {
		r.check(os.MkdirAll(*profiles, 0o750))
	}
	var err error
	r.git, err = gitserver.Start(filepath.Join(r.scratch, "git"), gitserver.Options{RepeatListings: true})
	r.check(err)
	b.Cleanup(r.git.Close)
	client, err := rest.HTTPClientFor(r.cluster.Config)
	r.check(err)
	r.api = api{client, r.cluster.Config.Host}
	return r
}

func (r *rig) check(err error) {
	if err != nil {
		r.Helper()
		r.Fatal(err)
	}
}

// checkDeadline returns an error if the step has taken too long, or a process has died.
func (r *rig) checkDeadline() error {
	if time.Now().After(r.deadline) {
		return errors.Join(fmt.Errorf("the step took more than %s; see -patience", *stepTimeout), r.cluster.Err())
	}
	return r.cluster.Err()
}

func (r *rig) installCRD() {
	for _, command := range []string{
		"create namespace hawser-system",
		"apply --server-side -k " + root + "/manifests/crd",
	} {
		_, err := r.cluster.Kubectl(r.Context(), "", strings.Fields(command)...)
		r.check(err)
	}
	r.check(r.cluster.AwaitCRD(r.Context(), "hawserapps.hawser.dev"))
	r.statuses = watchApps(r.Context(), r.api)
}

// requests counts the agents' requests so far, less watches and those for Leases.
func (r *rig) requests() int {
	requests, err := r.cluster.RequestsAfter(r.read)
	r.check(err)
	r.read += len(requests)
	for _, request := range requests {
		if request.Verb != "watch" && request.Resource != "leases" {
			r.counted++
		}
	}
	return r.counted
}

// artifact is the path in -profiles of one of this workload's files.
func (r *rig) artifact(name string) string {
	workload := strings.TrimPrefix(r.Name(), "Benchmark")
	return filepath.Join(*profiles, strings.ReplaceAll(workload, "/", "-")+"-"+name)
}

type repo struct {
	*gitserver.Repo
	tip string
}

func (r *rig) newRepo(name string, commits ...fileSet) *repo {
	served, err := r.git.NewRepo(name)
	r.check(err)
	made := &repo{Repo: served}
	if len(commits) > 0 {
		r.commit(made, commits...)
	}
	return made
}

func (r *rig) commit(to *repo, commits ...fileSet) {
	var err error
	to.tip, err = to.Import(commits...)
	r.check(err)
}
