package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"hawser.dev/hawser/internal/testenv/chartserver"
)

func chartSpec(charts *chartserver.Repository, version string) string {
	return fmt.Sprintf(noSource+"render: {helm: {repository: %q, chart: shop, version: %q}}\n", charts.URL, version)
}

func TestAChartWithNoGitFollowsItsRange(t *testing.T) {
	f := parallel(t)
	var down atomic.Bool
	charts := chartserver.NewRepository(t, chartserver.Options{Intercept: func(w http.ResponseWriter, _ *http.Request) bool {
		isDown := down.Load()
		if isDown {
			w.WriteHeader(http.StatusBadGateway)
		}
		return isDown
	}})
	charts.Add("shop", "1.0.0", versionChart(t, "1.0.0"))
	app, exact := f.app("app", chartSpec(charts, "1.x")), f.app("exact", chartSpec(charts, "1.0.0"))
	first := app.waitReady("1.0.0")
	exact.waitReady("1.0.0")
	app.waitEvent("Synced")
	exact.waitEvent("Synced")

	traffic, polls := f.record(), charts.Requests("index.yaml")
	eventually(t, "two polls", func() bool { return charts.Requests("index.yaml") >= polls+2 })
	equal(t, "writes while nothing changes", nil, traffic.writes())

	charts.Add("shop", "2.0.0", versionChart(t, "2.0.0"))
	charts.Add("shop", "1.1.0", versionChart(t, "1.1.0"))
	equal(t, "the chart", "1.1.0", app.waitReady("1.1.0").Chart.Version)
	f.wantValues(values{"app": "1.1.0", "exact": "1.0.0"})
	equal(t, "downloads", 2, charts.Requests(".tgz"))
	contains(t, "the status", f.hawser(0, "status", "app"), "chart shop 1.x at "+charts.URL)

	down.Store(true)
	app.waitFailed("ChartUnreachable")
	f.edit("ConfigMap", "app", "data: {value: edited}")
	f.waitValue("app", "1.1.0")
	down.Store(false)
	app.waitReady("1.1.0")

	f.hawser(0, "rollback", "app")
	equal(t, "the revision", first.Revision, app.waitReady("1.0.0").Revision)
	f.wantValues(values{"app": "1.0.0", "exact": "1.0.0"})
	f.hawser(0, "diff", "app", "--object", "configmap/app")
	contains(t, "the version that waits", f.hawser(1, "diff", "app"), "+ 1.1.0", "pinned")
	contains(t, "two versions", f.hawser(1, "diff", "app", "--from", "1.1.0", "--to", "1.0.0"), "- 1.1.0", "+ 1.0.0")
}

func TestAChartsVersionIsPromoted(t *testing.T) {
	f, charts := parallel(t), chartserver.NewRepository(t, chartserver.Options{})
	charts.Add("shop", "1.0.0", versionChart(t, "1.0.0"))
	staging := f.app("staging", chartSpec(charts, "1.x")+always)
	production := f.app("production", chartSpec(charts, "1.x")+"promotion: {after: [{name: staging}]}")
	for _, version := range []string{"1.0.0", "1.1.0"} {
		charts.Add("shop", version, versionChart(t, version))
		plan := staging.wait("a plan", func(s status) bool { return s.Plan.Commit == version }).Plan
		production.waitFailed("AwaitingPromotion", version)
		staging.annotate(approve, plan.Token)
		production.waitReady(version)
	}
}

func TestRollingBackToAnEarlierExactVersion(t *testing.T) {
	f := parallel(t)
	charts := chartserver.NewRepository(t, chartserver.Options{})
	charts.Add("shop", "1.0.0", versionChart(t, "1.0.0"))
	charts.Add("shop", "2.0.0", versionChart(t, "2.0.0"))
	app := f.app("app", chartSpec(charts, "1.0.0"))
	app.waitReady("1.0.0")
	app.patch("render: {helm: {version: 2.0.0}}")
	app.waitReady("2.0.0")
	f.hawser(0, "rollback", "app", "--to", "1.0.0")
	f.waitValue("app", "1.0.0")
}

func TestACronAppThatResumesTakesItsNewRange(t *testing.T) {
	f := parallel(t)
	charts := chartserver.NewRepository(t, chartserver.Options{})
	charts.Add("shop", "1.0.0", versionChart(t, "1.0.0"))
	charts.Add("shop", "2.0.0", versionChart(t, "2.0.0"))
	app := f.app("app", chartSpec(charts, "1.x")+"schedule: '0 0 1 1 *'")
	app.waitReady("1.0.0")
	app.annotate("hawser.dev/suspend", "upgrading")
	app.patch("render: {helm: {version: 2.x}}")
	f.waitField("HawserApp", "app", "status.observedGeneration", "2")
	app.unannotate("hawser.dev/suspend")
	f.waitValue("app", "2.0.0")
}

func TestAnAppNeedsASourceOrAChartToDownload(t *testing.T) {
	f := parallel(t)
	for _, spec := range []string{"", "render: {helm: {chart: charts/shop}}"} {
		_, err := f.tryCreate(f.appObject("app", noSource+spec))
		contains(t, "the refusal", fmt.Sprint(err), "set source, or name a chart to download")
	}
}

func TestValuesFilesMayBeMissingAndValuesGoToAPath(t *testing.T) {
	f := parallel(t)
	const password = `12,a=b "c" \`
	f.create(secret("db", map[string]string{"password": password, "pin": "1234"}))
	f.create(configMap("debug", "false"))
	f.syncedApp(files{
		"Chart.yaml": chartFile("1.0.0"),
		"templates/a.yaml": chartValue("password", "(index .Values.users 0).password") + "---\n" +
			chartValue("name", "(index .Values.users 0).name") + "---\n" +
			chartValue("types", `printf "%T %T" .Values.auth.pin .Values.debug`),
	}, `render:
  helm: {valuesFiles: [absent.yaml], ignoreMissingValuesFiles: true}
  values: {users: [{name: admin, password: placeholder}]}
  valuesFrom:
  - {secretRef: {name: db}, key: password, targetPath: "users[0].password"}
  - {secretRef: {name: db}, key: pin, targetPath: auth.pin}
  - {secretRef: {name: db}, key: absent, targetPath: auth.pin, optional: true}
  - {configMapRef: {name: debug}, key: value, targetPath: debug}`)
	f.wantValues(values{"password": password, "name": "admin", "types": "string bool", "debug": "false"})
}

func TestAChartIsRenderedAgainWhenAnAPIArrives(t *testing.T) {
	f := parallel(t)
	served := chartValue("served", `.Capabilities.APIVersions.Has "`+f.group()+`/v1"`)
	f.syncedApp(files{"Chart.yaml": chartFile("1.0.0"), "templates/a.yaml": served}, "")
	f.wantValues(values{"served": "false"})
	f.create(widgetCRD(f.group(), "size"))
	f.waitValue("served", "true")
}

func TestAReleaseThatFluxKeepsElsewhereIsAnUpgrade(t *testing.T) {
	f := parallel(t)
	storage := f.in(f.namespace + "-flux")
	f.create(namespace(storage.namespace))
	addRecord := func(release, namespace string) {
		var record bytes.Buffer
		packer := gzip.NewWriter(&record)
		_, _ = fmt.Fprintf(packer, `{"namespace": %q}`, namespace)
		check(t, packer.Close())
		storage.create(fmt.Sprintf(`{apiVersion: v1, kind: Secret, stringData: {release: %s}, metadata: {name: sh.helm.release.v1.%s.v7,
  labels: {owner: helm, name: %[2]s, version: "7"}}}`, base64.StdEncoding.EncodeToString(record.Bytes()), release))
	}
	addRecord("mine", f.namespace)
	addRecord("namesake", "elsewhere")
	template := chartValue("'{{ .Release.Name }}'", `printf "%t %d" .Release.IsUpgrade .Release.Revision`)
	f.commit(files{"Chart.yaml": chartFile("1.0.0"), "templates/a.yaml": template})
	f.app("mine", "").waitSynced(f.head)
	f.app("namesake", "").waitSynced(f.head)
	f.wantValues(values{"mine": "true 8", "namesake": "false 1"})
}

func TestAGeneratedCertificateIsWarnedOfAndRenewed(t *testing.T) {
	f := parallel(t)
	lasting := func(days string) files {
		template := chartValue("ca", `(genCA "hooks" `+days+`).Cert`) + "---\n" + chartValue("password", "randAlphaNum 20")
		return files{"Chart.yaml": chartFile("1.0.0"), "templates/a.yaml": template}
	}
	app := f.syncedApp(lasting("0"), "")
	app.waitWarning(`"hooks"`, "expires on", "hawser.dev/renew-certificates")

	app.waitSynced(f.commit(lasting("365")))
	before := f.values()
	app.annotate("hawser.dev/renew-certificates", "1")
	eventually(t, "a new certificate", func() bool { return f.values()["ca"] != before["ca"] })
	equal(t, "the password", before["password"], f.values()["password"])
	app.wait("no warning", func(s status) bool { return len(s.Warnings) == 0 })
}
