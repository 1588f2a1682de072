package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestWatchesAreFewAndABrokenOneMeansUnknown(t *testing.T) {
	f := serial(t)
	proxy := f.proxy()
	configMaps, deployments, pods := proxy.tap(watchesOf("configmaps")), proxy.tap(watchesOf("deployments")), proxy.tap(listsOf("pods"))
	f.startAgent()
	f.commit(files{
		"a/a.yaml":   configMap("a", "1"),
		"a/web.yaml": deployment("web", "web:1"),
		"b/b.yaml":   configMap("b", "1"),
		"b/c.yaml":   configMap("c", "1"),
	})
	a, b := f.app("a", "source: {path: a}"), f.app("b", "{schedule: 1h, source: {path: b}}")
	a.waitSynced(f.head)
	a.waitClean()
	b.waitSynced(f.head)
	b.waitClean()

	pods.waitHits(t, 1)
	f.setPod("web:1", running)
	a.waitHealth("Ready")
	equal(t, "watches of ConfigMaps and of Deployments", [2]int32{1, 1}, [2]int32{configMaps.hits.Load(), deployments.hits.Load()})
	contains(t, "selector", configMaps.last.Load().URL.Query().Get("labelSelector"), appLabel)
	contains(t, "what is asked of ConfigMaps", configMaps.last.Load().Header.Get("Accept"), "PartialObjectMetadata")
	lacks(t, "what is asked of Deployments", deployments.last.Load().Header.Get("Accept"), "PartialObjectMetadata")

	traffic, renders := f.record(), f.total("hawser_renders_total")
	f.waitPolls(1)
	equal(t, "requests while idle", nil, traffic.describe(func(r request) bool { return r.Verb != "watch" }))
	equal(t, "renders", [2]float64{2, 2}, [2]float64{renders, f.total("hawser_renders_total")})

	outage := proxy.fail(500, listsOf("configmaps"))
	configMaps.end()
	b.wait("Drifted=Unknown", func(s status) bool {
		return s.condition("Drifted").Status == "Unknown" && s.condition("Drifted").Reason == "NotWatched"
	})
	b.waitMetric(2, "hawser_app_unwatched_objects")
	f.edit("ConfigMap", "b", "data: {value: edited}")
	f.delete("ConfigMap", "c")
	outage.end()
	f.waitValue("b", "1")
	f.waitValue("c", "1")
	b.waitClean()
	b.waitMetric(0, "hawser_app_unwatched_objects")

	pods.waitAbandoned(t)
	a.delete()
	deployments.waitAbandoned(t)
}

func TestARestartFetchesOnlyWhatChangedMeanwhile(t *testing.T) {
	f := serial(t)
	f.startAgent()
	content := numbered(16).with(files{"web.yaml": deployment("web", "web:1"), "job.yaml": job("once", "ttlSecondsAfterFinished: 0")})
	app := f.syncedApp(content, "")
	traffic := f.record()
	f.patch("ConfigMap", "cm-3", "data: {theirs: x}")
	eventually(t, "the candidate to be settled", func() bool {
		return slices.ContainsFunc(traffic.all(), func(r request) bool { return r.Name == "cm-3" && r.DryRun })
	})
	app.waitSynced(f.commit(files{"cm-4.yaml": configMap("cm-4", "2")})) // Stores the new baseline.
	f.agent.stop(t)

	f.edit("ConfigMap", "cm-0", "data: {value: edited}")
	f.edit("ConfigMap", "cm-1", "{metadata: {labels: null}, data: {value: edited}}")
	f.delete("ConfigMap", "cm-2")
	f.setPod("web:1", running)
	f.setPod("once:1", succeeded)
	f.waitField("Job", "once", "kind", "")
	traffic = f.record()
	f.startAgent()

	for _, name := range []string{"cm-0", "cm-1", "cm-2"} {
		f.waitValue(name, "1")
	}
	app.waitHealth("Ready")
	app.waitClean()
	f.agent.stop(t) // A watch is recorded when it ends.
	equal(t, "ConfigMaps requested", []string{"cm-0", "cm-1", "cm-2"}, traffic.configMaps())
	equal(t, "requests for the Deployment", nil, traffic.describe(func(r request) bool { return r.Name == "web" }))
	equal(t, "writes to the finished Job", nil, traffic.describe(func(r request) bool { return r.Name == "once" && isWrite(r) }))
	for _, resource := range []string{"configmaps", "deployments"} {
		equal(t, "lists of "+resource, 1, len(traffic.describe(func(r request) bool {
			listing := r.Verb == "list" || strings.Contains(r.URI, "sendInitialEvents=true")
			return r.Resource == resource && listing && strings.Contains(r.URI, "labelSelector")
		})))
	}
}

func TestAnAuditFindsWhatAWatchMissedAndObeysTheMode(t *testing.T) {
	f := serial(t)
	watch := f.proxy().tap(watchesOf("configmaps"))
	f.startAgent("--audit-interval=1s", "--drift-managers=ops-*")
	apps := map[string]*app{}
	for _, mode := range []string{"Correct", "Report", "Disabled"} {
		name := strings.ToLower(mode)
		f.commit(files{name + "/cm.yaml": configMap(name, "1")})
		apps[name] = f.app(name, fmt.Sprintf("{schedule: 1h, source: {path: %s}, drift: {mode: %s}}", name, mode))
		apps[name].waitHealth("Ready")
	}
	f.edit("ConfigMap", "correct", "data: {kubectl: x}")
	f.patchAs("ops-console", "ConfigMap", "correct", "data: {ops: x}")
	f.waitField("ConfigMap", "correct", "data", "map[kubectl:x value:1]")
	apps["correct"].waitMetric(1, corrections)
	before := f.total("hawser_audit_drifts_total") // An audit may have beaten the watch.

	watch.muted.Store(true)
	for name := range apps {
		f.edit("ConfigMap", name, "data: {value: edited}")
	}

	f.waitValue("correct", "1")
	apps["report"].waitDrift("report")
	traffic := f.record()
	eventually(t, "another audit", func() bool { return slices.Contains(traffic.configMaps(), "report") })
	eventually(t, "both to be counted", func() bool { return f.total("hawser_audit_drifts_total") >= before+2 })
	equal(t, "drift that only an audit found", before+2, f.total("hawser_audit_drifts_total"))
	f.wantValues(values{"correct": "1", "report": "edited", "disabled": "edited"})
}

// restrictAgent lets the next agent watch ServiceAccounts in the namespace
// alone, and Services nowhere.
func (f *fixture) restrictAgent() {
	f.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: agent}}")
	for kind, rules := range map[string]string{
		"ClusterRole": `{apiGroups: [hawser.dev, apiextensions.k8s.io, events.k8s.io], resources: ["*"], verbs: ["*"]},
    {apiGroups: [""], resources: [secrets, configmaps, namespaces, events], verbs: ["*"]}`,
		"Role": `{apiGroups: [""], resources: [serviceaccounts], verbs: ["*"]},
    {apiGroups: [""], resources: [services], verbs: [get, list, create, patch, delete]}`,
	} {
		const head = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: %[1]s}, kind: %[2]s"
		f.create(fmt.Sprintf("{"+head+", rules: [%[3]s]}", f.namespace, kind, rules))
		f.create(fmt.Sprintf("{"+head+`Binding, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[2]s, name: %[1]s},
  subjects: [{kind: ServiceAccount, name: agent, namespace: %[1]s}]}`, f.namespace, kind))
	}
	var err error
	f.kubeconfig, err = cluster.KubeconfigFor(f.kubectl("create", "token", "agent"))
	check(f.t, err)
}

func TestAKindThatMayNotBeWatchedEverywhereIsStillCompared(t *testing.T) {
	f := serial(t)
	f.restrictAgent()
	f.startAgent("--audit-interval=0")
	f.commit(files{"watched/a.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, automountServiceAccountToken: false}"})
	watched := f.app("watched", "{schedule: 1h, source: {path: watched}}")
	watched.waitSynced(f.head)
	watched.waitClean()

	f.edit("ServiceAccount", "a", "automountServiceAccountToken: true")
	f.waitField("ServiceAccount", "a", "automountServiceAccountToken", "false")
	watched.waitMetric(0, "hawser_app_unwatched_objects")

	f.commit(files{"polled/web.yaml": service("web")})
	polled := f.app("polled", "source: {path: polled}")
	polled.waitSynced(f.head)
	polled.waitMetric(1, "hawser_app_unwatched_objects")
	polled.waitHealth("Ready")
	f.edit("Service", "web", "spec: {selector: {app: other}}")
	f.waitField("Service", "web", "spec.selector.app", "web")
	f.delete("Service", "web")
	f.waitField("Service", "web", "spec.selector.app", "web")
	polled.waitMetric(2, corrections)

	// A list that works must not make the agent ask for the refused watch in a loop.
	traffic := f.record()
	f.waitPolls(1)
	if refused := traffic.describe(func(r request) bool { return r.Resource == "services" && r.Verb == "watch" }); len(refused) > 2 {
		t.Errorf("refused watches: %q", refused)
	}
	equal(t, "writes while idle", nil, slices.DeleteFunc(traffic.writes(), func(w string) bool { return strings.Contains(w, " events/") }))
}
