//go:build pods && linux

package pods

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/testenv/controlplane"
)

func TestThePageShowsPhasesAndHooksAsTheyRun(t *testing.T) {
	parallel(t)
	var verdict atomic.Value
	verdict.Store("")
	database := serveToPods(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, verdict.Load()) })
	script := fmt.Sprintf(`echo migrating; until v=$(wget -qO- %s); [ -n "$v" ]; do sleep 0.2; done; echo "$v"; [ "$v" = migrated ]`,
		database)
	a := newApp(t, "orders", files{
		"migrate.yaml":  job("migrate", "hawser.dev/hook: PreSync", shell(script)),
		"settings.yaml": configMap("settings", "1", `hawser.dev/phase: "1"`),
		"banner.yaml":   configMap("banner", "1", `hawser.dev/phase: "2"`),
		"smoke.yaml":    job("smoke", "hawser.dev/hook: PostSync", shell("true")),
	})
	p := openPage(t, cluster.Kubeconfig, a.key())
	p.WaitText(".steps > .busy", "PreSync", "migrate", "Running")
	p.WaitText(".steps > .idle", "Phase 1", "Phase 2", "PostSync", "smoke", "Pending")
	p.Look("summary-syncing")

	// A hook's log is followed while it runs.
	p.Click(".steps .hook a")
	p.Click("#pods a")
	p.WaitText("#log", "migrating")
	verdict.Store("column total is missing")
	p.WaitText("#log", "migrating column total is missing")
	p.WaitText("#log-state", "has ended")

	p.Click("#tab-summary")
	p.WaitText(".steps > .bad", "PreSync", "Failed")
	p.WaitText("#excerpt", "column total is missing")
	p.Look("summary-hook")

	verdict.Store("migrated")
	p.Click("#resync")
	p.WaitCount(".notice:not(.busy)", 1)
	p.waitNotice("Resync " + a.name)
	a.waitReady()
	p.WaitCount(".steps > .good", 4)
	p.Click("#resync")
	p.waitNotice("Resync "+a.name+": done", "is synced")
}

func TestThePageShowsWhoChangedWhichField(t *testing.T) {
	parallel(t)
	var many, edited []string
	for i := range 30 {
		many = append(many, fmt.Sprintf("k%02d: git", i))
		edited = append(edited, fmt.Sprintf(`"k%02d": "edited"`, i))
	}
	a := prepareApp(t, newName("drifting"), files{
		"Chart.yaml":          "{apiVersion: v2, name: shop, version: 1.0.0}",
		"templates/many.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: many}, data: {" + strings.Join(many, ", ") + "}}",
		"templates/web.yaml":  webDeployment(shell("sleep infinity") + ", env: [{name: REGION, value: west}, {name: TIER, value: gold}]"),
		"templates/key.yaml":  "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {k: first-secret}}",
	})
	create(t, a.manifest("drift: {mode: Report}"))
	a.waitReady()
	edit := func(who, object, kind, patch string) {
		kubectl(t, "--namespace", a.name, "patch", object, "--field-manager", who, "--type", kind, "--patch", patch)
	}
	edit("kubectl-edit", "deployment/web", "json",
		`[{"op": "add", "path": "/spec/template/spec/containers/0/env/0", "value": {"name": "DEBUG"}}]`)
	edit("kubectl-patch", "deployment/web", "json",
		`[{"op": "replace", "path": "/spec/template/spec/containers/0/env/2/value", "value": "tin"}]`)
	edit("kubectl-edit", "secret/key", "merge", `{"stringData": {"k": "second-secret"}}`)

	p := openPage(t, cluster.Kubeconfig, a.key())
	p.WaitText("#drift", "env/0 by kubectl-edit", "DEBUG", `env/2/value by kubectl-patch Git "gold" Cluster "tin"`, "Git *** Cluster ***")
	p.wantNoText("#drift", "west", "-secret")
	p.Look("summary-drift")

	edit("kubectl-edit", "configmap/many", "merge", `{"data": {`+strings.Join(edited, ", ")+"}}")
	p.WaitText("#drift", "And 10 more fields")
	p.Click(`#drift a[href*="ConfigMap"]`)
	p.Click("#object-diff")
	p.Click("#object-view .more")
	p.survivesReload("#object-view", "/data/k29 @@ - edited + git")
	p.Look("object-diff")

	// A diff that is open follows the repair.
	p.Click("#tab-diff")
	p.WaitText("#tab", "to change")
	p.Click("#resync")
	p.waitNotice("done")
	p.WaitText("#tab", "No changes")
	p.Click("#tab-summary")
	p.WaitText("#drift", "No drift is reported")
	p.WaitText("#repair", "Last repair", "edited", "repaired", "by kubectl-", "Git")
}

func TestThePageListsALargeAppAndAllOfAHeldPrune(t *testing.T) {
	parallel(t)
	const n = 120
	content := files{}
	for i := range n {
		content[fmt.Sprintf("%03d.yaml", i)] = configMap(fmt.Sprintf("tenant-%03d", i), "1", "")
	}
	a := newApp(t, "tenants", content.with(files{"stays.yaml": configMap("stays", "1", "")}))
	a.waitReady()
	p := openPage(t, cluster.Kubeconfig, a.key()+"/objects")
	p.WaitCount("#list tbody tr", 100)
	p.Look("list")
	p.Click("#more-objects")
	p.WaitCount("#list tbody tr", n+1)
	p.Press("/tenant-11")
	p.WaitCount("#list tbody tr", 10)
	p.Click("#as-graph")
	p.WaitText("#graph", "61 more in the list")

	a.commit(nil, slices.Collect(maps.Keys(content))...)
	p.Click("#tab-summary")
	p.WaitText("#held", "tenant-000", "tenant-119")
	p.Look("summary-held")
	p.Click("#suspend")
	p.waitNotice("done")
	p.WaitText("#held .off", "is off: the App is suspended")
	p.Click("#resume")
	p.waitNotice("done", "follows Git again")

	p.Click("#confirm:not([aria-disabled])")
	p.WaitText("dialog[open]", "Delete 120 objects", "tenant-000", "tenant-119")
	equal(t, "ConfigMaps before the answer", n+1, len(a.values()))
	p.Click("#yes")
	p.waitNotice("Confirmed")
	a.waitReady()
	equal(t, "the ConfigMaps", map[string]string{"stays": "1"}, a.values())
}

func TestThePageApprovesOnlyThePlanThatItShows(t *testing.T) {
	parallel(t)
	a := prepareApp(t, newName("billing"), files{"a.yaml": configMap("a", "1", ""), "b.yaml": configMap("b", "1", "")})
	create(t, a.manifest("approval: {}"))
	waitPlan := func() string {
		return a.wait("a plan", func(s v1alpha1.Status) bool { return s.Plan != nil && s.Plan.Commit == a.head }).Plan.Token
	}
	p := openPage(t, cluster.Kubeconfig, a.key())
	p.WaitText("#plan", waitPlan(), "3 to create")
	p.agree("#approve", "Create")
	p.waitNotice("done", "Approved")

	a.commit(files{"a.yaml": configMap("a", "2", "")})
	shown := waitPlan()
	p.WaitText("#plan", shown, "/data/value", `- "1" + "2"`)
	p.Look("summary-plan")
	p.Click("#approve")
	p.WaitText("dialog[open]", shown, "Update", a.name+"/a")

	// The plan changes while the dialog is open.
	a.commit(nil, "b.yaml")
	p.WaitText("#plan", waitPlan(), "1 to prune")
	p.Click("#yes")
	p.waitNotice("failed", "nothing was approved")
	equal(t, "the ConfigMaps", map[string]string{"a": "1", "b": "1"}, a.values())

	p.Click("#tab-diff")
	p.survivesReload("#tab", "1 to change, 1 to prune")
	p.Look("diff")
	p.Back()
	p.agree("#approve", "Delete", a.name+"/b")
	p.waitNotice("Approved", "1 updated, 1 deleted")
	equal(t, "the ConfigMaps", map[string]string{"a": "2"}, a.values())
}

func TestThePageRollsBackPastAWindowAndKeepsThePin(t *testing.T) {
	parallel(t)
	a := newApp(t, "frozen", files{"a.yaml": configMap("a", "1", "")})
	a.waitReady()
	first := a.status().Revision
	a.commit(files{"a.yaml": configMap("a", "2", "")})
	a.waitReady()
	const freeze = `{"spec": {"windows": [{"name": "freeze", "kind": "Deny", "schedule": "0 * * * *", "duration": "2h"}]}}`
	kubectl(t, "--namespace", agentNamespace, "patch", "hawserapp", a.name, "--type=merge", "--patch", freeze)

	p := openPage(t, cluster.Kubeconfig, a.key())
	p.agree("#rollback", first)
	p.waitNotice("not finished", "WindowClosed")
	equal(t, "the ConfigMaps while the window is closed", map[string]string{"a": "2"}, a.values())
	p.Click("#rollback")
	p.Click("#force")
	p.Click("#yes")
	p.waitNotice("done", "rolled back")
	equal(t, "the ConfigMaps", map[string]string{"a": "1"}, a.values())

	p.Click("#suspend")
	p.WaitText("#heading", "Suspended")
	p.WaitText("#notices", "done")
	p.WaitCount(".notice", 0) // Good news goes by itself.
	p.Click("#resume")
	p.Click("#keep-pin")
	p.Click("#yes")
	p.waitNotice("done", "stays pinned to "+first)
}

func TestThePageReachesAnotherClusterAndNamesAChangeOfIt(t *testing.T) {
	parallel(t)
	// The node's cluster stands in for the first remote one, since it has a kubelet.
	a := prepareApp(t, newName("edge"), files{
		"web.yaml": webDeployment(shell("echo serving; sleep infinity") + "}, {name: proxy, " + shell("echo forwarding; sleep infinity")),
	})
	startAPIProxy(t, cluster.Config).storeAs(t, a.name)
	create(t, member{app: a, target: "kubeconfigSecretRef: {name: " + a.name + "}"}.manifest())
	a.waitReady()
	p := openPage(t, cluster.Kubeconfig, a.key()+"/objects")
	p.Click(`[data-object^="/Pod/"]`)
	p.WaitText("#log", "serving")
	p.Choose("#container", "proxy")
	p.survivesReload("#log", "forwarding")

	other, err := controlplane.Start(t.Context(), controlplane.Options{Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(other.Stop)
	startAPIProxy(t, other.Config).storeAs(t, a.name)
	p.Click("#tab-summary")
	p.Click("#confirm")
	p.WaitText("dialog[open]", "use the new cluster?", "stay in the old cluster")
	p.wantNoText("dialog[open]", "Delete")
	p.Click("#yes")
	p.waitNotice("Confirmed")
	_, err = other.Kubectl(t.Context(), "", "--namespace", a.name, "get", "deployment/web")
	check(t, err)
}

func TestThePageShowsOddNamesAndWhatHasGone(t *testing.T) {
	parallel(t)
	long := strings.Repeat("long", 60)
	a := newApp(t, long[:52], files{
		"long.yaml": configMap(long, "1", ""),
		"role.yaml": `{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: "system:a b&c=#d?"}}`,
	})
	a.waitReady()
	p := openPage(t, cluster.Kubeconfig, "?q="+a.name)
	p.WaitText("#apps", a.name)
	p.Look("long-overview")
	p.Click("#apps tbody a")
	p.Click("#tab-objects")
	p.Click(`[data-object*="/Role/"]`)
	p.survivesReload("#object-view", "kind: Role", "system:a b&c=#d?")
	p.Click(`[data-object*="/ConfigMap/"]`)
	p.WaitText("#object-view", "kind: ConfigMap")
	p.Look("long-object")

	p.visit(a.key() + "/objects?object=/Pod/" + a.name + "/gone")
	p.WaitText("#object-view", "not found")

	kubectl(t, "--namespace", agentNamespace, "delete", "hawserapp", a.name)
	p.WaitText("#tab", "There is no App", "It may have been deleted")
	p.WaitCount("[data-action]", 0)
	create(t, a.manifest(""))
	p.WaitCount("#resync", 1)
}

func TestThePageTellsAReaderWhatTheyMayNotDo(t *testing.T) {
	parallel(t)
	a := newApp(t, "read", files{"a.yaml": job("report", "", shell("echo the disk is full; exit 1"))})
	a.waitUnhealthy("Job", "report")
	inAgentNamespace := func(args ...string) string {
		return kubectl(t, append([]string{"--namespace", agentNamespace}, args...)...)
	}
	inAgentNamespace("create", "serviceaccount", a.name)
	inAgentNamespace("create", "role", a.name, "--verb=get,list,watch", "--resource=hawserapps")
	inAgentNamespace("create", "rolebinding", a.name, "--role="+a.name, "--serviceaccount="+agentNamespace+":"+a.name)
	reader, err := cluster.KubeconfigFor(inAgentNamespace("create", "token", a.name))
	check(t, err)

	p := openPage(t, reader, a.key(), "-n", agentNamespace)
	p.WaitText("#scope", "namespace "+agentNamespace)
	p.WaitText("#heading .off", "Resync, Suspend and Roll back are off: you may read this App, but not patch it")
	p.WaitText("#excerpt", "No log is shown")
	p.Look("summary-reader")
	p.Click("#suspend[aria-disabled]")
	p.waitNotice("not possible", "not patch it")
	p.Click("#tab-history")
	p.WaitCount("#history button[aria-disabled]", 1)
	p.WaitCount("[data-action]:not([aria-disabled])", 0)
	p.Click("#tab-objects")
	p.WaitText("#objects", "may not list jobs")
}

func TestThePageSaysWhenTheAPIServerHangs(t *testing.T) {
	parallel(t)
	proxy := startAPIProxy(t, cluster.Config)
	p := openPage(t, proxy.kubeconfigFile(t, "production-eu"), "?q=nothing-has-this-name")
	p.WaitText("#scope", "production-eu")
	p.WaitText("#connection", "Live")

	func() {
		proxy.hang.Lock()
		defer proxy.hang.Unlock()
		p.WaitText("#connection", "Out of date")
		p.WaitText("#broken", "The API server does not answer")
		p.wantNoText("#concerns", "Nothing needs a person")
		p.Look("out-of-date")
	}()
	p.WaitText("#connection", "Live")
}
