package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"hawser.dev/hawser/internal/testenv/controlplane"
	"hawser.dev/hawser/internal/testenv/gitea"
)

func TestGitea(t *testing.T) {
	t.Parallel()
	server := startGitea(t)
	t.Run("a commit waits for its checks", func(t *testing.T) { testChecks(parallel(t), server) })
	t.Run("a plan outlasts the reads of its checks", func(t *testing.T) { testPlanWithChecks(parallel(t), server) })
	t.Run("an overtaken commit does not stay pending", func(t *testing.T) { testOvertaken(parallel(t), server) })
	t.Run("another cluster proves a commit", func(t *testing.T) { testProven(parallel(t), server) })
}

func testChecks(f *fixture, server *gitea.Server) {
	t, repo := f.t, f.hostOn(server)
	first := repo.release("1")
	app := f.app("app", repo.spec()+"promotion: {checks: [e2e, lint]}")
	app.waitFailed("AwaitingPromotion", `waits for the check "e2e"`)
	repo.setStatus(first, "e2e", "success")
	repo.setStatus(first, "lint", "pending")
	app.wait("for lint alone", func(s status) bool { return strings.Contains(s.synced().Message, `"lint" to succeed`) })
	f.wantValues(nil)
	repo.setStatus(first, "lint", "success")
	app.waitReady(first)
	repo.waitStatus(first, "hawser/default/"+f.namespace+"/app", "success")
	// Statuses are read in the background, so the read that the last sync began may only now arrive.
	if reads := repo.readsDuringPolls(4); reads > 1 {
		t.Errorf("the statuses were read %d times while nothing waited", reads)
	}

	second := repo.release("2")
	repo.setStatus(second, "lint", "success")
	repo.setStatus(second, "e2e", "failure")
	app.waitStopped("AwaitingPromotion", `"e2e", which has failed`)

	// Waiting costs the Git host one request a poll, and the API server none.
	traffic := f.record()
	if reads := repo.readsDuringPolls(3); reads < 1 || reads > 4 {
		t.Errorf("%d reads of statuses during 3 polls", reads)
	}
	equal(t, "the requests while it waits", nil, traffic.requests())

	// A host that is down, or that refuses the token, lets nothing through.
	outage := repo.proxy.fail(http.StatusServiceUnavailable, statusReads)
	app.waitStopped("ChecksUnavailable", "503")
	repo.setStatus(second, "e2e", "success")
	f.patch("Secret", "gitea", "stringData: {token: wrong}")
	outage.end()
	app.waitStopped("ChecksUnavailable", "401", "token")
	f.wantValues(values{"app": "1"})

	// The App takes the newest commit that is green, while a later one waits.
	third := repo.release("3")
	app.waitStopped("ChecksUnavailable")
	f.patch("Secret", "gitea", "stringData: {token: '"+repo.token+"'}")
	f.waitValue("app", "2")
	repo.waitStatus(second, "hawser/default/"+f.namespace+"/app", "success")
	app.waitStopped("AwaitingPromotion", third[:8])

	// Gitea sends the newest statuses first, so these push the checks onto its second page.
	outage = repo.proxy.fail(http.StatusServiceUnavailable, statusReads)
	repo.setStatus(third, "e2e", "success")
	repo.setStatus(third, "lint", "success")
	for i := range 50 {
		repo.setStatus(third, fmt.Sprint("other-", i), "failure")
	}
	outage.end()
	app.waitReady(third)
}

func testPlanWithChecks(f *fixture, server *gitea.Server) {
	repo := f.hostOn(server)
	repo.setStatus(repo.release("1"), "e2e", "success")
	app := f.app("app", repo.spec()+always+"\npromotion: {checks: [e2e]}")
	offered := app.waitFailed("AwaitingApproval").Plan

	app.resync() // It forgets the checks, as a restart does.
	outage := repo.proxy.fail(http.StatusServiceUnavailable, statusReads)
	equal(f.t, "the plan in an outage", offered, app.waitStopped("ChecksUnavailable").Plan)
	outage.end()
	app.waitStopped("AwaitingApproval")
	app.annotate(approve, offered.Token)
	app.waitReady(offered.Commit)
	app.waitEvent("Synced")
	equal(f.t, "the Events of the plan", 1, len(grep(strings.Join(app.events(), "\n"), offered.Token)))
}

func (r hostedRepo) readsDuringPolls(n int32) int32 {
	reads, polls := r.proxy.count(statusReads), r.proxy.count(refListings)
	defer reads.end()
	defer polls.end()
	polls.waitHits(r.f.t, n)
	return reads.hits.Load()
}

func testProven(f *fixture, server *gitea.Server) {
	t, repo := f.t, f.hostOn(server)
	const proven = "hawser/staging/default/staging/proven"
	first := repo.release("1")
	production := f.app("production", repo.spec()+"promotion: {checks: ["+proven+"]}")
	production.waitFailed("AwaitingPromotion", proven)

	staging := f.startStaging(repo, "promotion: {soak: 1h}")
	repo.waitStatus(first, "hawser/staging/default/staging", "success")
	equal(t, "the proof during the soak", "", repo.status(first, proven))

	// A proof that the agent could not deliver arrives after a restart.
	outage := repo.proxy.fail(http.StatusServiceUnavailable, statusWrites)
	staging.kubectl("", "patch", "happ/staging", "--type=merge", "-p", `{"spec": {"promotion": {"soak": "1s"}}}`)
	staging.kubectl("", "wait", "happ/staging", "--for=jsonpath={.status.proofs[0].soaked}=1s", "--timeout="+waitTimeout.String())
	staging.agent.kill()
	outage.end()
	staging.startAgent()
	production.waitReady(first)

	// A failure takes the proof back, and a commit that never gets healthy has none.
	staging.kubectl("", "patch", "configmap/staging", "--field-manager="+testManager, "-p", `{"data": {"broken": "x"}}`)
	repo.waitStatus(first, proven, "pending")
	bad := repo.release("bad")
	repo.waitStatus(bad, "hawser/staging/default/staging", "failure")
	production.waitStopped("AwaitingPromotion", proven)
	equal(t, "the proof of a bad commit", "", repo.status(bad, proven))
	f.wantValues(values{"production": "1"})

	staging.kubectl("", "patch", "configmap/staging", "--field-manager="+testManager, "-p", `{"data": {"broken": null}}`)
	production.waitReady(repo.release("2"))
}

// A stagingCluster has an agent of its own, with one App. It shares only the Git host with the fixture's cluster.
type stagingCluster struct {
	t       *testing.T
	cluster *controlplane.Cluster
	agent   *agent
}

func (f *fixture) startStaging(repo hostedRepo, spec string) *stagingCluster {
	f.t.Helper()
	other, err := controlplane.Start(f.t.Context(), controlplane.Options{})
	check(f.t, err)
	f.t.Cleanup(other.Stop)
	s := &stagingCluster{t: f.t, cluster: other}
	s.kubectl("", "apply", "--server-side", "-k", fromRoot("manifests/crd"))
	check(f.t, other.AwaitCRD(f.t.Context(), appCRD))
	app, err := yaml.Marshal(f.appObject("staging", repo.spec()+"health: {timeout: 1s}\n"+spec).Object)
	check(f.t, err)
	token := secret("gitea", map[string]string{"token": repo.token})
	s.kubectl(namespace(agentNamespace)+"\n---\n"+token+"\n---\n"+string(app), "create", "-f-")
	s.startAgent()
	return s
}

func (s *stagingCluster) startAgent() {
	s.agent = startAgent(s.t, binary, s.cluster.AgentKubeconfig(), "--instance=staging", "--trusted-namespaces=default")
}

func (s *stagingCluster) kubectl(stdin string, args ...string) {
	s.t.Helper()
	_, err := s.cluster.Kubectl(s.t.Context(), stdin, args...)
	check(s.t, err)
}
