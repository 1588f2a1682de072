//go:build pods && linux

package pods

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"hawser.dev/hawser/api/v1alpha1"
)

func TestTheCommandLineLeadsToTheLogThatExplainsAFailure(t *testing.T) {
	t.Parallel()

	t.Run("a parent's child crashes", func(t *testing.T) {
		parallel(t)
		child := prepareApp(t, newName("child"), files{"web.yaml": webDeployment(shell(`printf 'no database \033[2J\n'; exit 3`))})
		parent := newApp(t, "parent", files{"child.yaml": child.manifest("")})
		parent.waitUnhealthy("HawserApp", child.name, "CrashLoopBackOff")

		// If the container restarts while status reads its log, that is the log of another run, whose exit code is not known.
		status := hawserSays(t, cluster.Kubeconfig, []string{"status", parent.fullName()}, `no database \x1b[2J`, "exited with code 3")
		contains(t, "status", status, "the cause is in App "+child.fullName(), "hawser rollback "+child.name)
		if strings.Contains(status, "hawser rollback "+parent.name) {
			t.Errorf("status advises to roll back the parent:\n%s", status)
		}
		hawserSays(t, cluster.Kubeconfig, []string{"logs", parent.fullName()}, "because of App "+child.fullName(), `no database \x1b`)
		hawserSays(t, cluster.Kubeconfig, []string{"events", parent.fullName()}, "BackOff", "Pod "+child.name+"/web-", "SuccessfulCreate")
		hawserSays(t, cluster.Kubeconfig, []string{"logs", child.fullName(), "-c", "other"}, `no container "other": choose from main`)
		hawserSays(t, cluster.Kubeconfig, []string{"logs", child.fullName(), "--previous=false"}, "no database")
		hawserSays(t, readerOfApps(t), []string{"status", child.fullName()}, "CrashLoopBackOff", "No log is shown, since you may not read")

		stored, err := json.Marshal([]v1alpha1.Status{parent.status(), child.status()})
		check(t, err)
		if strings.Contains(string(stored), "no database") {
			t.Errorf("a log has entered status: %s", stored)
		}
	})

	t.Run("a hook fails in another cluster", func(t *testing.T) {
		parallel(t)
		hook := job("migrate", "hawser.dev/hook: PreSync", shell("echo one; echo column exists; exit 1"))
		a := prepareApp(t, newName("hook"), files{"hook.yaml": strings.Replace(hook, "name: migrate", "generateName: migrate-", 1)})
		// The other cluster is this one, reached through a kubeconfig.
		kubectl(t, "--namespace", agentNamespace, "create", "secret", "generic", a.name, "--from-file=kubeconfig="+cluster.Kubeconfig)
		create(t, strings.Replace(a.manifest(""), "target: {", fmt.Sprintf("target: {kubeconfigSecretRef: {name: %s}, ", a.name), 1))
		a.waitFailed("HookFailed")

		hawserSays(t, cluster.Kubeconfig, []string{"status", a.fullName()}, "Pod "+a.name+"/migrate-", "code 1:\n  one\n  column exists\n")
		hawserSays(t, cluster.Kubeconfig, []string{"logs", a.fullName(), "--tail", "1"}, "exited with code 1:\ncolumn exists\n")
		hawserSays(t, cluster.Kubeconfig, []string{"events", a.fullName(), "-o", "json"}, "HookFailed", "BackoffLimitExceeded")
	})

	t.Run("a healthy Pod is followed", func(t *testing.T) {
		parallel(t)
		const script = "echo started; until test -e /tmp/go; do sleep 0.2; done; echo went on; sleep infinity"
		a := newApp(t, "follow", files{"web.yaml": webDeployment(shell("mkdir -p /tmp; " + script))})
		a.waitReady()

		hawserSays(t, cluster.Kubeconfig, []string{"logs", a.fullName(), "--pod", "web", "--previous"}, "previous terminated container")
		follow := hawserCommand(t, cluster.Kubeconfig, "logs", a.fullName(), "--pod", "web", "--follow")
		out, err := follow.StdoutPipe()
		check(t, err)
		check(t, follow.Start())
		t.Cleanup(func() { _ = follow.Wait() }) // The end of the test's context has killed it.
		lines := bufio.NewScanner(out)
		lines.Scan()
		equal(t, "the first line", "started", lines.Text())
		kubectl(t, "--namespace", a.name, "exec", "deployment/web", "--", "touch", "/tmp/go")
		lines.Scan()
		equal(t, "the line that was written later", "went on", lines.Text())
	})
}

func TestCreateWarnsOfAnAppThatTheAgentWouldNotTrust(t *testing.T) {
	parallel(t)
	a := prepareApp(t, newName("trust"), files{"a.yaml": configMap("a", "1", "")})
	create := func(args ...string) string {
		out, err := hawserCommand(t, cluster.Kubeconfig, append([]string{"create", "--url", a.repo.URL}, args...)...).CombinedOutput()
		check(t, err)
		return string(out)
	}
	if out := create(a.fullName(), "--suspend"); strings.Contains(out, "NotTrusted") {
		t.Errorf("an App of the agent's own namespace is warned of:\n%s", out)
	}
	hawserSays(t, cluster.Kubeconfig, []string{"status"}, "no Apps in namespace default", "Add -n "+agentNamespace)

	contains(t, "create", create("default/"+a.name), "does not trust namespace default", "--service-account", "created HawserApp")
	hawserSays(t, cluster.Kubeconfig, []string{"status", a.name}, "may not act as the agent")
	hawserSays(t, cluster.Kubeconfig, []string{"delete", a.name, "--yes"}, "deleted App default/"+a.name)
}

func (a *app) fullName() string { return agentNamespace + "/" + a.name }

func hawserCommand(t *testing.T, kubeconfig string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "HOME="+t.TempDir())
	return cmd
}

// hawserSays repeats a command until its output has all the parts, since a Pod that crashes keeps changing.
func hawserSays(t *testing.T, kubeconfig string, args []string, parts ...string) (output string) {
	t.Helper()
	defer func() { t.Logf("hawser %s\n%s", strings.Join(args, " "), output) }()
	eventually(t, fmt.Sprintf("hawser %s to print %q", args[0], parts), func() bool {
		out, _ := hawserCommand(t, kubeconfig, args...).CombinedOutput()
		output = string(out)
		return containsAll(output, parts...)
	})
	return output
}

// readerOfApps returns the kubeconfig of a user who may read Apps, and nothing else.
func readerOfApps(t *testing.T) string {
	t.Helper()
	name := newName("reader")
	kubectl(t, "--namespace", agentNamespace, "create", "serviceaccount", name)
	kubectl(t, "--namespace", agentNamespace, "create", "role", name, "--verb=get", "--resource=hawserapps.hawser.dev")
	kubectl(t, "--namespace", agentNamespace, "create", "rolebinding", name, "--role="+name, "--serviceaccount="+agentNamespace+":"+name)
	kubeconfig, err := cluster.KubeconfigFor(kubectl(t, "--namespace", agentNamespace, "create", "token", name))
	check(t, err)
	return kubeconfig
}
