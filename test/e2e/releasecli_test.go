package e2e

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"hawser.dev/hawser/internal/testenv/chartserver"
)

func TestRollbackTakesAChartBack(t *testing.T) {
	f := parallel(t)
	repository := chartserver.NewRepository(t, chartserver.Options{})
	for _, v := range []string{"1.0.0", "2.0.0"} {
		chart := files{"Chart.yaml": chartFile(v), "templates/a.yaml": chartValue("web", ".Chart.Version")}
		repository.Add("shop", v, chartserver.Pack(t, "shop", chart))
	}
	spec := fmt.Sprintf("render: {helm: {repository: %q, chart: shop, version: 1.0.0}}", repository.URL)
	app := f.syncedApp(files{"README.md": "1"}, spec)
	first := app.waitReady(f.head).Revision
	app.patch("render: {helm: {version: 2.0.0}}")
	second := app.wait("the second chart", func(s status) bool { return s.Chart.Version == "2.0.0" }).Revision
	contains(t, "the list", f.hawser(0, "status"), second+" (shop 2.0.0)")
	contains(t, "the history", f.hawser(0, "history", "app"), first+" (shop 1.0.0)", second+" (shop 2.0.0)")

	contains(t, "a commit", f.hawser(0, "rollback", "app", "--to", f.head[:8]), "app is pinned to commit", "today's settings", "no change")
	f.wantValues(values{"web": "2.0.0"})

	contains(t, "the rollback", f.hawser(0, "rollback", "app"), "rolled back", "revision "+first, "chart shop 1.0.0): 1 updated")
	f.wantValues(values{"web": "1.0.0"})
	contains(t, "the status", f.hawser(0, "status", "app"), first+" (shop 1.0.0)", "(pinned)")
	contains(t, "the diff", f.hawser(1, "diff", "app"), "pinned to revision "+first, "- 1.0.0", "+ 2.0.0", "hawser resume")
	contains(t, "a dry run", f.hawser(0, "sync", "app", "--dry-run"), "pinned to revision "+first, "no changes")
	reader, err := (&script{f: f}).reader()
	check(t, err)
	for _, user := range []string{cluster.Kubeconfig, reader} {
		between := f.hawserAs(user, 1, "diff", "app", "--from", second, "--to", first)
		contains(t, "two revisions", between, "- 2.0.0", "+ 1.0.0")
		lacks(t, "two revisions", between, "Note")
	}
	contains(t, "another rollback", f.hawser(2, "rollback", "app"), "no earlier revision")

	f.hawser(0, "rollback", "app", "--to", second)
	f.wantValues(values{"web": "2.0.0"})
}

func TestRollbackSkipsWhatWasNeverReadyAndCanBeForced(t *testing.T) {
	f := parallel(t)
	f.create(configMap("settings", "1"))
	app := f.syncedApp(files{"version.tmpl": version("{{ .Values.tag }}")},
		"render: {values: {tag: inline-hush}, valuesFrom: [{configMapRef: {name: settings}}]}")
	good := app.waitReady(f.head).Revision
	app.patch("render: {values: {tag: bad}}")
	app.wait("another revision", func(s status) bool { return s.Revision != good })
	app.waitSynced(f.release("worse"))
	app.patch(dailyWindow("Deny", time.Now().Add(-time.Hour), 2*time.Hour))

	contains(t, "at a closed window", f.hawser(0, "rollback", "app"), "not complete: WindowClosed", "--to "+good+" --force")
	contains(t, "the status", f.hawser(0, "status", "app"), "Waits:", "until", `window "freeze"`)
	f.wantValues(values{"app": "worse", "settings": "1"})

	contains(t, "with --force", f.hawser(0, "rollback", "app", "--force"), "revision "+good, "\nWarning: ", "Secrets have today")
	f.wantValues(values{"app": "inline-hush", "settings": "1"})

	// The pinned revision's values are in status, and the page leaves them out as it does the spec's.
	contains(t, "the App", f.hawser(0, "status", "app", "-o", "json"), "inline-hush")
	sent := uiWant(t, http.StatusOK, http.MethodGet, uiServe(t, cluster.Kubeconfig)+path.Join("api/apps", f.namespace, "app"), nil)
	contains(t, "the page", sent, `"selected":{"revision":"`+good)
	lacks(t, "the page", sent, "inline-hush")

	contains(t, "resume", f.hawser(0, "resume", "app"), "WindowClosed")
	equal(t, "the annotations", 0, len(f.mustGet("HawserApp", "app").GetAnnotations()))
}

func TestStatusSaysWhatAReleaseWaitsFor(t *testing.T) {
	f := parallel(t)
	f.release("1")
	staging := f.app("staging", "onFailure: Rollback\nhealth: {timeout: 1s}")
	production := f.app("production", "promotion: {after: [{name: staging}], soak: 1h}")
	good := staging.waitReady(f.head).Revision
	production.wait("the end of the soak", func(s status) bool { return s.Promotion.Until != nil })
	contains(t, "production", f.hawser(0, "status", "production"), "AwaitingPromotion", "soaks in", "Waits:", "for the soak to end")
	contains(t, "its diff", f.hawser(1, "diff", "production"), "create ConfigMap", "holds back: AwaitingPromotion")

	f.release("bad")
	staging.wait("the rollback", func(s status) bool { return s.results()[0] == "RolledBack Ready" })
	contains(t, "staging", f.hawser(0, "status", "staging"), "RolledBack", "commit a fix", "rolled back to revision "+good+" at")
	history := strings.Join(strings.Fields(f.hawser(0, "history", "staging")), " ")
	contains(t, "its history", history, good+" RolledBack Ready 1 updated", "Unhealthy Degraded 1 updated")
}
