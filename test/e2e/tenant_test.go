package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"hawser.dev/hawser/internal/testenv/gitserver"
)

const asDeployer = "target: {serviceAccount: deployer}"

// asTenant returns a fixture with the same repository, for a new namespace that
// is not trusted. Its ServiceAccount "deployer" may manage ConfigMaps there.
func (f *fixture) asTenant() *fixture {
	f.t.Helper()
	tenant := f.in(fmt.Sprintf("u-%04d", fixtures.Add(1)))
	tenant.create(namespace(tenant.namespace))
	tenant.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}")
	tenant.grantTo(tenant.namespace, "deployer", "configmaps")
	return tenant
}

// tenantRole is a Role and its binding, both named after the ServiceAccount.
func tenantRole(namespace, account, resources string) []string {
	const head = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: %[1]s}"
	return []string{
		fmt.Sprintf("{"+head+`, kind: Role, rules: [{apiGroups: ["", apps], resources: [%[2]s], verbs: ["*"]}]}`, account, resources),
		fmt.Sprintf("{"+head+`, kind: RoleBinding, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s},
  subjects: [{kind: ServiceAccount, name: %[1]s, namespace: %[2]s}]}`, account, namespace),
	}
}

// grantTo lets a ServiceAccount manage these resources in the fixture's namespace.
func (f *fixture) grantTo(namespace, account, resources string) {
	f.t.Helper()
	for _, manifest := range tenantRole(namespace, account, resources) {
		f.create(manifest)
	}
}

func (f *fixture) revokeDeployer() {
	f.t.Helper()
	f.delete("RoleBinding", "deployer")
	eventually(f.t, "the revocation to take effect", func() bool {
		out, _ := cluster.Kubectl(f.t.Context(), "", "auth", "can-i", "get", "configmaps", "-n", f.namespace, "--as", f.deployerUser())
		return strings.HasPrefix(out, "no")
	})
}

func (f *fixture) deployerUser() string { return "system:serviceaccount:" + f.namespace + ":deployer" }

// shownToTenant is all that the App's status, Events and metrics say.
func (a *app) shownToTenant() string {
	return fmt.Sprint(a.f.mustGet("HawserApp", a.name).Object["status"], a.events(), a.series())
}

// wantOnlyAsDeployer wants exactly these verbs used on single ConfigMaps of the
// namespace, and none but under the ServiceAccount's name.
func (f *fixture) wantOnlyAsDeployer(requests []request, verbs ...string) {
	f.t.Helper()
	var seen []string
	for _, r := range requests {
		if r.Namespace != f.namespace || r.Resource != "configmaps" || r.Name == "" {
			continue
		}
		seen = append(seen, r.Verb)
		if r.Impersonated != f.deployerUser() {
			f.t.Errorf("not as the ServiceAccount: %+v", r)
		}
	}
	slices.Sort(seen)
	equal(f.t, "verbs", verbs, slices.Compact(seen))
}

func configMapIn(namespace, name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {value: %q}}", name, namespace, value)
}

func TestATenantsAppActsAsItsServiceAccount(t *testing.T) {
	f := parallel(t).asTenant()
	traffic := f.record()
	f.create(configMap("env", "blue"))
	f.commit(numbered(2).with(files{"colour.yaml": template("colour", "{{ .Values.value }}")}))
	app := f.app("app", "render: {valuesFrom: [{configMapRef: {name: env}}]}")
	app.waitFailed("NotTrusted", "serviceAccount")
	equal(t, "ConfigMaps touched without a ServiceAccount", nil, traffic.configMaps())

	app.patch(asDeployer)
	app.waitSynced(f.head)
	f.patch("ConfigMap", "env", "data: {value: green}")
	f.waitValue("colour", "green")
	f.edit("ConfigMap", "cm-0", "data: {value: edited}")
	f.waitValue("cm-0", "1")
	app.waitSynced(f.commit(files{"cm-1.yaml": removed}))
	app.resync()
	app.waitHealth("Ready")
	f.wantValues(values{"env": "green", "colour": "green", "cm-0": "1"})
	app.delete()

	f.wantValues(values{"env": "green"})
	f.wantOnlyAsDeployer(traffic.all(), "delete", "get", "patch")
}

func TestATenantCannotWriteWhereItsServiceAccountCannot(t *testing.T) {
	other := parallel(t)
	other.create(configMap("theirs", "private"))
	f := other.asTenant()
	f.commit(files{
		"named/a.yaml":   configMapIn(other.namespace, "theirs", "taken"),
		"named/b.yaml":   configMap("own", "1"),
		"plain/a.yaml":   configMap("theirs", "taken"),
		"cluster/a.yaml": namespace(f.namespace + "-more"),
		"binding/a.yaml": tenantRole(f.namespace, "more", "secrets")[0],
	})
	apps := []*app{
		f.app("named", "{source: {path: named}, "+asDeployer+"}"),
		f.app("defaulted", "{source: {path: plain}, target: {serviceAccount: deployer, namespace: "+other.namespace+"}}"),
		f.app("cluster", "{source: {path: cluster}, "+asDeployer+"}"),
		f.app("role", "{source: {path: binding}, "+asDeployer+"}"),
		f.app("nobody", "{source: {path: plain}, target: {serviceAccount: absent}}"),
	}
	for _, app := range apps {
		app.waitFailed("Forbidden", "system:serviceaccount:"+f.namespace+":")
		lacks(t, "what "+app.name+" shows", app.shownToTenant(), "private")
	}
	other.wantValues(values{"theirs": "private"})
	f.wantValues(values{})

	for _, spec := range []string{
		"target: {serviceAccount: 'kube-system:default'}",
		"target: {kubeconfigSecretRef: {name: ../hawser-system/edge}}",
		"source: {url: 'file://" + f.repo.Dir + "'}",
		"source: {url: '" + f.repo.Dir + "'}",
	} {
		if _, err := f.tryCreate(f.appObject("invalid", spec)); err == nil || !strings.Contains(err.Error(), "Invalid value") {
			t.Errorf("creating an App with %s: %v, want it refused as invalid", spec, err)
		}
	}
}

func TestAnAppWhoseServiceAccountDoesNotExistIsNotReady(t *testing.T) {
	f := parallel(t).asTenant()
	app := f.syncedApp(numbered(1), "{schedule: 1h, "+asDeployer+"}")

	app.patch("target: {serviceAccount: deploier}")
	s := app.waitFailed("Forbidden", "ServiceAccount "+f.namespace+"/deploier does not exist")
	equal(t, "Ready", "False", s.condition("Ready").Status)
	app.patch(asDeployer)
	app.waitSynced(f.head)

	// Its binding stays, so the API server would let the App go on.
	f.delete("ServiceAccount", "deployer")
	app.waitFailed("Forbidden", "ServiceAccount "+f.namespace+"/deployer does not exist")
	f.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}")
	app.waitSettled(f.head)

	f.delete("ServiceAccount", "deployer")
	app.delete()
	f.wantValues(nil)
}

func TestValuesThatOneServiceAccountReadAreNotGivenToAnother(t *testing.T) {
	f := parallel(t).asTenant()
	f.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: strong}}")
	f.grantTo(f.namespace, "strong", "configmaps, secrets")
	f.create(secret("keys", map[string]string{"value": "of7keys"}))
	f.commit(files{"a.yaml": template("{{ .App.Name }}", "{{ .Values.value }}")})
	const from = "render: {valuesFrom: [{secretRef: {name: keys}, optional: true}]}"
	f.app("strong", "{target: {serviceAccount: strong}, "+from+"}").waitSynced(f.head)

	weak := f.app("weak", "{"+asDeployer+", "+from+"}")

	weak.waitFailed("Forbidden", "keys")
	lacks(t, "what the App shows", weak.shownToTenant(), "of7keys")
	f.wantValues(values{"strong": "of7keys"})
}

func TestForgedMarksAndStatusGiveATenantNothing(t *testing.T) {
	other := parallel(t)
	victim := other.syncedApp(numbered(1), "")
	before := other.mustGet("ConfigMap", "cm-0")
	f := other.asTenant()
	f.useGit(git)
	// The two Apps have the same name.
	f.commit(files{"own.yaml": configMap("own", "1"), "gone.yaml": configMap("gone", "1")})
	app := f.app("app", asDeployer)
	app.waitSynced(f.head)
	other.create(app.marked("planted"))
	f.create(victim.marked("decoy"))
	traffic := f.record()

	f.patchAs(testManager, "HawserApp", "app", fmt.Sprintf(`status: {namespaces: [%[1]s],
  heldPrune: {token: forged, reason: forged, count: 1,
    objects: [{kind: ConfigMap, namespace: %[1]s, name: cm-0}]}}`, other.namespace), "status")
	f.patch("HawserApp", "app", fmt.Sprintf("metadata: {labels: {%s: %q}, annotations: {%s: default/%s/app, %s: forged}}",
		appLabel, victim.id(), ownerAnnotation, other.namespace, confirmPrune))
	f.commit(files{"gone.yaml": removed, "stamped.yaml": victim.marked("stamped")})
	app.waitSynced(f.head)
	equal(t, "the mark on an object from Git", app.id(), f.mustGet("ConfigMap", "stamped").GetLabels()[appLabel])
	app.resync()
	lacks(t, "what the App shows", app.shownToTenant(), "planted")
	app.delete()
	equal(t, "writes to the other namespace", nil, traffic.describe(func(r request) bool {
		return isWrite(r) && r.Namespace == other.namespace && r.Resource == "configmaps"
	}))

	victim.resync()
	victim.wantNoDriftSoFar()
	equal(t, "the victim's object", before, other.mustGet("ConfigMap", "cm-0"))
	victim.delete()
	other.wantValues(values{"planted": "theirs"})
	f.wantValues(values{"decoy": "theirs"})
}

func TestPreviousNamesGiveATenantNoMoreRights(t *testing.T) {
	other := parallel(t)
	f := other.asTenant()
	f.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: strong}}")
	other.grantTo(f.namespace, "strong", "configmaps")
	f.commit(files{
		"victim/a.yaml": configMap("victims", "1"),
		"strong/a.yaml": configMapIn(other.namespace, "strongs", "1"),
		"weak/a.yaml":   configMap("own", "1"),
	})
	other.app("victim", "source: {path: victim}").waitSynced(f.head)
	strong := f.app("strong", "{source: {path: strong}, target: {serviceAccount: strong}}")
	strong.waitSynced(f.head)
	strong.patch("suspend: true")
	strong.waitSuspended()
	before := other.list("ConfigMap")

	weak := f.app("weak", "{source: {path: weak}, previousNames: [victim, strong], "+asDeployer+"}")
	weak.resync()

	lacks(t, "what the App shows", weak.shownToTenant(), "victims")
	weak.delete()
	equal(t, "objects out of the tenant's reach", before, other.list("ConfigMap"))
}

// Anyone can follow a repository that needs no credentials, and so pose as an App that is about to take objects over.
func TestATenantCannotHoldUpThePruneOfAnother(t *testing.T) {
	for name, spec := range map[string]func(victim string) string{
		"by claiming the object": func(victim string) string { return "{source: {path: claim}, target: {namespace: " + victim + "}}" },
		"by failing to render":   func(string) string { return "source: {path: broken}" },
	} {
		t.Run(name, func(t *testing.T) {
			other := parallel(t)
			victim := other.syncedApp(files{
				"victim/a.yaml": configMap("a", "1"), "victim/old.yaml": configMap("old", "1"),
				"own/a.yaml": configMap("own", "1"), "claim/old.yaml": configMap("old", "1"), "broken/a.yaml": brokenYAML,
			}, "source: {path: victim}")
			tenant := other.asTenant().app("app", "{source: {path: own}, "+asDeployer+"}")
			tenant.waitSynced(other.head)
			tenant.patch(spec(other.namespace))
			tenant.wait("a failure", func(s status) bool { return s.synced().Status == "False" })

			victim.waitSynced(other.commit(files{"victim/old.yaml": removed}))

			other.wantValues(values{"a": "1"})
		})
	}
}

func TestNothingIsRevealedAfterAccessIsRevoked(t *testing.T) {
	f := parallel(t).asTenant()
	// Each expression either tells whether a guess is right, or fails with the value in its error.
	waiting := func(expression string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, "+
			"metadata: {name: '{{ .App.Name }}', annotations: {hawser.dev/wait-for: %q}}, data: {value: old}}", expression)
	}
	f.commit(files{
		"guess/a.yaml.tmpl": waiting("data.value == 'hidden-value'"),
		"quote/a.yaml.tmpl": waiting("data[data.value] == ''"),
		"check/a.yaml":      configMap("check", "old"),
	})
	const never = `health: {checks: [{apiVersion: v1, kind: ConfigMap, ready: "data.value == 'other'"}]}`
	apps := []*app{
		f.app("guess", "{source: {path: guess}, "+asDeployer+", drift: {mode: Disabled}}"),
		f.app("quote", "{source: {path: quote}, "+asDeployer+", "+reportOnly+"}"),
		f.app("check", "{source: {path: check}, "+asDeployer+", "+never+"}"),
	}
	for _, app := range apps {
		app.waitSynced(f.head)
		app.waitHealth("Updating")
	}
	wantNothingShown := func() {
		t.Helper()
		f.waitPolls(2)
		for _, app := range apps {
			lacks(t, "what "+app.name+" shows", strings.ReplaceAll(app.shownToTenant(), "== 'hidden-value'", ""), "hidden")
			lacks(t, "health of "+app.name, app.status().Health, "Ready")
		}
	}

	f.revokeDeployer()
	for _, app := range apps {
		f.patchAs("kubectl-hidden", "ConfigMap", app.name, "data: {value: hidden-value, hidden-key: x}")
	}
	wantNothingShown()
	apps[2].patch(strings.Replace(never, "other", "hidden-value", 1))
	apps[2].resync()
	wantNothingShown()

	// The finalizer must not hang, nor the agent delete in the tenant's stead.
	apps[0].delete()
	apps[0].waitEvent("left in the cluster", "guess")
	f.wantValues(values{"guess": "hidden-value", "quote": "hidden-value", "check": "hidden-value"})
}

func TestTenantsOnOneURLShareNeitherCommitsNorRenders(t *testing.T) {
	host := parallel(t)
	host.privateGit(gitserver.Options{Username: "deploy", Password: "right"})
	head := host.commit(files{"a.yaml": template("a", "{{ .Values.value }}")})
	spec := "{source: {secretRef: {name: git}, ref: '" + head + "'}, " +
		"render: {valuesFrom: [{configMapRef: {name: env}}]}, " + asDeployer + "}"
	join := func(password, colour string) *app {
		f := host.asTenant()
		f.create(secret("git", map[string]string{"username": "deploy", "password": password}))
		f.create(configMap("env", colour))
		return f.app("app", spec)
	}
	first := join("right", "blue")
	first.waitSynced(head)

	second := join("wrong", "green")
	second.waitFailed("AuthenticationFailed")
	second.annotate(pin, head)
	equal(t, "reason with a pin", "AuthenticationFailed", second.resync().synced().Reason)
	second.patch("source: {secretRef: null}")
	second.waitFailed("AuthenticationFailed")
	second.f.wantValues(values{"env": "green"})

	second.f.patch("Secret", "git", "stringData: {password: right}")
	second.patch("source: {secretRef: {name: git}}")
	second.waitSynced(head)
	second.f.wantValues(values{"env": "green", "a": "green"})
	first.f.wantValues(values{"env": "blue", "a": "blue"})
}

// forbiddenServer returns the address of a server that the agent must never connect to.
func forbiddenServer(t *testing.T) string {
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(func() {
		server.Close()
		equal(t, "connections to a server that is out of bounds", 0, connections.Load())
	})
	return server.Listener.Addr().String()
}

func TestAllowedHostsLimitWhereAppsSendTheAgent(t *testing.T) {
	host := serial(t)
	barred, keys := forbiddenServer(t), host.in(host.namespace).privateGit(gitserver.Options{SSH: true}).SSH
	hostOf := func(url string) string { return strings.Split(url, "/")[2] }
	host.startAgent("--allowed-hosts=*.example.com," + hostOf(host.repo.URL) + "," + hostOf(cluster.Config.Host))
	f := host.asTenant()
	f.commit(files{
		"plain/a.yaml":           configMap("a", "1"),
		"far/a.yaml":             configMap("far", "1"),
		"url/kustomization.yaml": "resources: ['http://" + barred + "/a.yaml']",
	})
	moved, err := git.NewRepo(f.namespace)
	check(t, err)
	moved.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, "http://"+barred+r.URL.RequestURI(), http.StatusFound)
	})
	f.create(secret("ssh", map[string]string{"identity": string(keys.Identity), "known_hosts": string(keys.KnownHosts)}))
	for name, change := range map[string]func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo){
		"allowed": func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {},
		"server":  func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.Server = "https://" + barred },
		"proxy":   func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { c.ProxyURL = "http://" + barred },
	} {
		f.create(secret(name, map[string]string{"value": f.editedKubeconfig(cluster.AgentKubeconfig(), change)}))
	}

	for name, spec := range map[string]string{
		"http":     "{source: {url: 'http://" + barred + "/a.git'}, " + asDeployer + "}",
		"ssh":      "{source: {url: 'ssh://git@" + barred + "/a.git', secretRef: {name: ssh}}, " + asDeployer + "}",
		"redirect": "{source: {url: '" + moved.URL + "'}, " + asDeployer + "}",
		"server":   "target: {kubeconfigSecretRef: {name: server}}",
		"proxy":    "target: {kubeconfigSecretRef: {name: proxy}}",
	} {
		f.app(name, spec).waitFailed("HostNotAllowed", barred, "--allowed-hosts")
	}
	f.app("url", "{source: {path: url}, "+asDeployer+"}").waitFailed("HostNotAllowed", barred)
	f.app("plain", "{source: {path: plain}, "+asDeployer+"}").waitSynced(f.head)
	f.app("far", "{source: {path: far}, target: {kubeconfigSecretRef: {name: allowed}}}").waitSynced(f.head)
}
