package e2e

import (
	"fmt"
	"strings"
	"testing"

	"hawser.dev/hawser/internal/testenv/chartserver"
)

func chartFile(version string) string {
	return "{apiVersion: v2, name: shop, version: " + version + "}"
}

// chartValue is a template for a ConfigMap whose value is that of a pipeline.
func chartValue(name, pipeline string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\ndata:\n  value: {{ %s | quote }}\n", name, pipeline)
}

func TestAChartKeepsItsRandomValues(t *testing.T) {
	f := serial(t)
	f.startAgent()
	app := f.syncedApp(files{
		"Chart.yaml": chartFile("1.0.0"),
		"templates/random.yaml": chartValue("password", "randAlphaNum 20") + "---\n" +
			chartValue("ca", `(genCA "ca" 1).Cert`) + "---\n" +
			chartValue("clock", "now"),
	}, "")
	want := f.values()
	equal(t, "the password's length", 20, len(want["password"]))

	app.waitSynced(f.commit(files{"README.md": "unrelated"}))
	f.wantValues(want)

	f.agent.kill()
	f.startAgent()
	app.resync()
	f.wantValues(want)

	app.waitSynced(f.commit(files{"Chart.yaml": chartFile("2.0.0"), "templates/second.yaml": chartValue("second", "randAlphaNum 20")}))
	want["second"] = f.values()["second"]
	if len(want["second"]) != 20 || want["second"] == want["password"] {
		t.Errorf("the new template got %q", want["second"])
	}
	f.wantValues(want)
	app.wantNoDriftSoFar()
}

func TestAChartsHooksAndCapabilities(t *testing.T) {
	f := parallel(t)
	f.commit(files{
		"Chart.yaml":             chartFile("1.0.0"),
		"crds/widget.yaml":       widgetCRD(f.group(), "size"),
		"templates/widget.yaml":  widget(f.group(), "size"),
		"templates/install.yaml": hookPod("install", "helm.sh/hook: pre-install"),
		"templates/upgrade.yaml": hookPod("upgrade", "helm.sh/hook: pre-upgrade"),
		"templates/test.yaml":    hookPod("test", "helm.sh/hook: test"),
		"templates/served.yaml":  chartValue("served", `.Capabilities.APIVersions.Has "hawser.dev/v1alpha1/HawserApp"`),
		"templates/version.yaml": chartValue("version", ".Chart.Version"),
	})
	traffic, app := f.record(), f.app("app", "")
	runs := func() []int { return []int{traffic.runs("install"), traffic.runs("upgrade"), traffic.runs("test")} }
	f.unfinishedPod("install")
	f.wantValues(nil)
	f.endPod("install", succeeded)
	app.waitSynced(f.head)
	f.wantValues(values{"served": "true", "version": "1.0.0"})

	app.waitSynced(f.commit(files{"README.md": "unrelated"}))
	equal(t, "runs of the install, upgrade and test hooks", []int{1, 0, 0}, runs())

	f.commit(files{"Chart.yaml": chartFile("2.0.0")})
	f.unfinishedPod("upgrade")
	f.wantValues(values{"served": "true", "version": "1.0.0"})
	f.endPod("upgrade", succeeded)
	app.waitSynced(f.head)
	f.wantValues(values{"served": "true", "version": "2.0.0"})
	equal(t, "runs of the install, upgrade and test hooks", []int{1, 1, 0}, runs())
}

func TestAChartLooksUpAsTheServiceAccount(t *testing.T) {
	f := parallel(t).asTenant()
	f.create(secret("db", map[string]string{"user": "alice"}))
	f.commit(files{
		"Chart.yaml":          chartFile("1.0.0"),
		"templates/user.yaml": chartValue("user", `(lookup "v1" "Secret" .Release.Namespace "db").data.user | b64dec`),
		"templates/none.yaml": chartValue("none", `lookup "v1" "ConfigMap" .Release.Namespace "absent" | len`),
	})
	app := f.app("app", asDeployer)
	eventually(t, "the lookup to be refused", func() bool {
		return containsAll(app.status().synced().Message, "look up Secret", f.deployerUser())
	})
	f.wantValues(nil)

	f.patch("Role", "deployer", `rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: ["*"]}]`)
	app.waitSynced(f.head)
	f.wantValues(values{"user": "alice", "none": "0"})
}

func TestARemoteChartComesAndGoes(t *testing.T) {
	t.Parallel()
	login := chartserver.Options{Username: "reader", Password: "chart-password"}
	archive := chartserver.Pack(t, "shop", files{
		"Chart.yaml":       chartFile("1.0.0"),
		"templates/a.yaml": chartValue("chart", "print .Release.Name .Values.a .Values.b"),
	})
	repository, registry := chartserver.NewRepository(t, login), chartserver.NewRegistry(t, login)
	repository.Add("shop", "1.0.0", archive)
	registry.Add("shop", "1.0.0", archive)
	for _, url := range []string{repository.URL, registry.URL} {
		scheme, _, _ := strings.Cut(url, ":")
		t.Run(scheme, func(t *testing.T) {
			f := parallel(t)
			f.commit(files{"values.yaml": "{a: -file, b: -file}", "plain.yaml": configMap("plain", "1")})
			app := f.app("app", fmt.Sprintf("render: {values: {b: -app}, "+
				"helm: {repository: %q, chart: shop, version: 1.0.0, releaseName: r, valuesFiles: [values.yaml]}}", url))
			app.waitFailed("AuthenticationFailed")

			f.create(secret("login", map[string]string{"username": login.Username, "password": login.Password}))
			app.patch("render: {helm: {secretRef: {name: login}}}")
			app.waitSynced(f.head)
			f.wantValues(values{"chart": "r-file-app"})

			app.patch("render: {helm: null}")
			app.annotate(confirmPrune, app.waitHeld(f.head).HeldPrune.Token)
			app.waitSynced(f.head)
			f.wantValues(values{"plain": "1"})
		})
	}
}
