package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"hawser.dev/hawser/internal/testenv/browser"
)

// hawserOutput runs a command in the fixture's namespace, and returns all that it prints, with its exit status.
func (f *fixture) hawserOutput(kubeconfig, args string) string {
	all := append(strings.Fields(args), "--kubeconfig", kubeconfig, "-n", f.namespace)
	cmd := exec.CommandContext(f.t.Context(), binary, all...)
	out, _ := cmd.CombinedOutput()
	return fmt.Sprint(string(out), cmd.ProcessState)
}

// appReader returns the kubeconfig of a user whose one role is to read the namespace's Apps.
func (f *fixture) appReader() string {
	f.t.Helper()
	f.kubectl("create", "serviceaccount", "reader")
	f.kubectl("create", "role", "reader", "--verb=get,list,watch", "--resource="+appCRD)
	f.kubectl("create", "rolebinding", "reader", "--role=reader", "--serviceaccount="+f.namespace+":reader")
	kubeconfig, err := cluster.KubeconfigFor(f.kubectl("create", "token", "reader"))
	check(f.t, err)
	return kubeconfig
}

func TestAReaderOfAppsIsToldThatNoAgentIsRunning(t *testing.T) {
	const noAgent = "no agent is running"
	f := serial(t)
	reader := f.appReader()
	f.startAgent()
	app := f.syncedApp(numbered(1), "")
	first := f.head
	app.waitSettled(f.commit(files{"cm-0.yaml": configMap("cm-0", "2")}))
	lacks(t, "status with an agent", f.hawserOutput(reader, "status"), "agent")
	page := uiServe(t, reader, "-n", f.namespace)
	pageShows := func(part string) func() bool {
		return func() bool {
			return strings.Contains(uiWant(t, http.StatusOK, http.MethodGet, page+"api/events", nil), part)
		}
	}
	eventually(t, "the page to show the App", pageShows(`"state":"Ready"`))

	f.agent.stop(t)
	for _, args := range []string{"status", "status app"} {
		out := f.hawserOutput(reader, args)
		contains(t, args, out, "NoAgent", noAgent, "exit status 0")
		lacks(t, args, out, "Ready")
	}
	contains(t, "status as YAML", f.hawserOutput(reader, "status app -o yaml"), "reason: NoAgent\n    status: Unknown\n    type: Ready")
	contains(t, "history", f.hawserOutput(reader, "history app"), noAgent)
	eventually(t, "the page to show that there is no agent", pageShows(noAgent))
	contains(t, "the App's page", uiWant(t, http.StatusOK, http.MethodGet, page+"api/apps/"+f.namespace+"/app", nil), `"state":"NoAgent"`)

	t.Run("in a browser", func(t *testing.T) {
		tab := browser.Open(t, *waitTimeout)
		tab.Go(page)
		tab.WaitText("#broken", noAgent)
		tab.WaitText("#apps", "NoAgent", "Unknown")
		tab.WaitText("#concerns", "app has no agent")
	})

	out := f.hawserOutput(cluster.Kubeconfig, "rollback app --timeout 1ms")
	contains(t, "rollback", out, noAgent, "nothing has happened yet", "exit status 2")
	lacks(t, "rollback", out, "rolled back")

	f.startAgent()
	app.waitSettled(first)
	eventually(t, "the page to show the App again", pageShows(`"state":"Ready"`))

	// An agent that is killed leaves its heartbeat to expire.
	f.agent.kill()
	f.in(agentNamespace).patch("Lease", "hawser-heartbeat", "spec: {leaseDurationSeconds: 1}")
	eventually(t, "the heartbeat to expire", func() bool {
		return containsAll(f.hawserOutput(reader, "status"), noAgent, "last heartbeat")
	})
	contains(t, "sync", f.hawserOutput(cluster.Kubeconfig, "sync app --timeout 200ms"), "no agent", "exit status 2")
}
