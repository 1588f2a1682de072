//go:build pods && linux

package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/testenv/node"
)

const (
	podApps      = 20
	podDeletions = 60
)

const sleeperYAML = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: default}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: main, image: "%[2]s", command: [sleep, "86400"]}]
`

// TestMain runs the benchmarks in namespaces of their own, where a node can be started.
func TestMain(m *testing.M) {
	flag.Parse()
	prepare := func() error {
		_, err := binary() // This fetches its modules, while there is a network.
		return errors.Join(err, node.Prepare(context.Background()))
	}
	os.Exit(node.Isolate(prepare, func() error {
		if m.Run() != 0 {
			return errors.New("a benchmark failed")
		}
		return nil
	}))
}

// BenchmarkPods has Apps of one real Pod each, and deletes one of those every second.
func BenchmarkPods(b *testing.B) {
	cluster, err := node.Start(b.Context())
	if err != nil {
		b.Fatal(err)
	}
	r := newRigOn(b, cluster.Cluster)
	content, all := fileSet{}, make([]app, podApps)
	repo := r.newRepo("pods")
	for i := range all {
		name := fmt.Sprint("app-", i)
		all[i] = app{name: name, repo: repo, path: name}
		content[name+"/all.yaml"] = fmt.Sprintf(sleeperYAML, name, node.BusyboxImage)
	}
	r.commit(repo, content)
	r.firstSync(all...)
	r.awaitReady()

	r.step(fmt.Sprint("deletions=", podDeletions), func(*step) {
		for i := range podDeletions {
			pods := metav1.ListOptions{LabelSelector: "app=" + all[i%podApps].name}
			r.check(cluster.Client.CoreV1().Pods("default").DeleteCollection(r.Context(), metav1.DeleteOptions{}, pods))
			time.Sleep(time.Second)
		}
		r.awaitReady()
	})
	r.idle()
}

func (r *rig) awaitReady() {
	for _, a := range r.apps {
		r.await(a.name, func(s status) bool { return s.has(v1alpha1.ConditionReady) })
	}
}
