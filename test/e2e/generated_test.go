package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// passwordChart has one password in four forms, and a certificate whose authority's key is in no object.
var passwordChart = files{
	"Chart.yaml": chartFile("1.0.0"),
	"templates/db.yaml": `{{ $password := randAlphaNum 16 }}
{{ $ca := genCA "ca" 30 }}
{{ $tls := genSignedCert "db" nil (list "db") 30 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: db}
data:
  password: {{ b64enc $password }}
  tls.crt: {{ b64enc $tls.Cert }}
  tls.key: {{ b64enc $tls.Key }}
stringData:
  htpasswd: {{ htpasswd "app" $password | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: client
  annotations: {checksum/db: "{{ sha256sum $password }}"}
data:
  value: postgres://app:{{ $password }}@{{ .Values.host | default "db" }}
  ca.crt: {{ quote $ca.Cert }}
`,
}

// opaqueChart has a value that cannot be read back, since Hawser does not know its encoding.
var opaqueChart = files{"Chart.yaml": chartFile("1.0.0"), "templates/token.yaml": chartValue("token", "randAlphaNum 16 | b32enc")}

// generated returns all that passwordChart has made up.
func (f *fixture) generated() string {
	f.t.Helper()
	client := f.mustGet("ConfigMap", "client")
	return fmt.Sprint(f.mustGet("Secret", "db").Object["data"], client.Object["data"], client.GetAnnotations()["checksum/db"])
}

// hawser runs a command in the fixture's namespace, and wants that exit code.
func (f *fixture) hawser(code int, args ...string) string {
	f.t.Helper()
	return f.hawserAs(cluster.Kubeconfig, code, args...)
}

func (f *fixture) hawserAs(kubeconfig string, code int, args ...string) string {
	f.t.Helper()
	cmd := exec.CommandContext(f.t.Context(), binary, args...)
	if args[0] != "render" && args[0] != "health" {
		cmd.Args = append(cmd.Args, "--kubeconfig", kubeconfig, "-n", f.namespace)
	}
	cmd.Env = []string{"HOME=" + f.t.TempDir()}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		f.t.Fatalf("hawser %s: %v, want exit code %d\n%s", strings.Join(args, " "), err, code, out)
	}
	return string(out)
}

// installAsHelm creates a chart's objects, with values of their own, and returns a folder that holds the chart.
func (f *fixture) installAsHelm(chart files) (folder string) {
	f.t.Helper()
	folder = f.t.TempDir()
	for name, content := range chart {
		path := filepath.Join(folder, name)
		check(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(f.t, os.WriteFile(path, []byte(content), 0o600))
	}
	_, err := cluster.Kubectl(f.t.Context(), f.hawser(0, "render", folder), "create", "-n", f.namespace, "--field-manager=helm", "-f", "-")
	check(f.t, err)
	return folder
}

func TestATakeoverKeepsGeneratedValues(t *testing.T) {
	f := parallel(t)
	folder := f.installAsHelm(passwordChart)
	want := f.generated()
	f.hawser(0, "diff", "app", "--path", folder)

	f.commit(passwordChart)
	app := f.app("app", "{suspend: true, deletionPolicy: Orphan}")
	f.hawser(0, "diff", "app")
	app.patch("suspend: false")
	app.waitSynced(f.head)
	equal(t, "the values after the takeover", want, f.generated())
	contains(t, "the manifest", f.hawser(0, "manifest", "app", "configmap/client"), "postgres://app:***@db")

	app.delete()
	app = f.app("app", "")
	app.waitSynced(f.head)
	equal(t, "the values after the App was orphaned and created again", want, f.generated())

	// They are stored now, so a repair brings them back.
	f.delete("Secret", "db")
	eventually(t, "the Secret's repair", func() bool { return f.get("Secret", "db") != nil })
	equal(t, "the values after a repair", want, f.generated())

	// The text around a kept value still follows Git.
	f.commit(files{"values.yaml": "host: replica"})
	app.waitSynced(f.head)
	equal(t, "the values after a commit", strings.Replace(want, "@db", "@replica", 1), f.generated())
}

func TestALostInventoryLosesNoGeneratedValue(t *testing.T) {
	f := serial(t)
	f.startAgent()
	app := f.syncedApp(passwordChart, "")
	want := f.generated()
	f.agent.stop(t)
	f.in(agentNamespace).delete("Secret", app.inventory())
	f.hawser(0, "diff", "app")

	f.startAgent()
	app.waitSynced(f.commit(files{"templates/more.yaml": configMap("more", "1")}))
	equal(t, "the values", want, f.generated())
}

// The chart makes up a password, which is stored, even while the values have one.
func TestAPasswordThatLeavesTheValuesStays(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{
		"Chart.yaml":        chartFile("1.0.0"),
		"values.yaml":       "password: mine",
		"templates/db.yaml": chartValue("db", ".Values.password | default (randAlphaNum 16)"),
	}, "")
	app.waitSynced(f.commit(files{"values.yaml": "other: 1"}))
	f.wantValues(values{"db": "mine"})

	f.edit("ConfigMap", "db", "data: {value: edited}")
	f.waitValue("db", "mine")
}

var onePassword = files{"Chart.yaml": chartFile("1.0.0"), "templates/db.yaml": chartValue("db", "randAlphaNum 16")}

// wantStored waits until the App has settled, and shows by a repair that a value is both live and stored.
func (a *app) wantStored(name, want string) {
	a.f.t.Helper()
	a.resync()
	a.waitClean()
	a.waitSynced(a.f.head)
	a.f.wantValues(values{name: want})
	a.f.delete("ConfigMap", name)
	a.f.waitValue(name, want)
}

func TestAPasswordStaysWhenItsIgnoreRuleGoes(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(onePassword, "drift: {ignore: [{kind: ConfigMap, paths: [/data/value]}]}")
	f.edit("ConfigMap", "db", "data: {value: rotated}")
	app.patch("drift: {ignore: null}")
	app.wantStored("db", "rotated")
}

func TestARestoredObjectKeepsItsPassword(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(onePassword, "")
	app.whileSuspended(func() {
		f.delete("ConfigMap", "db")
		f.create(configMap("db", "restored"))
		app.waitDrift("db")
	})
	app.waitClean()
	app.wantStored("db", "restored")
}

func TestARestoredInventoryLeavesANewerPassword(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(onePassword, "deletionPolicy: Orphan")
	system := f.in(agentNamespace)
	backup := system.mustGet("Secret", app.inventory())
	backup.SetResourceVersion("")
	app.delete()
	f.edit("ConfigMap", "db", "data: {value: newer}")

	_, err := system.tryCreate(backup)
	check(t, err)
	app = f.app("app", "")
	app.waitSynced(f.head)
	app.wantStored("db", "newer")
}

// The values that a sync has stored are not yet those of the cluster.
func TestValuesFromAFailedSyncGiveWayToARestoredSecret(t *testing.T) {
	f := parallel(t)
	f.commit(passwordChart.with(files{"templates/first.yaml": hookPod("first", "helm.sh/hook: pre-install")}))
	app := f.app("app", "")
	f.unfinishedPod("first")

	f.installAsHelm(passwordChart)
	want := f.generated()
	eventually(t, "the sync to get past its hook", func() bool {
		if f.field("Pod", "first", "status.phase") == "Pending" { // With other values, it runs a second time.
			f.endPod("first", succeeded)
		}
		return app.status().syncedAt(f.head)
	})
	equal(t, "the values", want, f.generated())
}

func TestAnAppThatMovesToAnotherNamespaceKeepsTheValuesThere(t *testing.T) {
	f := parallel(t)
	right := newFixture(t)
	right.installAsHelm(passwordChart)
	want := right.generated()
	app := f.syncedApp(passwordChart, "prune: {enabled: false}")

	app.patch("target: {namespace: " + right.namespace + "}")
	app.waitSynced(f.head)
	equal(t, "the values", want, right.generated())
}

func TestAValueThatCannotBeKeptWaitsForAPerson(t *testing.T) {
	f := parallel(t)
	folder := f.installAsHelm(opaqueChart)
	live := f.values()
	contains(t, "a diff before the App exists", f.hawser(1, "diff", "app", "--path", folder), "the sync stops", "token /data/value")
	contains(t, "a local sync", f.hawser(2, "sync", "app", "--path", folder), "token /data/value", "add --confirm")

	f.commit(opaqueChart.with(files{"templates/other.yaml": configMap("other", "1")}))
	app := f.app("app", "")
	held := app.waitFailed("GeneratedValueHeld", "token /data/value")
	lacks(t, "the message", held.synced().Message, live["token"])
	contains(t, "the diff", f.hawser(1, "diff", "app"), "the sync stops", "token /data/value")

	app.annotate(confirmPrune, "wrong")
	equal(t, "the token after a resync", held.HeldPrune.Token, app.resync().HeldPrune.Token)
	f.wantValues(live)

	contains(t, "the question", f.hawser(0, "confirm", "app", "--yes"), "would replace live values")
	app.waitSynced(f.head)
	replaced := f.values()
	if replaced["token"] == live["token"] {
		t.Error("the confirmed value was not replaced")
	}

	// Now that the agent has the value stored, a diff says so, also to a user who may not read the inventory.
	f.hawser(0, "diff", "app")
	reader, err := (&script{f: f}).reader()
	check(t, err)
	contains(t, "a reader's diff", f.hawserAs(reader, 0, "diff", "app"), "cannot be read back")
	lacks(t, "a reader's manifest", f.hawserAs(reader, 0, "manifest", "app", "configmap/token"), replaced["token"])
	app.waitSynced(f.commit(files{"Chart.yaml": chartFile("2.0.0")}))
	f.wantValues(replaced)
}

func TestAValueThatTheSyncLeavesAloneWaitsForNobody(t *testing.T) {
	t.Parallel()
	once := strings.Replace(opaqueChart["templates/token.yaml"], "\ndata:", "\n  annotations: {hawser.dev/update: Once}\ndata:", 1)
	for name, c := range map[string]struct {
		chart files
		spec  string
	}{
		"an ignored field": {opaqueChart, "drift: {ignore: [{kind: ConfigMap, paths: [/data/value]}]}"},
		"update: Once":     {opaqueChart.with(files{"templates/token.yaml": once}), ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			f.installAsHelm(c.chart)
			live := f.values()
			f.syncedApp(c.chart, c.spec)
			f.wantValues(live)
		})
	}
}

func TestAResyncRepeatsTheLookupsOfASyncThatKeepsFailing(t *testing.T) {
	f := parallel(t)
	f.create(configMap("input", "Not a name"))
	f.commit(files{
		"Chart.yaml":       chartFile("1.0.0"),
		"templates/a.yaml": configMap(`{{ (lookup "v1" "ConfigMap" .Release.Namespace "input").data.value }}`, "1"),
	})
	app := f.app("app", "")
	app.waitFailed("InvalidObject")

	f.patch("ConfigMap", "input", "data: {value: output}")
	equal(t, "synced", true, app.resync().syncedAt(f.head))
	equal(t, "the object", "1", f.values()["output"])
}

// checkChangeWithGeneratedValues moves an App to a cluster that was restored from a backup of its own, but for one password.
func (e remoteFixture) checkChangeWithGeneratedValues() {
	e.create(secret("edge", map[string]string{"value": e.kubeconfigText(e.remote.AgentKubeconfig())}))
	chart := opaqueChart.with(files{"templates/password.yaml": chartValue("password", "randAlphaNum 16")})
	app := e.syncedApp(chart, onRemoteCluster)
	want := values{"token": e.remoteValues()["token"], "password": "changed-since"}
	for name, value := range want {
		e.create(configMap(name, value))
	}

	e.patch("Secret", "edge", fmt.Sprintf("stringData: {value: %q}", e.kubeconfigText(cluster.AgentKubeconfig())))
	app.annotate(confirmPrune, app.waitFailed("ClusterChanged").HeldPrune.Token)
	app.waitSynced(e.head)
	e.wantValues(want)
	app.waitSynced(e.commit(files{"Chart.yaml": chartFile("2.0.0")}))
	e.wantValues(want)
}
