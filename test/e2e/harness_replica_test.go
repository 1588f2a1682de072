package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"hawser.dev/hawser/internal/testenv/controlplane"
)

// A replica is an agent with --shard, behind a proxy of its own.
type replica struct {
	*agent
	proxy             *proxy
	identity, webhook string
}

func (f *fixture) startReplica() *replica {
	f.t.Helper()
	ports, err := controlplane.FreePorts(f.t.Context(), 1)
	check(f.t, err)
	f.kubeconfig = cluster.AgentKubeconfig()
	r := &replica{proxy: f.proxy(), webhook: "127.0.0.1:" + ports[0]}
	r.agent = f.startAgent("--leader-elect", "--shard", "--webhook-listen", r.webhook)
	return r
}

func (f *fixture) waitJoined(r *replica) *replica {
	f.t.Helper()
	eventually(f.t, "the replica to join", func() bool {
		var entry struct{ Replica string }
		for _, line := range grep(r.log(), "joined the replicas") {
			_ = json.Unmarshal([]byte(line), &entry)
		}
		r.identity = entry.Replica
		return r.identity != ""
	})
	return r
}

// on returns a copy of the fixture that reads a replica's metrics.
func (f *fixture) on(r *replica) *fixture {
	other := *f
	other.agent = r.agent
	return &other
}

func (f *fixture) rendersOn(replicas []*replica) (sum float64) {
	for _, r := range replicas {
		sum += f.on(r).total("hawser_renders_total")
	}
	return sum
}

func idOf(namespace, name string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte("default/"+namespace+"/"+name)))
}

// expectedReplica returns the replica that should serve a key. The hashing rule is spelt out here, not imported,
// since replicas of two versions must agree on it during an upgrade.
func expectedReplica(key string, replicas []*replica) *replica {
	return slices.MaxFunc(replicas, func(a, b *replica) int {
		first, second := sha256.Sum256([]byte(a.identity+" "+key)), sha256.Sum256([]byte(b.identity+" "+key))
		return slices.Compare(first[:], second[:])
	})
}

// claims returns the holder of each App's Lease, by the App's ID.
func (f *fixture) claims() map[string]string {
	holders := map[string]string{}
	for _, lease := range f.in(agentNamespace).list("Lease") {
		if id := lease.GetLabels()["hawser.dev/claim"]; id != "" {
			holders[id], _, _ = unstructured.NestedString(lease.Object, "spec", "holderIdentity")
		}
	}
	return holders
}

// shardKeys maps each App to the key that decides its replica.
type shardKeys map[*app]string

// waitPlaced waits until each App is claimed, and exported in metrics, by the right replica alone.
func (f *fixture) waitPlaced(apps shardKeys, replicas ...*replica) map[*app]*replica {
	f.t.Helper()
	places := map[*app]*replica{}
	for a, key := range apps {
		places[a] = expectedReplica(key, replicas)
	}
	eventually(f.t, "the Apps to be placed", func() bool {
		claims := f.claims()
		misplaced := func(a *app) bool { return claims[idOf(a.f.namespace, a.name)] != places[a].identity }
		return !slices.ContainsFunc(slices.Collect(maps.Keys(apps)), misplaced)
	})
	for _, r := range replicas {
		eventually(f.t, "each App's series to be on its replica, from a poll of its own", func() bool {
			page, _ := r.get("/metrics")
			return !slices.ContainsFunc(slices.Collect(maps.Keys(apps)), func(a *app) bool {
				labels := fmt.Sprintf("app_name=%q,app_namespace=%q", a.name, a.f.namespace)
				series := grep(page, "hawser_app_last_poll_timestamp_seconds{", labels)
				return (len(series) == 1) != (places[a] == r) || (len(series) == 1 && strings.HasSuffix(series[0], " 0"))
			})
		})
	}
	return places
}
