//go:build pods && linux

package pods

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"hawser.dev/hawser/api/v1alpha1"
)

// A fleet has something of all that the overview knows. It is all that the cluster has, so the counts are exact.
type fleet struct {
	page
	root, staging, production, checkout, search, reports *app
}

const outageApps = 110

func TestThePageShowsAFleet(t *testing.T) {
	serial(t)
	defaultInstall.apply(t)
	f := startFleet(t)
	f.wantWorstFirst()
	f.filterAndGroup()
	f.lookAtThePipeline()
	f.loseARepository()
}

func startFleet(t *testing.T) *fleet {
	proxy := startAPIProxy(t, cluster.Config)
	proxy.storeAs(t, "edge")
	root := prepareApp(t, newName("platform"), files{"README.md": "The fleet.\n"})
	f := &fleet{
		root: root, staging: root.sibling("shop-staging"), production: root.sibling("shop-production"),
		checkout: root.sibling("checkout"), search: root.sibling("search"), reports: root.sibling("reports"),
	}
	dev, canary := root.sibling("shop-dev"), root.sibling("shop-canary")
	const onEdge = "kubeconfigSecretRef: {name: edge}"
	afterStaging := fmt.Sprintf("promotion: {after: [{name: %s}]}", f.staging.name)
	content := files{
		"shop/settings.yaml":   configMap("settings", "1", ""),
		"static/settings.yaml": configMap("settings", "1", ""),
		"checkout/web.yaml":    servingDeployment("2.0"),
	}
	for _, m := range []member{
		{app: dev, labels: "team: shop, stage: dev", folder: "shop"},
		{app: f.staging, labels: "team: shop", folder: "shop", spec: "promotion: {after: [{matchLabels: {stage: dev}}]}"},
		{app: canary, labels: "team: shop", folder: "shop", target: onEdge, spec: afterStaging},
		{app: f.production, labels: "team: shop", folder: "shop", spec: afterStaging + ", approval: {when: plan.updates > 0}"},
		{app: f.checkout, labels: "team: payments", folder: "checkout"},
		{app: f.search, labels: "team: search", folder: "static", target: onEdge},
		{app: f.reports, labels: "team: payments", folder: "static"},
	} {
		content["apps/"+m.name+".yaml"] = m.manifest()
	}
	root.say("Add the Apps", content)
	createParent(member{app: root, folder: "apps"})
	f.page = openPage(t, proxy.kubeconfigFile(t, "production-eu"), "")
	f.WaitText("#tiles", "8 Synced", "8 Ready")
	return f
}

func (f *fleet) wantWorstFirst() {
	f.search.annotate(v1alpha1.PinAnnotation + "=" + f.search.status().Revision)
	f.reports.annotate(v1alpha1.SuspendAnnotation + "=until the quarter is closed")
	f.root.say("Raise the limit of a cart", files{
		"shop/settings.yaml": configMap("settings", "2", ""),
		"checkout/web.yaml":  webDeployment(shell("echo no such gateway; exit 1") + readyFile),
	})
	f.WaitText("#concerns h3", fmt.Sprintf("%s is unhealthy %s waits for approval %s is pinned %s is suspended",
		f.checkout.name, f.production.name, f.search.name, f.reports.name))
	f.WaitText(".concern:first-of-type", "Holds up "+f.root.name)
	f.WaitCount(".concern", 4)
	f.WaitText("#tile-sync", "7 Synced", "1 Waiting")
	f.WaitText("#tile-health", "6 Ready")
	f.Look("overview")

	out, err := exec.CommandContext(f.t.Context(), binary, "overview", "-A", "--kubeconfig", cluster.Kubeconfig).Output()
	check(f.t, err)
	contains(f.t, "hawser overview", strings.Join(strings.Fields(string(out)), " "),
		"Degraded: "+f.checkout.key(), "Holds up "+f.root.key()+" AwaitingApproval: "+f.production.key(),
		"Pinned: "+f.search.key(), "2 "+f.staging.key()+" Synced Ready", "a person has to approve")
}

func (f *fleet) filterAndGroup() {
	const rows = "#apps tbody tr:not(.group)"
	f.Choose("#group", "label:team")
	f.survivesReload("#apps .group", "team=payments 2 Apps, 2 not ready", "team=shop 4 Apps", "No team 1 App")
	f.Look("overview-grouped")
	f.Choose("#group", "cluster")
	f.WaitText("#apps .group", "This cluster 6 Apps", agentNamespace+"/edge 2 Apps")
	f.Choose("#group", "parent")
	f.WaitText("#apps .group", f.root.key()+" 7 Apps", "No parent 1 App")
	f.Back()
	f.WaitText("#apps .group", "This cluster")

	f.Choose("#cluster", agentNamespace+"/edge")
	f.WaitCount(rows, 2)
	f.WaitText("#concerns h2", "Needs a person 1")
	f.WaitText("#hidden-causes", "The filters hide 3 causes")
	f.Click("#label")
	f.Press("team!=search")
	f.WaitCount(rows, 1)
	f.survivesReload(rows, "shop-canary")
	f.Click("#clear")
	f.Choose("#parent", f.root.key())
	f.WaitCount(rows, 7)
	f.Click(`#tile-flag [data-key="To approve"]`)
	f.WaitCount(rows, 1)
	f.WaitText(rows, f.production.name)

	// Back returns to the row that was left.
	f.Click(rows + " a")
	f.WaitFocus("h1")
	f.Back()
	f.WaitFocus(rows + " a")

	f.Click("#label")
	f.Press("team=nobody")
	f.WaitText("#concerns .idle", "No App matches")
}

func (f *fleet) lookAtThePipeline() {
	f.Click("#to-pipelines")
	f.WaitCount(".pipeline > li", 3)
	f.WaitText(".pipeline > li:nth-child(1)", "shop-dev", "Runs "+f.root.head[:7])
	f.WaitText(".pipeline > li:nth-child(2)", f.staging.name, "revision "+f.staging.status().Revision)
	f.survivesReload(".pipeline > li:nth-child(3)", "shop-canary", f.production.name, "AwaitingApproval",
		"revision "+f.production.status().Revision)

	// Behind a pin, the later stages wait for an App that is itself Ready.
	f.staging.annotate(v1alpha1.PinAnnotation + "=" + f.staging.status().Revision)
	f.staging.head = f.root.head
	f.staging.wait("the pin", func(s v1alpha1.Status) bool { return s.Pinned })
	f.root.commit(files{"shop/settings.yaml": configMap("settings", "3", "")})
	f.WaitText(".pipeline > li:nth-child(3)", "AwaitingPromotion", "waits for App "+f.staging.key())
	f.Look("pipelines")
	f.Press("/checkout")
	f.WaitText("main", "No pipeline has such an App")
	f.Back()
	f.Click(`.environment a[href*="shop-canary"]`)
	f.WaitText("#why", f.staging.name, "pinned")
	f.WaitText("#pipeline", f.staging.name)
	f.WaitText("#pending", `+ "3"`)
	f.Look("summary-waiting")
}

func (f *fleet) loseARepository() {
	var manifests []string
	for i := range outageApps {
		manifests = append(manifests, fmt.Sprintf(`{apiVersion: hawser.dev/v1alpha1, kind: HawserApp,
  metadata: {name: tenant-%03[1]d, namespace: %[2]s, labels: {team: tenants}},
  spec: {source: {url: %[3]q, path: tenants/%[1]d}, deletionPolicy: Orphan}}`, i, agentNamespace, f.root.repo.URL+"-gone"))
	}
	create(f.t, strings.Join(manifests, "\n---\n"))
	defer kubectl(f.t, "--namespace", agentNamespace, "delete", "hawserapps", "--selector=team=tenants")

	f.Click("#to-overview")
	f.WaitText("#concerns", fmt.Sprintf("%d Apps cannot sync", outageApps), "RepositoryNotFound")
	equal(f.t, "how often the cause is shown", 1, strings.Count(f.Text("#concerns"), "RepositoryNotFound"))
	f.WaitCount("#apps tbody tr", 100)
	f.Look("overview-outage")
	f.Click(`#concerns h3 a[href*="cause="]`)
	f.survivesReload("#apps h2", fmt.Sprintf("Apps %d", outageApps))
	f.Click("#more-apps")
	f.WaitCount("#apps tbody tr", outageApps)
}
