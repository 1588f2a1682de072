package e2e

import (
	"fmt"
	"testing"
)

// When most Apps of a large repository prune, a replica renders its own, and learns from the others what theirs hold.
func TestReplicasThatTradeRendersDoNotPruneWhatHasMoved(t *testing.T) {
	const appsEach = 50 // With fewer on the other replica, a trade is not worth it.
	f := serial(t)
	t.Cleanup(func() { f.in(agentNamespace).deleteLeases() })
	replicas := []*replica{f.startReplica(), f.startReplica()}
	for _, r := range replicas {
		f.waitJoined(r)
	}
	names := map[*replica][]string{}
	content := files{"base/kept.yaml": configMap("kept", "1"), "base/old.yaml": configMap("old", "1")}
	content["base/kustomization.yaml"] = "resources: [kept.yaml, old.yaml]"
	for i := 0; len(names[replicas[0]])+len(names[replicas[1]]) < 2*appsEach; i++ {
		name := fmt.Sprint("app-", i)
		if r := expectedReplica(idOf(f.namespace, name), replicas); len(names[r]) < appsEach {
			names[r] = append(names[r], name)
			content[name+"/kustomization.yaml"] = "{resources: [../base], namePrefix: " + name + "-}"
		}
	}
	f.commit(content)
	keys := shardKeys{}
	for _, r := range replicas {
		for _, name := range names[r] {
			keys[f.app(name, "source: {path: "+name+"}")] = idOf(f.namespace, name)
		}
	}
	f.waitPlaced(keys, replicas...)
	for a := range keys {
		a.waitSynced(f.head)
	}

	// All lose an object, and the last App of one replica takes that of the first App of the other.
	giver, taker := names[replicas[0]][0], names[replicas[1]][appsEach-1]
	moved := giver + "-old"
	uid := f.mustGet("ConfigMap", moved).GetUID()
	before := f.rendersOn(replicas)
	f.commit(files{
		"base/kustomization.yaml":     "resources: [kept.yaml]",
		taker + "/kustomization.yaml": "resources: [own.yaml, moved.yaml]",
		taker + "/own.yaml":           configMap(taker+"-kept", "1"),
		taker + "/moved.yaml":         configMap(moved, "1"),
	})
	for a := range keys {
		a.waitSynced(f.head)
	}

	eventually(t, "the other objects to be pruned", func() bool { return len(f.values()) == len(keys)+1 })
	(&app{f: f, name: taker}).wantSoleOwner("ConfigMap", moved)
	equal(t, "the UID of the object that has moved", uid, f.mustGet("ConfigMap", moved).GetUID())
	// The replica that polls first may be done before the other begins. That one is always spared.
	if made := int(f.rendersOn(replicas) - before); made >= len(replicas)*len(keys) {
		t.Errorf("%d renders: each replica has rendered every App", made)
	}
}
