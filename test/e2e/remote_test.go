package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"hawser.dev/hawser/internal/testenv/controlplane"
)

const onRemoteCluster = "target: {kubeconfigSecretRef: {name: edge}}"

// A remoteFixture is a tenant's namespace, which also exists in a second cluster.
type remoteFixture struct {
	*fixture
	remote    *controlplane.Cluster
	farClient *dynamic.DynamicClient
}

func TestARemoteCluster(t *testing.T) {
	t.Parallel()
	far, err := controlplane.Start(t.Context(), controlplane.Options{Dir: t.TempDir()})
	check(t, err)
	t.Cleanup(far.Stop)
	for name, test := range map[string]func(remoteFixture){
		"sync, drift, health, prune and deletion":    remoteFixture.checkLifecycle,
		"a ServiceAccount is impersonated there":     remoteFixture.checkImpersonation,
		"credentials for one namespace do":           remoteFixture.checkNarrowCredentials,
		"an idle App sends it nothing":               remoteFixture.checkIdle,
		"an outage":                                  remoteFixture.checkOutage,
		"another cluster needs confirmation":         remoteFixture.checkChange,
		"another cluster keeps its generated values": remoteFixture.checkChangeWithGeneratedValues,
		"a passing refusal is no other cluster":      remoteFixture.checkPassingRefusal,
	} {
		t.Run(name, func(t *testing.T) {
			e := remoteFixture{parallel(t).asTenant(), far, dynamic.NewForConfigOrDie(far.Config)}
			e.createRemote(namespace(e.namespace))
			test(e)
		})
	}
}

func (e remoteFixture) checkLifecycle() {
	e.create(secret("edge", map[string]string{"value": e.kubeconfigText(e.remote.AgentKubeconfig())}))
	gate := `{apiVersion: v1, kind: ConfigMap, metadata: {name: gate, annotations: {hawser.dev/wait-for: "has(data.open)"}},
    data: {value: "1"}}`
	e.commit(numbered(2).with(files{"gate.yaml": gate}))
	// Only a watch can bring news within this schedule.
	app := e.app("app", "{schedule: 1h, "+onRemoteCluster+"}")
	app.waitSynced(e.head)
	equal(e.t, "remote ConfigMaps", values{"cm-0": "1", "cm-1": "1", "gate": "1"}, e.remoteValues())

	app.waitHealth("Updating")
	e.patchRemote(testManager, "gate", `{"data": {"open": "yes"}}`)
	app.waitHealth("Ready")
	e.patchRemote(person, "cm-0", `{"data": {"value": "edited"}}`)
	e.waitRemoteValue("cm-0", "1")
	app.waitEvent("cm-0", person)

	// An object at home with the same name is not the App's.
	e.create(configMap("cm-1", "home"))
	e.commit(files{"cm-1.yaml": removed})
	equal(e.t, "synced", true, app.resync().syncedAt(e.head))
	equal(e.t, "remote ConfigMaps", values{"cm-0": "1", "gate": "1"}, e.remoteValues())

	app.patch("render: {valuesFrom: [{configMapRef: {name: cm-1}}]}")
	app.waitFailed("NotTrusted", "cm-1", "serviceAccount")
	app.delete()
	equal(e.t, "remote ConfigMaps", values{}, e.remoteValues())
	e.wantValues(values{"cm-1": "home"})
}

func (e remoteFixture) checkImpersonation() {
	traffic := e.record()
	e.create(secret("edge", map[string]string{"own-key": e.kubeconfigText(e.remote.AgentKubeconfig())}))
	e.create(configMap("env", "blue"))
	e.commit(files{"a.yaml": template("a", "{{ .Values.value }}")})
	app := e.app("app", "{target: {serviceAccount: deployer, kubeconfigSecretRef: {name: edge, key: own-key}}, "+
		"render: {valuesFrom: [{configMapRef: {name: env}}]}}")
	app.waitFailed("Forbidden", e.deployerUser(), "does not exist")

	e.admitDeployer()
	app.resync()
	app.waitSynced(e.head)
	equal(e.t, "remote ConfigMaps", values{"a": "blue"}, e.remoteValues())
	app.delete()

	requests, err := e.remote.Requests()
	check(e.t, err)
	e.wantOnlyAsDeployer(requests, "delete", "get", "patch")
	e.wantOnlyAsDeployer(traffic.all(), "get")
}

func (e remoteFixture) checkNarrowCredentials() {
	e.admitDeployer()
	token, err := e.remote.Kubectl(e.t.Context(), "", "create", "token", "deployer", "-n", e.namespace)
	check(e.t, err)
	withToken := func(token string) string {
		return e.editedKubeconfig(e.remote.AgentKubeconfig(), func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
			user.Token = token
		})
	}
	e.create(secret("edge", map[string]string{"kubeconfig": withToken("expired-token")}))
	e.commit(numbered(1))
	app := e.app("app", onRemoteCluster)
	app.wait("a failure", func(s status) bool { return s.synced().Status == "False" })
	lacks(e.t, "what the App shows", app.shownToTenant(), "expired-token")

	e.patch("Secret", "edge", fmt.Sprintf("stringData: {kubeconfig: %q}", withToken(strings.TrimSpace(token))))
	app.waitSynced(e.head)
	e.patchRemote(person, "cm-0", `{"data": {"value": "edited"}}`)
	e.waitRemoteValue("cm-0", "1")
}

func (e remoteFixture) checkIdle() {
	p, kubeconfig := e.remoteProxy()
	var requests atomic.Int32
	p.add(func(r *http.Request) bool {
		if !r.URL.Query().Has("watch") {
			requests.Add(1)
		}
		return false
	}, nil)
	e.create(secret("edge", map[string]string{"value": kubeconfig}))
	e.commit(numbered(2))
	app := e.app("app", onRemoteCluster)
	app.waitSettled(e.head)
	equal(e.t, "whether the sync went through the proxy", true, requests.Swap(0) > 0)

	app.waitSettled(e.commit(files{"README.md": "Words.\n"}))
	e.waitPolls(2)
	equal(e.t, "requests for a README, and idle polls", 0, requests.Load())
	app.delete()
}

func (e remoteFixture) checkOutage() {
	link, kubeconfig := e.remoteProxy()
	everything := func(*http.Request) bool { return true }
	open := link.tap(everything)
	e.create(secret("edge", map[string]string{"value.yaml": kubeconfig}))
	e.commit(files{"far/a.yaml": configMap("a", "1"), "far/b.yaml": configMap("b", "1"), "one/a.yaml": template("{{ .App.Name }}", "1")})
	app := e.app("app", "{source: {path: far}, "+onRemoteCluster+"}")
	first := app.waitSynced(e.head).Commit
	app.waitClean()
	before := e.remoteUID("a")

	hang := link.hold(everything)
	defer hang.end()
	open.end()
	// These are more than the agent has workers for one cluster.
	for i := range 17 {
		e.app(fmt.Sprint("stuck-", i), "{schedule: 1h, source: {path: one}, "+onRemoteCluster+"}")
	}
	hang.waitHits(e.t, 1)
	app.patch("timeout: 2s")
	e.commit(files{"far/b.yaml": removed})
	e.app("home", "{source: {path: one}, "+asDeployer+"}").waitSynced(e.head)
	equal(e.t, "commit", first, app.waitFailed("ClusterUnreachable").Commit)
	s := app.wait("unknown drift", func(s status) bool { return s.condition("Drifted").Status == "Unknown" })
	equal(e.t, "objects", 2, s.Objects)
	equal(e.t, "drift", nil, s.Drift)
	lacks(e.t, "health", s.Health, "Missing")
	equal(e.t, "remote ConfigMaps", values{"a": "1", "b": "1"}, e.remoteValues())

	hang.end()
	app.patch("timeout: null")
	app.waitSynced(e.head)
	app.waitClean()
	equal(e.t, "the object that left Git meanwhile", "", e.remoteValues()["b"])
	equal(e.t, "UID", before, e.remoteUID("a"))
	equal(e.t, "corrections", 0, app.metric(corrections))
}

func (e remoteFixture) checkChange() {
	e.create(secret("edge", map[string]string{"value": e.kubeconfigText(e.remote.AgentKubeconfig())}))
	app := e.syncedApp(numbered(1), onRemoteCluster)

	// The same cluster at another address is no change.
	_, elsewhere := e.remoteProxy()
	e.patch("Secret", "edge", fmt.Sprintf("stringData: {value: %q}", elsewhere))
	equal(e.t, "synced", true, app.resync().syncedAt(e.head))

	e.patch("Secret", "edge", fmt.Sprintf("stringData: {value: %q}", e.kubeconfigText(cluster.AgentKubeconfig())))
	token := app.waitFailed("ClusterChanged").HeldPrune.Token
	contains(e.t, "hawser confirm", e.hawser(2, "confirm", "app"), "they stay in the old cluster", "--token "+token)
	app.annotate(confirmPrune, "wrong")
	equal(e.t, "reason after a wrong token", "ClusterChanged", app.resync().synced().Reason)
	e.wantValues(values{})

	app.annotate(confirmPrune, token)
	app.waitSynced(e.head)
	e.wantValues(values{"cm-0": "1"})
	equal(e.t, "ConfigMaps in the old cluster", values{"cm-0": "1"}, e.remoteValues())
}

func (e remoteFixture) checkPassingRefusal() {
	link, kubeconfig := e.remoteProxy()
	refuse := func() *fault {
		return link.fail(http.StatusForbidden, func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/kube-system") })
	}
	// Another kubeconfig is another connection, which asks the cluster who it is.
	reconnect := func(comment string) {
		e.patch("Secret", "edge", fmt.Sprintf("stringData: {value: %q}", kubeconfig+"# "+comment))
	}

	// The first sync knows only the address, and a later one the cluster itself.
	refusal := refuse()
	e.create(secret("edge", map[string]string{"value": kubeconfig}))
	app := e.syncedApp(numbered(1), "{schedule: 1h, "+onRemoteCluster+"}")
	refusal.end()
	reconnect("allowed")
	equal(e.t, "reason once the cluster answers", "Synced", app.resync().synced().Reason)

	refusal = refuse()
	reconnect("refused")
	app.waitFailed("ClusterChanged")
	refusal.end()
	equal(e.t, "token", "", app.waitSynced(e.head).HeldPrune.Token)
	e.patchRemote(person, "cm-0", `{"data": {"value": "edited"}}`)
	e.waitRemoteValue("cm-0", "1")
}

func TestAKubeconfigThatRunsAProgramOrReadsAFileIsRefused(t *testing.T) {
	type (
		server = clientcmdapi.Cluster
		user   = clientcmdapi.AuthInfo
	)
	f := parallel(t).asTenant()
	f.commit(numbered(1))
	address, dir := forbiddenServer(t), t.TempDir()
	file, ran := filepath.Join(dir, "file"), filepath.Join(dir, "ran")
	check(t, os.WriteFile(file, []byte("#!/bin/sh\n: >"+ran+" # file-content\n"), 0o700))
	apps := map[string]*app{}
	for field, change := range map[string]func(*server, *user){
		"exec": func(_ *server, u *user) {
			u.Exec = &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: file, InteractiveMode: "Never"}
		},
		"auth-provider":      func(_ *server, u *user) { u.AuthProvider = &clientcmdapi.AuthProviderConfig{Name: "oidc"} },
		"tokenFile":          func(_ *server, u *user) { u.TokenFile = file },
		"client-certificate": func(_ *server, u *user) { u.ClientCertificate = file },
		"client-key":         func(_ *server, u *user) { u.ClientKey = file },
		"certificate-authority": func(s *server, _ *user) {
			s.CertificateAuthority = file
			s.CertificateAuthorityData = nil
		},
	} {
		name := strings.ToLower(field)
		f.create(secret(name, map[string]string{"value": f.editedKubeconfig(cluster.AgentKubeconfig(), func(s *server, u *user) {
			s.Server = "https://" + address
			u.Token = ""
			change(s, u)
		})}))
		apps[field] = f.app(name, "target: {kubeconfigSecretRef: {name: "+name+"}}")
	}
	// A kubeconfig that names no cluster must not fall back on the agent's own.
	for name, text := range map[string]string{"empty": "{apiVersion: v1, kind: Config}", "broken": "users: file-content"} {
		f.create(secret(name, map[string]string{"value": text}))
		apps[name] = f.app(name, "target: {kubeconfigSecretRef: {name: "+name+"}}")
	}

	for _, app := range apps {
		app.waitFailed("InvalidKubeconfig", app.name)
		lacks(t, "what "+app.name+" shows", app.shownToTenant(), "file-content")
	}
	f.app("absent", "target: {kubeconfigSecretRef: {name: absent}}").waitFailed("InputNotFound", "absent")
	if _, err := os.Stat(ran); !os.IsNotExist(err) {
		t.Errorf("the kubeconfig's program may have run: %v", err)
	}
	f.wantValues(values{})
}

func (f *fixture) kubeconfigText(path string) string {
	text, err := os.ReadFile(path)
	check(f.t, err)
	return string(text)
}

func (f *fixture) editedKubeconfig(path string, change func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	config, err := clientcmd.LoadFromFile(path)
	check(f.t, err)
	current := config.Contexts[config.CurrentContext]
	change(config.Clusters[current.Cluster], config.AuthInfos[current.AuthInfo])
	text, err := clientcmd.Write(*config)
	check(f.t, err)
	return string(text)
}

// remoteProxy returns a proxy for the second cluster, and a kubeconfig that leads through it.
func (e remoteFixture) remoteProxy() (*proxy, string) {
	target, err := url.Parse(e.remote.Config.Host)
	check(e.t, err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.FlushInterval = -1
	upstream.ErrorLog = log.New(io.Discard, "", 0)
	upstream.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(e.remote.Config))
	check(e.t, err)
	p := &proxy{upstream: upstream}
	server := httptest.NewUnstartedServer(p)
	server.EnableHTTP2 = true
	server.Config.ErrorLog = upstream.ErrorLog
	server.StartTLS()
	e.t.Cleanup(func() {
		_ = server.Config.Close() // The shared agent may still hold a watch open.
		server.Close()
	})
	return p, e.editedKubeconfig(e.remote.AgentKubeconfig(), func(c *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		c.Server = server.URL
		c.CertificateAuthorityData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	})
}

func (e remoteFixture) admitDeployer() {
	e.createRemote("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}")
	for _, manifest := range tenantRole(e.namespace, "deployer", "configmaps") {
		e.createRemote(manifest)
	}
}

func (e remoteFixture) remoteResource(kind string) dynamic.ResourceInterface {
	r := kinds[kind]
	resource := e.farClient.Resource(schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Name})
	if r.Namespaced {
		return resource.Namespace(e.namespace)
	}
	return resource
}

func (e remoteFixture) createRemote(manifest string) {
	e.t.Helper()
	object := e.parse(manifest)
	_, err := e.remoteResource(object.GetKind()).Create(e.t.Context(), object, metav1.CreateOptions{})
	check(e.t, err)
}

func (e remoteFixture) patchRemote(manager, name, patch string) {
	e.t.Helper()
	options := metav1.PatchOptions{FieldManager: manager}
	_, err := e.remoteResource("ConfigMap").Patch(e.t.Context(), name, types.MergePatchType, []byte(patch), options)
	check(e.t, err)
}

func (e remoteFixture) remoteUID(name string) types.UID {
	e.t.Helper()
	object, err := e.remoteResource("ConfigMap").Get(e.t.Context(), name, metav1.GetOptions{})
	check(e.t, err)
	return object.GetUID()
}

func (e remoteFixture) remoteValues() values {
	e.t.Helper()
	list, err := e.remoteResource("ConfigMap").List(e.t.Context(), metav1.ListOptions{})
	check(e.t, err)
	all := values{}
	for _, object := range list.Items {
		all[object.GetName()], _, _ = unstructured.NestedString(object.Object, "data", "value")
	}
	return all
}

func (e remoteFixture) waitRemoteValue(name, want string) {
	e.t.Helper()
	eventually(e.t, fmt.Sprintf("remote ConfigMap %s to hold %q", name, want), func() bool { return e.remoteValues()[name] == want })
}
