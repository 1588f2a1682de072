package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheClusterFollowsGit(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{"a.yaml": configMap("a", "1")}, "")
	f.wantValues(values{"a": "1"})

	got := app.waitSynced(f.commit(files{"a.yaml": configMap("a", "2"), "sub/b.yml": configMap("b", "1")}))

	f.wantValues(values{"a": "2", "b": "1"})
	equal(t, "attempted commit", f.head, got.AttemptedCommit)
	equal(t, "objects", 2, got.Objects)
	if !regexp.MustCompile(`^sha256:[0-9a-f]{64}$`).MatchString(got.Digest) {
		t.Errorf("digest = %q, want sha256: and 64 hex digits", got.Digest)
	}
}

func TestObjectsCarryTheMarksOnTheirOwnMetadataAlone(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{"a.yaml": configMap("a", "1"), "web.yaml": deployment("web", "web:1")}, "")
	object := f.mustGet("ConfigMap", "a")

	equal(t, "labels", map[string]string{appLabel: app.id()}, object.GetLabels())
	equal(t, "annotations", map[string]string{ownerAnnotation: "default/" + f.namespace + "/app"}, object.GetAnnotations())
	managers := object.GetManagedFields()
	equal(t, "managers", 1, len(managers))
	equal(t, "manager", "hawser/"+app.id(), managers[0].Manager)
	equal(t, "operation", metav1.ManagedFieldsOperationApply, managers[0].Operation)
	lacks(t, "pod template", fmt.Sprint(f.mustGet("Deployment", "web").Object["spec"]), "hawser.dev")
}

func TestAFieldThatLeavesGitLeavesTheObject(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{"a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {value: '1', old: x}}"}, "")

	app.waitSynced(f.commit(files{"a.yaml": configMap("a", "1")}))

	equal(t, "data", "map[value:1]", fmt.Sprint(f.mustGet("ConfigMap", "a").Object["data"]))
}

func TestAnExistingObjectIsAdoptedInPlace(t *testing.T) {
	f := parallel(t)
	uid := f.create(configMap("cm-0", "by hand")).GetUID()

	f.syncedApp(numbered(1), "")

	f.wantValues(values{"cm-0": "1"})
	equal(t, "UID", uid, f.mustGet("ConfigMap", "cm-0").GetUID())
}

func TestEveryDryRunAndTheInventoryComeBeforeTheFirstWrite(t *testing.T) {
	f := parallel(t)
	traffic := f.record()
	app := f.syncedApp(numbered(6), "")

	var steps []string
	inventory := app.inventory()
	for _, r := range traffic.all() {
		switch ours := r.Namespace == f.namespace && r.Resource == "configmaps"; {
		case ours && r.DryRun:
			steps = append(steps, "dry run")
		case ours && isWrite(r):
			steps = append(steps, "apply")
		case r.Name == inventory && isWrite(r):
			steps = append(steps, "inventory")
		}
	}
	equal(t, "order of requests", []string{"dry run", "inventory", "apply", "inventory"}, slices.Compact(steps))
}

func TestOneInvalidObjectStopsEveryWriteAndAllErrorsAreListed(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(3), "")
	good := f.head

	traffic := f.record()
	f.commit(files{
		"cm-0.yaml": configMap("cm-0", "2"),
		"cm-1.yaml": removed,
		"new.yaml":  configMap("new", "1"),
		"port.yaml": "{apiVersion: v1, kind: Service, metadata: {name: bad-port}, spec: {ports: [{port: 99999}]}}",
		"typo.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: bad-field}, dtaa: {a: b}}",
	})
	got := app.waitFailed("InvalidObject", "bad-port", "99999", "bad-field", "dtaa")

	equal(t, "writes", nil, traffic.objectWrites())
	equal(t, "commits", []string{good, f.head}, []string{got.Commit, got.AttemptedCommit})
	app.waitSynced(f.commit(files{"port.yaml": removed, "typo.yaml": removed}))
	f.wantValues(values{"cm-0": "2", "cm-2": "1", "new": "1"})
}

func TestAnUnknownKindStopsEveryWrite(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(1), "")

	f.commit(files{"cm-0.yaml": configMap("cm-0", "2"), "w.yaml": widget(f.group(), "size")})
	app.waitFailed("UnknownKind", "Widget")
	f.wantValues(values{"cm-0": "1"})

	f.create(widgetCRD(f.group(), "size"))
	app.waitSynced(f.head)
}

func TestDefinitionsAndTheirUsersArriveInOneSync(t *testing.T) {
	f := parallel(t)
	fresh := f.namespace + "-new"
	app := f.syncedApp(files{
		"1-widget.yaml": widget(f.group(), "size"),
		"2-config.yaml": configMap("a", "1"),
		"3-pod.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: p}, " +
			"spec: {serviceAccountName: runner, priorityClassName: " + fresh + ", containers: [{name: c, image: c}]}}",
		"4-account.yaml":   "{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}",
		"5-priority.yaml":  "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: " + fresh + "}, value: 7}",
		"6-crd.yaml":       widgetCRD(f.group(), "size"),
		"7-namespace.yaml": namespace(fresh),
	}, "target: {namespace: "+fresh+"}")
	f.in(fresh).wantValues(values{"a": "1"})
	f.in(fresh).mustGet("Pod", "p")

	app.waitSynced(f.commit(files{"1-widget.yaml": widget(f.group(), "colour"), "6-crd.yaml": widgetCRD(f.group(), "size", "colour")}))

	contains(t, "widget", f.kubectl("get", "--raw", "/apis/"+f.group()+"/v1/widgets"), `"spec":{"colour":1}`)
	app.wantNoFailure()
}

func TestAdmissionWebhooksGoLast(t *testing.T) {
	f := parallel(t)
	// Nothing serves this webhook, so it refuses the ConfigMaps that come after it.
	webhook := fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s},
  webhooks: [{name: %[2]s, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: absent, namespace: %[1]s}},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}]}`, f.namespace, f.group())
	traffic := f.record()

	f.syncedApp(numbered(3).with(files{"0-webhook.yaml": webhook}), "")

	var order []string
	for _, r := range traffic.all() {
		if isWrite(r) && (r.Name == f.namespace || r.Namespace == f.namespace && r.Resource == "configmaps") {
			order = append(order, r.Resource)
		}
	}
	equal(t, "order of writes", []string{"configmaps", "validatingwebhookconfigurations"}, slices.Compact(order))
}

func TestTargetNamespaceIsForObjectsThatNameNone(t *testing.T) {
	f := parallel(t)
	first, second := f.namespace+"-first", f.namespace+"-second"
	f.create(namespace(first))
	f.create(namespace(second))
	app := f.syncedApp(files{
		"a.yaml":    configMap("a", "1"),
		"b.yaml":    "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: " + f.namespace + "}, data: {value: '1'}}",
		"role.yaml": "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: " + f.namespace + "}}",
	}, "target: {namespace: "+first+"}")
	f.in(first).wantValues(values{"a": "1"})
	role := f.mustGet("ClusterRole", f.namespace).GetUID()

	app.patch("target: {namespace: " + second + "}")
	app.waitSynced(f.head)

	f.in(first).wantValues(nil)
	f.in(second).wantValues(values{"a": "1"})
	f.wantValues(values{"b": "1"})
	equal(t, "UID of the cluster-scoped object", role, f.mustGet("ClusterRole", f.namespace).GetUID())
}

// It is serial because no Namespace can be pruned while a group is down.
func TestAnAggregatedAPIThatIsDownAffectsOnlyItsGroup(t *testing.T) {
	f := serial(t)
	f.startAgent()
	f.create(widgetCRD(f.group(), "size"))
	check(f.t, cluster.AwaitCRD(f.t.Context(), "widgets."+f.group()))
	app := f.syncedApp(numbered(2).with(files{"w.yaml": widget(f.group(), "size")}), "")
	restore := f.breakGroup(f.group())

	app.waitSynced(f.commit(files{"cm-0.yaml": configMap("cm-0", "2"), "cm-1.yaml": removed}))
	f.wantValues(values{"cm-0": "2"})

	// An object that cannot be reached is not gone, so its prune is still owed.
	f.commit(files{"w.yaml": removed})
	app.waitFailed("PruneFailed", "Widget")
	restore()
	app.resync()
	app.waitSynced(f.head)
	contains(t, "widgets", f.kubectl("get", "--raw", "/apis/"+f.group()+"/v1/widgets"), `"items":[]`)
}

// breakGroup hands an API group to a Service that does not exist.
func (f *fixture) breakGroup(group string) (restore func()) {
	name := "v1." + group
	f.patch("APIService", name, `{metadata: {labels: {kube-aggregator.kubernetes.io/automanaged: null}},
  spec: {insecureSkipTLSVerify: true, service: {name: absent, namespace: `+f.namespace+`}}}`)
	served := func() bool {
		lists, _ := discovery.ServerPreferredResources()
		return slices.ContainsFunc(lists, func(l *metav1.APIResourceList) bool {
			return l.GroupVersion == group+"/v1" && len(l.APIResources) > 0
		})
	}
	answers := func() bool { _, err := discovery.ServerResourcesForGroupVersion(group + "/v1"); return err == nil }
	eventually(f.t, group+" to be down", func() bool { return !answers() })
	// Patching the APIService back would leave the group stale in aggregated
	// discovery. Once it is deleted, the API server registers the CRD's own.
	restore = sync.OnceFunc(func() {
		f.delete("APIService", name)
		eventually(f.t, group+" to be back", func() bool { return answers() && served() })
	})
	f.t.Cleanup(restore)
	return restore
}
