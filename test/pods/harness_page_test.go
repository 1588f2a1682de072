//go:build pods && linux

package pods

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/internal/testenv/browser"
)

// A page is `hawser ui`, open in a browser.
type page struct {
	browser.Tab
	t       *testing.T
	address string
}

// openPage serves the page as the user of a kubeconfig, and opens it at a fragment such as "pipelines".
func openPage(t *testing.T, kubeconfig, fragment string, flags ...string) page {
	t.Helper()
	cmd := exec.CommandContext(context.Background(), binary, append([]string{"ui", "--kubeconfig", kubeconfig}, flags...)...)
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir())
	p := page{address: browser.Serve(t, cmd), Tab: browser.Open(t, *waitTimeout), t: t}
	p.visit(fragment)
	return p
}

func (p page) visit(fragment string) {
	p.t.Helper()
	p.Go(p.address + "#" + fragment)
}

// key is the App's name on the page.
func (a *app) key() string { return agentNamespace + "/" + a.name }

// waitNotice waits for a notice with the parts, and wants it within the window. It then dismisses it.
func (p page) waitNotice(parts ...string) {
	p.t.Helper()
	p.WaitText("#notices", parts...)
	isInView := `((box) => box.top >= 0 && box.bottom <= innerHeight)(document.querySelector("#notices").getBoundingClientRect())`
	equal(p.t, "whether the notice is in view", "true", p.Eval(isInView))
	p.Eval(`document.querySelector("[data-dismiss]")?.click()`) // Good news may have gone by itself.
	p.WaitCount(".notice", 0)
}

// agree presses a button, wants a question with the parts, and says yes.
func (p page) agree(button string, parts ...string) {
	p.t.Helper()
	p.Click(button + ":not([aria-disabled])")
	p.WaitText("dialog[open]", parts...)
	p.Click("#yes")
}

func (p page) wantNoText(selector string, parts ...string) {
	p.t.Helper()
	text := p.Text(selector)
	for _, part := range parts {
		if text == "" || strings.Contains(text, part) {
			p.t.Errorf("%s shows %q, want some text without %q", selector, text, part)
		}
	}
}

// survivesReload wants the same address to show the same after a reload.
func (p page) survivesReload(selector string, parts ...string) {
	p.t.Helper()
	p.WaitText(selector, parts...)
	p.Reload()
	p.WaitText(selector, parts...)
}

// An apiProxy leads to an API server as its administrator. Pods reach it too.
type apiProxy struct {
	url string
	// hang makes requests wait for as long as it is locked.
	hang sync.RWMutex
}

func startAPIProxy(t *testing.T, config *rest.Config) *apiProxy {
	t.Helper()
	target, err := url.Parse(config.Host)
	check(t, err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.FlushInterval = -1
	upstream.ErrorLog = log.New(io.Discard, "", 0)
	upstream.Transport, err = rest.TransportFor(config)
	check(t, err)
	p := &apiProxy{}
	p.url = serveToPods(t, func(w http.ResponseWriter, r *http.Request) {
		p.hang.RLock()
		// The agent's watches would keep the server from closing.
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(t.Context(), cancel)()
		p.hang.RUnlock()
		upstream.ServeHTTP(w, r.WithContext(ctx))
	})
	return p
}

func (p *apiProxy) kubeconfig(context string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: %[1]s, clusters: [{name: c, cluster: {server: %[2]q}}],
  users: [{name: u, user: {}}], contexts: [{name: %[1]s, context: {cluster: c, user: u}}]}`, context, p.url)
}

func (p *apiProxy) kubeconfigFile(t *testing.T, context string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, os.WriteFile(path, []byte(p.kubeconfig(context)), 0o600))
	return path
}

// storeAs puts the proxy's kubeconfig into a Secret, for an App to target.
func (p *apiProxy) storeAs(t *testing.T, name string) {
	t.Helper()
	secret := fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: {value: %q}}",
		name, agentNamespace, p.kubeconfig("edge"))
	_, err := cluster.Kubectl(t.Context(), secret, "apply", "--server-side", "--filename=-")
	check(t, err)
}

// createParent creates an App whose children have been prepared. When the test ends it is suspended first, or it would bring them back.
func createParent(m member) {
	m.t.Helper()
	create(m.t, m.manifest())
	m.t.Cleanup(func() {
		m.annotate(v1alpha1.SuspendAnnotation + "=the test has ended")
		eventually(m.t, "the parent to be suspended", func() bool {
			return condition(m.status(), v1alpha1.ConditionReady).Reason == "Suspended"
		})
	})
}

func (a *app) annotate(annotation string) {
	a.t.Helper()
	kubectl(a.t, "--namespace", agentNamespace, "annotate", "--overwrite", "hawserapp", a.name, annotation)
}

// say commits with a subject of its own.
func (a *app) say(subject string, content files) {
	a.t.Helper()
	head, err := a.repo.Commit(subject, content)
	check(a.t, err)
	a.head = head
}

// A member is an App with labels, for one folder of its repository.
type member struct {
	*app
	// labels, target and spec are fields in flow style. The last two follow a comma.
	labels, folder, target, spec string
}

func (m member) manifest() string {
	return fmt.Sprintf(`{apiVersion: hawser.dev/v1alpha1, kind: HawserApp, metadata: {name: %[1]s, namespace: %[2]s, labels: {%[3]s}},
  spec: {source: {url: %[4]q, path: %[5]q}, schedule: 1s, target: {namespace: %[1]s, createNamespaces: [%[1]s], %[6]s}, %[7]s}}
`, m.name, agentNamespace, m.labels, m.repo.URL, m.folder, m.target, m.spec)
}

// servingDeployment is a web Deployment that logs a numbered line each second.
func servingDeployment(version string) string {
	const serve = `i=0; while :; do i=$((i+1)); echo "GET /cart/$i 200"; sleep 1; done`
	script := fmt.Sprintf(`echo "web %s is listening on :8080"; touch /ready; %s`, version, serve)
	return webDeployment(shell(script) + readyFile)
}

// readyFile keeps a container that crashes from ever counting as ready.
const readyFile = ", readinessProbe: {periodSeconds: 1, exec: {command: [ls, /ready]}}"
