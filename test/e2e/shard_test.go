package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"hawser.dev/hawser/internal/testenv/controlplane"
)

// monorepoApps is enough for the repository to spread, and for each replica to get some all but certainly.
const monorepoApps = 36

// A group is three replicas with a monorepo and a small repository. Only webhooks and other replicas make them poll.
type group struct {
	*fixture
	mono, small []*app
	shardKeys   shardKeys
	replicas    []*replica
	placement   map[*app]*replica
}

func hourly(path string, more ...string) string {
	return fmt.Sprintf("{schedule: 1h, source: {path: %s, webhook: {secretRef: {name: hook}}}, %s}", path, strings.Join(more, ", "))
}

func newGroup(f *fixture) *group {
	g := &group{fixture: f, shardKeys: shardKeys{}}
	f.create(secret("hook", map[string]string{"token": "token"}))
	content := files{}
	for i := range monorepoApps {
		name := fmt.Sprint("app-", i)
		content[name+"/own.yaml"] = configMap(name, "1")
	}
	f.commit(content)
	for i := range monorepoApps {
		name := fmt.Sprint("app-", i)
		g.mono = append(g.mono, f.app(name, hourly(name)))
		g.shardKeys[g.mono[i]] = idOf(f.namespace, name)
	}
	other := newFixture(f.t)
	other.commit(files{"a/a.yaml": configMap("a", "1"), "b/b.yaml": configMap("b", "1"), "c/c.yaml": configMap("c", "1")})
	address, err := url.Parse(other.repo.URL)
	check(f.t, err)
	for _, name := range []string{"a", "b", "c"} {
		a := other.app(name, "{schedule: 1h, source: {path: "+name+"}}")
		g.small = append(g.small, a)
		g.shardKeys[a] = address.Hostname() + strings.TrimSuffix(address.Path, ".git")
	}
	return g
}

// waitAll waits until every App is Ready at its repository's head.
func (g *group) waitAll() {
	g.t.Helper()
	for a := range g.shardKeys {
		a.wait("ready at "+a.f.head, func(s status) bool {
			return s.syncedAt(a.f.head) && s.condition("Ready").Status == "True" && s.condition("Drifted").Status == "False"
		})
	}
}

func (g *group) push(to *replica, change files) {
	g.t.Helper()
	g.commit(change)
	eventually(g.t, "the push to be accepted", func() bool { return g.announcePush(to.webhook, "token") == http.StatusAccepted })
}

func (g *group) appOn(r *replica) *app {
	g.t.Helper()
	i := slices.IndexFunc(g.mono, func(a *app) bool { return g.placement[a] == r })
	if i < 0 {
		g.t.Fatalf("replica %s has none of the monorepo's Apps", r.identity)
	}
	return g.mono[i]
}

func (g *group) renders() float64 { return g.rendersOn(g.replicas) }

// singleObjectRequests returns the requests that name an App's object or inventory, or write an App.
func (tr traffic) singleObjectRequests() []string {
	return tr.describe(func(r request) bool {
		writesApp := r.Resource == "hawserapps" && isWrite(r)
		isInventory := r.Resource == "secrets" && len(r.Name) == len("hawser-")+32
		return r.Name != "" && (r.Resource == "configmaps" || writesApp || isInventory)
	})
}

// The steps share their processes and build on each other, since starting them takes longer than most steps do.
func TestReplicasShareApps(t *testing.T) {
	f := serial(t)
	t.Cleanup(func() { f.in(agentNamespace).deleteLeases() })
	g := newGroup(f)
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"a group waits for a lone leader, and takes over without work", g.waitForUnshardedLeader},
		{"a new replica takes only its share", g.addReplicas},
		{"a webhook to one replica reaches the others", g.relayWebhook},
		{"objects move between Apps on different replicas", g.moveObjects},
		{"an App waits for a dependency on another replica", g.dependAcrossReplicas},
		{"an App succeeds one on another replica", g.renameAcrossReplicas},
		{"a deleted App leaves what a commit that it has not seen gives to another", g.moveFromDeletedApp},
		{"one replica dies, and one is paused in the middle of a sync", g.loseTwoReplicas},
		{"the last replica frees the Lease", g.stopLastReplica},
	} {
		began := time.Now()
		step.run()
		t.Logf("%s: %s", step.name, time.Since(began).Round(time.Second/10))
		if t.Failed() {
			return
		}
	}
}

func (f *fixture) deleteLeases() {
	_, err := cluster.Kubectl(context.Background(), "", "delete", "--raw", "/apis/coordination.k8s.io/v1/namespaces/"+f.namespace+"/leases")
	check(f.t, err)
}

func (g *group) waitForUnshardedLeader() {
	ports, err := controlplane.FreePorts(g.t.Context(), 1)
	check(g.t, err)
	leader := g.startAgent("--leader-elect", "--webhook-listen", "127.0.0.1:"+ports[0])
	eventually(g.t, "a leader", func() bool { return len(g.leaseHolders()) == 1 })
	first := g.startReplica()
	looks := first.proxy.count(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/leases/hawser") })
	g.waitAll()
	looks.waitHits(g.t, 2)
	equal(g.t, "claims beside a lone leader", nil, g.claims())

	leader.stop(g.t)
	traffic := g.record()
	g.replicas = []*replica{g.waitJoined(first)}
	g.placement = g.waitPlaced(g.shardKeys, g.replicas...)
	equal(g.t, "requests for single objects", nil, traffic.singleObjectRequests())
	equal(g.t, "renders", 0, g.renders())
}

func (g *group) addReplicas() {
	traffic := g.record()
	for range 2 {
		before, claims := g.placement, g.record()
		newcomer := g.waitJoined(g.startReplica())
		g.replicas = append(g.replicas, newcomer)
		g.placement = g.waitPlaced(g.shardKeys, g.replicas...)
		g.appOn(newcomer)
		for a, r := range g.placement {
			writes := claims.describe(func(r request) bool { return isWrite(r) && r.Name == "hawser-"+idOf(a.f.namespace, a.name) })
			if r != newcomer && (r != before[a] || len(writes) > 0) {
				g.t.Errorf("App %s has moved, and not to the newcomer: %v", a.name, writes)
			}
		}
	}
	equal(g.t, "requests for single objects", nil, traffic.singleObjectRequests())
	equal(g.t, "renders", 0, g.renders())
	for _, r := range g.replicas {
		equal(g.t, "replicas", 3, g.on(r).total("hawser_shard_replicas"))
		eventually(g.t, "no App to be unclaimed", func() bool { return g.on(r).total("hawser_shard_unclaimed_apps") == 0 })
	}
}

func (g *group) relayWebhook() {
	a, traffic := g.appOn(g.replicas[2]), g.record()
	otherReplicas := []*fault{g.replicas[0].proxy.count(writesFor(a)), g.replicas[1].proxy.count(writesFor(a))}
	g.push(g.replicas[0], files{a.name + "/own.yaml": configMap(a.name, "2")})
	g.waitAll()
	equal(g.t, "objects requested", []string{a.name}, traffic.configMaps())
	equal(g.t, "renders", 1, g.renders())
	for _, writes := range otherReplicas {
		equal(g.t, "writes by another replica", 0, writes.hits.Load())
		writes.end()
	}
}

func writesFor(a *app) matcher {
	return func(r *http.Request) bool {
		return r.Method != http.MethodGet && strings.Contains(r.URL.Path+"/", "/"+a.name+"/")
	}
}

// moveObjects has one side hear of each commit, so that the other can learn of it only from that side's replica.
func (g *group) moveObjects() {
	giver, taker := g.appOn(g.replicas[0]), g.appOn(g.replicas[1])
	taker.patch("source: {ref: main}") // Another spelling of the same ref.
	giver.patch("source: {ref: ''}")
	g.push(g.replicas[2], files{giver.name + "/moved.yaml": configMap("moved", "1"), giver.name + "/pruned.yaml": configMap("pruned", "1")})
	g.waitAll()
	uid := g.mustGet("ConfigMap", "moved").GetUID()
	for _, first := range []*app{giver, giver} { // It gives, and then takes.
		g.commit(files{giver.name + "/moved.yaml": removed, taker.name + "/moved.yaml": configMap("moved", "1")})
		first.resync()
		giver.waitSynced(g.head)
		taker.waitSynced(g.head)
		moved := g.mustGet("ConfigMap", "moved")
		equal(g.t, "UID", uid, moved.GetUID())
		equal(g.t, "owner", idOf(g.namespace, taker.name), moved.GetLabels()[appLabel])
		giver, taker = taker, giver
	}
	renders := g.renders()
	g.push(g.replicas[0], files{giver.name + "/pruned.yaml": removed})
	g.waitAll()
	g.wantDeleted("ConfigMap", "pruned")
	if more := g.renders() - renders; more > 3 { // Its own, and perhaps those for the move that has only just ended.
		g.t.Errorf("a prune cost %v renders, though one App has changed", more)
	}
	for _, a := range []*app{giver, taker} {
		(&app{f: g.on(g.placement[a]), name: a.name}).wantNoFailure()
	}
}

func (g *group) dependAcrossReplicas() {
	base, top := g.appOn(g.replicas[1]), g.appOn(g.replicas[2])
	top.patch("dependsOn: [{name: " + base.name + "}]")
	top.waitSynced(g.head)
	traffic := g.record()
	g.commit(files{base.name + "/own.yaml": configMap(base.name, "3"), top.name + "/own.yaml": configMap(top.name, "3")})
	top.resync()
	top.waitSynced(g.head)
	var order []string
	for _, r := range traffic.all() {
		if isWrite(r) && r.Resource == "configmaps" {
			order = append(order, r.Name)
		}
	}
	equal(g.t, "writes", []string{base.name, top.name}, order)
	top.patch("dependsOn: null")
}

func (g *group) renameAcrossReplicas() {
	old, name := g.mono[len(g.mono)-1], "successor"
	for expectedReplica(idOf(g.namespace, name), g.replicas) == g.placement[old] {
		name += "x"
	}
	uid := g.mustGet("ConfigMap", old.name).GetUID()
	successor := g.app(name, hourly(old.name, "previousNames: ["+old.name+"]"))
	successor.waitSynced(g.head)
	old.delete()
	eventually(g.t, "the deleted App's claim to go", func() bool { return g.claims()[idOf(g.namespace, old.name)] == "" })
	equal(g.t, "UID", uid, g.mustGet("ConfigMap", old.name).GetUID())
	delete(g.shardKeys, old)
	g.mono = g.mono[:len(g.mono)-1]
	g.shardKeys[successor] = idOf(g.namespace, name)
}

func (g *group) moveFromDeletedApp() {
	giver := g.mono[len(g.mono)-1]
	taker := g.mono[slices.IndexFunc(g.mono, func(a *app) bool { return g.placement[a] != g.placement[giver] })]
	uid := g.mustGet("ConfigMap", giver.name).GetUID()
	g.commit(files{giver.name + "/own.yaml": removed, taker.name + "/inherited.yaml": configMap(giver.name, "1")})
	giver.delete()
	taker.waitSynced(g.head)
	equal(g.t, "UID", uid, g.mustGet("ConfigMap", giver.name).GetUID())
	delete(g.shardKeys, giver)
	g.mono = g.mono[:len(g.mono)-1]
}

// loseTwoReplicas stops a replica when the very next thing that it would do is to write an object.
func (g *group) loseTwoReplicas() {
	paused, dead, survivor := g.replicas[0], g.replicas[1], g.replicas[2]
	a := g.appOn(paused)
	inventoryWrite := paused.proxy.hold(writesTo("/secrets/hawser-" + idOf(g.namespace, a.name)))
	g.push(survivor, files{a.name + "/own.yaml": configMap(a.name, "stale")})
	inventoryWrite.waitHits(g.t, 1)
	for other := range g.shardKeys {
		if other != a {
			other.waitSynced(other.f.head)
		}
	}
	check(g.t, paused.cmd.Process.Signal(syscall.SIGSTOP))
	dead.kill()
	inventoryWrite.end()
	lost, traffic, renders := time.Now(), g.record(), g.on(survivor).total("hawser_renders_total")
	g.commit(files{a.name + "/own.yaml": configMap(a.name, "fresh")})

	g.replicas = []*replica{survivor}
	g.placement = g.waitPlaced(g.shardKeys, survivor)
	g.t.Logf("the takeover took %s", time.Since(lost).Round(time.Second/10))
	a.waitSynced(g.head)
	equal(g.t, "objects requested", []string{a.name}, traffic.configMaps())
	equal(g.t, "renders", renders+1, g.renders())

	late := paused.proxy.count(func(r *http.Request) bool {
		return r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases/")
	})
	check(g.t, paused.cmd.Process.Signal(syscall.SIGCONT))
	eventually(g.t, "the woken replica to exit", paused.exited)
	contains(g.t, "its log", paused.log(), "lost the Lease")
	equal(g.t, "its writes", 0, late.hits.Load())
	equal(g.t, "the value", "fresh", g.values()[a.name])

	edited := g.mono[slices.IndexFunc(g.mono, func(other *app) bool { return other != a })]
	want := g.values()[edited.name]
	g.edit("ConfigMap", edited.name, "data: {value: edited}")
	g.waitValue(edited.name, want)
}

func (g *group) stopLastReplica() {
	g.replicas[0].stop(g.t)
	holder, _, _ := unstructured.NestedString(g.in(agentNamespace).mustGet("Lease", "hawser").Object, "spec", "holderIdentity")
	equal(g.t, "the Lease's holder", "", holder)
}
