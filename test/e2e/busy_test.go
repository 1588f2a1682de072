package e2e

import (
	"fmt"
	"testing"
	"time"
)

func TestAnObjectThatAControllerAnnotatesCostsNoRequest(t *testing.T) {
	f := parallel(t)
	a := f.syncedApp(numbered(1), "drift: {mode: Report}")
	renew := func(n int) {
		f.patchAs("elector", "ConfigMap", "cm-0", fmt.Sprintf("metadata: {annotations: {leader: '%d'}}", n))
	}
	renew(0)
	a.resync() // From this comparison on, the object is known to be shared.

	traffic := f.record()
	for n := range 5 {
		renew(n + 1)
		f.waitPolls(1)
	}
	traffic.wantCounts("five renewals", requestCounts{}, a)

	// A field that the controller takes is drift. Once it has that field to itself, every write of its is looked at.
	set := func(value string) { f.patchAs("elector", "ConfigMap", "cm-0", "data: {value: '"+value+"'}") }
	set("2")
	a.waitDrift("cm-0")
	set("1")
	a.waitClean()
	set("3")
	a.waitDrift("cm-0")
}

func TestASharedObjectThatWasLeftAloneGetsTheCommitThatItMissed(t *testing.T) {
	f := parallel(t)
	a := f.syncedApp(files{"a.yaml": configMap("a", "1")}, "")
	const annotation = "metadata: {annotations: {kustomize.toolkit.fluxcd.io/reconcile: %s, leader: one}}"
	f.patchAs("operator", "ConfigMap", "a", fmt.Sprintf(annotation, "disabled"))
	a.waitSynced(f.commit(files{"a.yaml": configMap("a", "2")}))
	f.waitValue("a", "1")

	f.patchAs("operator", "ConfigMap", "a", fmt.Sprintf(annotation, "null"))
	f.waitValue("a", "2")
}

func TestTheRetryOfAnInvalidCommitWritesNoPartOfIt(t *testing.T) {
	f := parallel(t)
	name := f.namespace + "-inner"
	content := func(label, configMapName string) files {
		return files{
			"namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + ", labels: {version: " + label + "}}}",
			"a.yaml":         "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + configMapName + ", namespace: " + name + "}}",
		}
	}
	a := f.syncedApp(content("old", "good"), "")
	f.commit(content("new", "Bad_Name"))
	a.waitMetricAtLeast(3, "hawser_app_syncs_total", `result="failed"`)
	equal(t, "the Namespace's label", "old", f.kubectl("get", "namespace", name, "-o", "jsonpath={.metadata.labels.version}"))
}

func TestAnInvalidCommitIsRetriedByItsBadObjectAloneAndKeepsItsBackoff(t *testing.T) {
	const objects = 10
	f := parallel(t)
	f.commit(numbered(objects).with(files{"bad.yaml": configMap("Bad_Name", "1")}))
	traffic := f.record()
	a := f.app("app", "")
	dryRunsOf := func(name string) int {
		return len(traffic.describe(func(r request) bool { return r.Namespace == f.namespace && r.DryRun && r.Name == name }))
	}
	a.waitFailed("InvalidObject", "Bad_Name")
	a.waitMetricAtLeast(3, "hawser_app_syncs_total", `result="failed"`)
	equal(t, "dry runs of a good object in three tries", 1, dryRunsOf("cm-0"))

	// Each retry waits twice as long as the one before, so commits soon outnumber them.
	commits, failedBefore := 0, a.metric("hawser_app_syncs_total", `result="failed"`)
	eventually(t, "two commits more than there are tries", func() bool {
		commits++
		unrelated := f.commit(files{"README.md": fmt.Sprint(commits)})
		a.wait("the commit to be noted", func(s status) bool { return s.AttemptedCommit == unrelated })
		return float64(commits) >= a.metric("hawser_app_syncs_total", `result="failed"`)-failedBefore+2
	})
	equal(t, "dry runs of a good object", 1, dryRunsOf("cm-0"))
	a.waitSynced(f.commit(files{"bad.yaml": removed}))
}

func TestACollisionWithAStrangerIsRetriedByItsObjectAlone(t *testing.T) {
	f := parallel(t)
	const service = "{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 80, nodePort: %s}]}}"
	f.create(fmt.Sprintf(service, "stranger", "0"))
	port := f.kubectl("get", "service", "stranger", "-o", "jsonpath={.spec.ports[0].nodePort}")
	f.commit(numbered(1).with(files{"web.yaml": fmt.Sprintf(service, "web", port)}))
	traffic := f.record()
	a := f.app("app", "")
	a.waitMetricAtLeast(3, "hawser_app_syncs_total", `result="failed"`)

	contains(t, "the failure", a.status().synced().Message, "already allocated")
	requests := traffic.describe(func(r request) bool { return r.Namespace == f.namespace && r.Name == "cm-0" && r.DryRun })
	equal(t, "dry runs of a good object in three tries", 1, len(requests))
}

func TestAnAppOfALargeRepositoryRecordsAnUnrelatedCommitWhenItIsAsked(t *testing.T) {
	f := serial(t)
	f.startAgent("--record-rate", "0.001") // No App's turn comes within the test.
	names := []string{"touched", "late", "resynced", "awaited", "dependency", "upstream", "parent"}
	content, apps := files{}, map[string]*app{}
	for _, name := range names {
		content[name+"/a.yaml"] = configMap(name, "1")
	}
	content["parent/child.yaml"] = f.childApp("child", "child", "")
	content["child/a.yaml"] = configMap("child", "1")
	first := f.commit(content)
	for _, name := range names {
		apps[name] = f.app(name, "source: {path: "+name+"}")
	}
	apps["child"] = f.child("child")
	for _, a := range apps {
		a.waitSettled(first)
	}

	// An App that was still busy when a commit came has recorded that one.
	commits := 1
	eventually(t, "the untouched Apps to be late", func() bool {
		commits++
		apps["touched"].waitSynced(f.commit(files{"touched/a.yaml": configMap("touched", fmt.Sprint(commits))}))
		return f.total("hawser_late_apps") == float64(len(apps)-2) // A parent is never late.
	})
	traffic := f.record()
	apps["touched"].waitSynced(f.commit(files{"touched/a.yaml": configMap("touched", "last")}))
	f.waitPolls(2)
	equal(t, "requests for the other Apps", nil, traffic.describe(func(r request) bool {
		return r.Namespace == f.namespace && r.Resource == "hawserapps" && r.Name != "touched" && r.Name != "parent"
	}))

	equal(t, "the commit after a resync", f.head, apps["resynced"].resync().Commit)
	timeout := *waitTimeout + time.Minute
	contains(t, "hawser wait", f.hawser(0, "wait", "awaited", "--commit", f.head, "--timeout", timeout.String()), "is live")
	f.commit(files{"new/a.yaml": configMap("new", "1")})
	f.waitPolls(2) // The others have passed over this commit by the time that the new App asks for it.
	const asks = "dependsOn: [{name: dependency}]\npromotion: {after: [{name: upstream}, {name: parent}]}"
	f.app("new", "source: {path: new}\n"+asks).waitSynced(f.head)
	equal(t, "the commit of the child of an upstream", f.head, apps["child"].status().Commit)
	apps["awaited"].waitSynced(f.head) // The annotation that hawser wait has left holds for later commits too.

	// A late App still takes a commit that touches it at once.
	equal(t, "whether the late App has the commit", false, apps["late"].status().Commit == f.head)
	apps["late"].waitSynced(f.commit(files{"late/a.yaml": configMap("late", "2")}))
	f.waitValue("late", "2")
}
