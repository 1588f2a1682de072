package bench

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"hawser.dev/hawser/internal/testenv/controlplane"
)

const (
	controlPlanes  = 3
	appsPerCluster = 20
)

// clusters spreads Apps over many remote clusters. Each is a namespace of one of a few real control planes, behind an address of its own.
func clusters(r *rig, n int) {
	r.installCRD()
	var planes []*controlplane.Cluster
	for i := range controlPlanes {
		plane, err := controlplane.Start(r.Context(), controlplane.Options{Dir: filepath.Join(r.scratch, fmt.Sprint("remote-", i))})
		r.check(err)
		r.Cleanup(plane.Stop)
		planes = append(planes, plane)
	}

	var requests atomic.Int64
	content, all := fileSet{}, []app{}
	fleet := r.newRepo("fleet")
	for i := range appsPerCluster {
		name := fmt.Sprint("addon-", i)
		content[name+"/all.yaml"] = strings.ReplaceAll(service(name, "first"), "  namespace: default\n", "")
	}
	r.commit(fleet, content)
	for i := range n {
		cluster := fmt.Sprint("edge-", i)
		r.addCluster(cluster, planes[i%controlPlanes], &requests)
		target := fmt.Sprintf(`"target": {"namespace": %[1]q, "kubeconfigSecretRef": {"name": %[1]q}}`, cluster)
		for j := range appsPerCluster {
			all = append(all, app{name: fmt.Sprintf("%s-%d", cluster, j), repo: fleet, path: fmt.Sprint("addon-", j), spec: target})
		}
	}
	r.startAndSync(all)

	time.Sleep(min(*idleTime, 20*time.Second))
	r.step("idle", func(s *step) {
		before := requests.Load()
		time.Sleep(*idleTime)
		s.figures["remote-requests"] = float64(requests.Load() - before)
		s.ended = time.Now()
		s.measureIdle = true
	})
}

// clusterWide matches the paths by which the agent watches the kinds of a service in a whole cluster.
var clusterWide = regexp.MustCompile(`^(/api/v1|/apis/apps/v1)(/(?:configmaps|services|serviceaccounts|deployments))$`)

// addCluster serves a namespace as if it were a cluster, with an identity of its own, and stores its kubeconfig.
func (r *rig) addCluster(name string, plane *controlplane.Cluster, requests *atomic.Int64) {
	client, err := rest.HTTPClientFor(plane.Config)
	r.check(err)
	r.check(api{client, plane.Config.Host}.write(r.Context(), http.MethodPost, "/api/v1/namespaces", `{"metadata": {"name": "`+name+`"}}`))

	target, err := url.Parse(plane.Config.Host)
	r.check(err)
	proxy := &httputil.ReverseProxy{Transport: client.Transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0)}
	proxy.Rewrite = func(request *httputil.ProxyRequest) {
		requests.Add(1)
		request.SetURL(target)
		request.Out.Header.Del("Authorization")
		path := clusterWide.ReplaceAllString(request.In.URL.Path, "$1/namespaces/"+name+"$2")
		// The UID of kube-system is a cluster's identity.
		request.Out.URL.Path = strings.Replace(path, "/namespaces/kube-system", "/namespaces/"+name, 1)
	}
	server := httptest.NewUnstartedServer(proxy)
	server.EnableHTTP2 = true
	server.StartTLS()
	r.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	kubeconfig := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority-data: %s}}],
  users: [{name: u, user: {token: %s}}]}`, server.URL, ca, name)
	secret := fmt.Sprintf(`{"metadata": {"name": %q}, "stringData": {"value": %q}}`, name, kubeconfig)
	r.check(r.api.write(r.Context(), http.MethodPost, "/api/v1/namespaces/default/secrets", secret))
}
