package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestAHandEditIsRepairedAndReportedWithoutAPoll(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(3), "schedule: 1h")
	app.waitClean()
	app.waitMetric(0, corrections) // Or increase() would miss the first.

	traffic := f.record()
	f.edit("ConfigMap", "cm-1", "data: {value: edited}")

	f.waitValue("cm-1", "1")
	got := app.wait("a correction", func(s status) bool { return s.LastCorrection.Name != "" }).LastCorrection
	_, err := time.Parse(time.RFC3339, got.Time)
	check(t, err)
	got.Time = ""
	got.Since = ""
	equal(t, "correction", drift{
		Kind:       "ConfigMap",
		Namespace:  f.namespace,
		Name:       "cm-1",
		Fields:     []string{"/data/value"},
		FieldCount: 1,
		Wanted:     []string{`"1"`},
		Managers:   []string{person},
		Manager:    person,
	}, got)
	app.waitEvent("DriftCorrected", "cm-1", "/data/value", person)
	app.waitClean()
	app.waitMetric(1, corrections)
	equal(t, "objects requested", []string{"cm-1"}, traffic.configMaps())
}

func TestWhatAPersonAddsIsRemoved(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(6).with(files{"web.yaml": deployment("web", "web:1")}), "schedule: 1h")
	apply := func(name string, flags ...string) {
		args := append([]string{"apply", "-n", f.namespace, "-f", "-"}, flags...)
		_, err := cluster.Kubectl(t.Context(), configMap(name, "1")+"  added: x\n", args...)
		check(t, err)
	}
	f.patch("ConfigMap", "cm-0", "data: {theirs: x}")

	f.edit("ConfigMap", "cm-0", "data: {added: x}")
	f.patchAs("node-fetch", "ConfigMap", "cm-1", "data: {added: x}")
	f.kubectl("patch", "configmap", "cm-2", "-p", `{"data": {"added": "x"}}`)
	apply("cm-3")
	apply("cm-4", "--server-side=true")
	f.kubectl("label", "configmap", "cm-5", "added=x")
	f.kubectl("set", "env", "deployment/web", "ADDED=x")
	f.kubectl("annotate", "deployment/web", "added=x")

	for i := range 5 {
		f.waitField("ConfigMap", fmt.Sprint("cm-", i), "data.added", "")
	}
	f.waitField("ConfigMap", "cm-5", "metadata.labels.added", "")
	f.waitField("Deployment", "web", "metadata.annotations.added", "")
	eventually(t, "the variable to go", func() bool { return !strings.Contains(f.field("Deployment", "web", "spec"), "ADDED") })
	app.waitClean()
	equal(t, "what a controller added", "x", f.field("ConfigMap", "cm-0", "data.theirs"))
	lacks(t, "managers", f.field("ConfigMap", "cm-0", "metadata.managedFields"), person)
}

func TestEachDifferenceIsReportedOnceWithItsOwnManager(t *testing.T) {
	f := parallel(t)
	web := strings.Replace(deployment("web", "web:1"), "name: main,",
		"name: main, env: [{name: A, value: a}, {name: B, value: b}, {name: C, value: c}],", 1)
	// A chart that asks the cluster what it serves has read no secret.
	app := f.syncedApp(files{
		"Chart.yaml":          chartFile("1.0.0"),
		"templates/web.yaml":  web,
		"templates/many.yaml": chartValue("many", ".Capabilities.KubeVersion.Major"),
	}, reportOnly)
	patch := func(manager, operation string) {
		f.kubectl("patch", "deployment", "web", "--field-manager", manager, "--type=json", "-p", "["+operation+"]")
	}
	const containers = "/spec/template/spec/containers"

	patch("kubectl-ann", `{"op": "remove", "path": "`+containers+`/0/env/0"}`)
	patch("kubectl-ann", `{"op": "add", "path": "`+containers+`/0/env/1", "value": {"name": "NEW", "value": "x"}}`)
	patch("rival", `{"op": "replace", "path": "`+containers+`/0/env/0/value", "value": "edited"}`)
	patch("kubectl-bob", `{"op": "add", "path": "`+containers+`/0", "value": {"name": "debug", "image": "busybox"}}`)
	var added []string
	for i := range 25 {
		added = append(added, fmt.Sprintf("added-%d: x", i))
	}
	f.edit("ConfigMap", "many", "data: {"+strings.Join(added, ", ")+"}")

	s := app.wait("all the edits", func(s status) bool {
		return len(s.Drift) == 2 && slices.ContainsFunc(s.Drift, func(d drift) bool { return slices.Contains(d.Managers, "kubectl-bob") })
	})
	got := s.Drift[slices.IndexFunc(s.Drift, func(d drift) bool { return d.Name == "web" })]
	const env = containers + "/1/env"
	equal(t, "fields", []string{containers + "/0", env + "/-", env + "/0/value", env + "/1"}, got.Fields)
	equal(t, "managers", []string{"kubectl-bob", "", "rival", "kubectl-ann"}, got.Managers)
	equal(t, "wanted", []string{"", `{"name":"A","value":"a"}`, `"b"`, ""}, got.Wanted)
	contains(t, "hawser inspect", f.hawser(0, "inspect", "app"), `/1/env/0/value: wanted "b", found "edited" (rival)`,
		`/1/env/-: wanted {"name":"A","value":"a"}, found nothing`, "25 fields changed", "and 5 more, not shown")

	// A repair keeps the time of the edit.
	eventually(t, "a later second", func() bool { return time.Now().UTC().Format(time.RFC3339) > got.Since })
	app.patch("drift: {mode: Correct}")
	app.waitClean()
	last := app.status().LastCorrection
	equal(t, "the last repair, and the time of its edit", []string{"web", got.Since}, []string{last.Name, last.Since})
	if last.Time <= last.Since {
		t.Errorf("it was edited at %s, and repaired at %s", last.Since, last.Time)
	}
	contains(t, "hawser status", f.hawser(0, "status", "app"), "Repaired:", `/1/env/0/value: wanted "b" (rival)`)
}

func TestLostMarksAndObjectsAreRepaired(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(6), "")
	id := app.id()

	f.edit("ConfigMap", "cm-0", "metadata: {labels: {hawser.dev/app: null}}")
	f.edit("ConfigMap", "cm-1", "metadata: {annotations: {hawser.dev/owner: null}}")
	f.edit("ConfigMap", "cm-2", "data: null")
	f.delete("ConfigMap", "cm-3")
	_, err := cluster.Kubectl(t.Context(), configMap("cm-4", "replaced"), "replace", "-n", f.namespace, "-f", "-")
	check(t, err)

	eventually(t, "the label", func() bool { return f.mustGet("ConfigMap", "cm-0").GetLabels()[appLabel] == id })
	eventually(t, "the annotation", func() bool { return f.mustGet("ConfigMap", "cm-1").GetAnnotations()[ownerAnnotation] != "" })
	for _, name := range []string{"cm-2", "cm-3", "cm-4"} {
		f.waitValue(name, "1")
	}
	app.whileSuspended(func() {
		f.delete("ConfigMap", "cm-5")
		f.create(configMap("cm-5", "recreated"))
	})
	f.waitValue("cm-5", "1")
	app.waitClean()

	// The inventory must have learnt the new UIDs.
	app.waitSynced(f.commit(files{"cm-3.yaml": removed, "cm-5.yaml": removed}))
	f.wantValues(values{"cm-0": "1", "cm-1": "1", "cm-2": "1", "cm-4": "1"})
}

func TestReportModeReportsButDoesNotRepair(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(3).with(files{"web.yaml": deployment("web", "web:1")}), reportOnly)

	f.edit("ConfigMap", "cm-0", "data: {value: edited, a.b: added}")
	f.kubectl("set", "image", "deployment/web", "main=web:2")
	got := app.waitDrift("cm-0", "web")
	since := got["cm-0"].Since
	_, err := time.Parse(time.RFC3339, since)
	check(t, err)
	equal(t, "drift", drift{
		Kind: "ConfigMap", Namespace: f.namespace, Name: "cm-0",
		Fields: []string{"/data/a.b", "/data/value"}, FieldCount: 2, Wanted: []string{"", `"1"`},
		Managers: []string{person, person}, Manager: person, Since: since,
	}, got["cm-0"])
	equal(t, "drift", drift{
		Group: "apps", Kind: "Deployment", Namespace: f.namespace, Name: "web",
		Fields: []string{"/spec/template/spec/containers/0/image"}, FieldCount: 1, Wanted: []string{`"web:1"`},
		Managers: []string{"kubectl-set"}, Manager: "kubectl-set", Since: got["web"].Since,
	}, got["web"])
	app.waitEvent("Warning DriftDetected", "cm-0", "/data/value", person)
	app.waitMetric(2, "hawser_app_drifted_objects")

	app.waitSynced(f.commit(files{"cm-1.yaml": configMap("cm-1", "2")}))
	traffic := f.record()
	f.waitPolls(2)
	equal(t, "objects requested while the drift stands", nil, traffic.configMaps())
	equal(t, "since", since, app.waitDrift("cm-0", "web")["cm-0"].Since)
	f.wantValues(values{"cm-0": "edited", "cm-1": "2", "cm-2": "1"})

	f.edit("ConfigMap", "cm-0", "data: {value: '1', a.b: null}")
	f.kubectl("set", "image", "deployment/web", "main=web:1")
	app.waitClean()
	app.waitMetric(0, "hawser_app_drifted_objects")

	f.delete("ConfigMap", "cm-2")
	equal(t, "missing", true, app.waitDrift("cm-2")["cm-2"].Missing)
	app.waitHealth("Missing")
	equal(t, "corrections", 0, app.metric(corrections))

	app.patch("drift: {mode: Correct}")
	f.waitValue("cm-2", "1")
	app.waitClean()
}

func TestInReportModeACommitOrAResyncEndsDrift(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(2), reportOnly)
	f.edit("ConfigMap", "cm-0", "data: {value: edited}")
	f.edit("ConfigMap", "cm-1", "data: {value: edited, added: x}")
	app.waitDrift("cm-0", "cm-1")

	app.waitSynced(f.commit(files{"cm-0.yaml": configMap("cm-0", "edited")}))
	app.waitDrift("cm-1")

	// An added field outlives a commit to its object, and so must the report of it.
	app.waitSynced(f.commit(files{"cm-1.yaml": configMap("cm-1", "2")}))
	f.waitPolls(1)
	equal(t, "data after a commit", "map[added:x value:2]", f.field("ConfigMap", "cm-1", "data"))
	equal(t, "fields", []string{"/data/added"}, app.waitDrift("cm-1")["cm-1"].Fields)

	app.resync()
	equal(t, "data", "map[value:2]", f.field("ConfigMap", "cm-1", "data"))
	app.waitClean()
}

func TestDisabledModeNeitherReportsNorRepairs(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(2), "drift: {mode: Disabled}")

	traffic := f.record()
	f.edit("ConfigMap", "cm-0", "data: {value: edited}")
	f.waitPolls(2)
	equal(t, "objects requested", nil, traffic.configMaps())
	equal(t, "drift", nil, app.status().Drift)

	app.patch(reportOnly)
	app.waitDrift("cm-0")

	app.patch("drift: {mode: Disabled}")
	app.wait("no drift", func(s status) bool { return s.DriftCount == 0 && s.condition("Drifted").Status != "True" })
	app.resync()
	f.wantValues(values{"cm-0": "1", "cm-1": "1"})
}

func TestIgnoredFieldsStayThroughCommitsRepairsAndResyncs(t *testing.T) {
	f := parallel(t)
	settings := func(value string) files {
		return files{"a.yaml": configMap("a", value) + "  tuned: git\n"}
	}
	app := f.syncedApp(settings("1").with(files{"b.yaml": configMap("b", "1") + "  tuned: git\n"}),
		"drift: {ignore: [{kind: ConfigMap, name: a, paths: [/data/tuned, /data/added, /metadata/labels/example.com~1tier]}, "+
			"{group: apps, paths: [/data]}]}")
	equal(t, "data when created", "map[tuned:git value:1]", f.field("ConfigMap", "a", "data"))

	f.edit("ConfigMap", "a", "{data: {tuned: hand, added: hand}, metadata: {labels: {example.com/tier: hand}}}")
	app.wantNeverDrifted()
	f.edit("ConfigMap", "b", "data: {tuned: hand}")
	f.waitField("ConfigMap", "b", "data.tuned", "git")

	app.waitSynced(f.commit(settings("2")))
	equal(t, "data after a commit", "map[added:hand tuned:hand value:2]", f.field("ConfigMap", "a", "data"))
	f.edit("ConfigMap", "a", "data: {value: edited}")
	f.waitValue("a", "2")
	app.resync()
	equal(t, "data after a repair and a resync", "map[added:hand tuned:hand value:2]", f.field("ConfigMap", "a", "data"))
	equal(t, "label", "hand", f.mustGet("ConfigMap", "a").GetLabels()["example.com/tier"])

	app.patch("drift: {ignore: null}")
	f.waitField("ConfigMap", "a", "data", "map[tuned:git value:2]")
}

func TestAStarInAnIgnoredPathMatchesEveryKeyAndItem(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{"web.yaml": deployment("web", "web:1")},
		`drift: {ignore: [{paths: ["/spec/template/spec/containers/*/image", "/metadata/labels/example.com~1*"]}]}`)
	containers := func() string {
		return f.kubectl("get", "deployment/web", "-o", "jsonpath={.spec.template.spec.containers[*].image}")
	}

	f.kubectl("set", "image", "deployment/web", "*=web:hand")
	f.edit("Deployment", "web", "metadata: {labels: {example.com/tier: hand, other: hand}}")
	f.kubectl("patch", "deployment/web", "-p", `{"spec": {"template": {"spec": {"containers": [{"name": "debug", "image": "debug"}]}}}}`)
	app.resync()
	equal(t, "images after a repair", "web:hand", containers())
	labels := f.mustGet("Deployment", "web").GetLabels()
	equal(t, "labels after a repair", []string{"hand", ""}, []string{labels["example.com/tier"], labels["other"]})

	app.waitSynced(f.commit(files{"web.yaml": deployment("web", "web:2")}))
	app.waitClean()
	equal(t, "images after a commit", "web:hand", containers())
}

func TestANewIgnoreRuleEndsTheReportAndCoversStringData(t *testing.T) {
	f := parallel(t)
	keys := func(other string) files {
		return files{"keys.yaml": secret("keys", map[string]string{"token": "git", "other": other})}
	}
	app := f.syncedApp(keys("1"), reportOnly)
	f.edit("Secret", "keys", "stringData: {token: hand}")
	app.waitDrift("keys")

	app.patch("drift: {ignore: [{kind: Secret, paths: [/data/token]}]}")
	app.waitClean()

	app.waitSynced(f.commit(keys("2")))
	equal(t, "token", "aGFuZA==", f.field("Secret", "keys", "data.token"))
}

func TestRepairNeedsNeitherGitNorAGoodNewestCommit(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(2), "")
	repaired := func(name string) {
		f.edit("ConfigMap", name, "data: {value: edited}")
		f.waitValue(name, "1")
	}

	f.commit(files{"bad.yaml": brokenYAML, "cm-0.yaml": configMap("cm-0", "2")})
	app.waitFailed("InvalidManifest")
	repaired("cm-0")

	f.commit(files{"bad.yaml": configMap("Not_A_Name", "1")})
	app.wait("a refused commit", func(s status) bool { return strings.Contains(s.synced().Message, "Not_A_Name") })
	repaired("cm-0")
	equal(t, "Synced after a repair", "False", app.status().synced().Status)

	f.breakGit()
	app.waitFailed("GitUnreachable")
	repaired("cm-1")
	f.wantValues(values{"cm-0": "1", "cm-1": "1"})
}

func TestRepairDoesNotWaitForAFetchThatHangs(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(1), "timeout: 1h")
	app.waitClean()
	var hanging atomic.Bool
	f.repo.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost {
			hanging.Store(true)
			<-t.Context().Done()
		}
		next.ServeHTTP(w, r)
	})
	f.commit(files{"README.md": "Never fetched.\n"})
	eventually(t, "a fetch", hanging.Load)

	f.edit("ConfigMap", "cm-0", "data: {value: edited}")

	f.waitValue("cm-0", "1")
	equal(t, "failed syncs before the repair", 0, app.metric("hawser_app_syncs_total", `result="failed"`))
}

func TestASuspendedAppReportsDriftAndRepairsOnlyOnceResumed(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(2), "")

	app.whileSuspended(func() {
		f.edit("ConfigMap", "cm-0", "data: {value: edited}")
		app.waitDrift("cm-0")
		app.annotate(resync, "while-suspended")
		f.delete("ConfigMap", "cm-1")
		app.waitDrift("cm-0", "cm-1")
		f.wantValues(values{"cm-0": "edited"})
	})

	app.waitClean()
	f.wantValues(values{"cm-0": "1", "cm-1": "1"})
}

func TestDriftInASecretShowsNoValue(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{"keys.yaml": secret("keys", map[string]string{"token": "from-git"})}, reportOnly)

	f.edit("Secret", "keys", "stringData: {token: by-hand}")

	equal(t, "fields", []string{"/data/token"}, app.waitDrift("keys")["keys"].Fields)
	app.waitEvent("DriftDetected", "keys")
	shown := fmt.Sprint(app.status(), app.events(), grep(f.agent.log(), f.namespace))
	for _, value := range []string{"from-git", "by-hand", "ZnJvbS1naXQ", "YnktaGFuZA"} {
		lacks(t, "status, Events and log", shown, value)
	}
}

func TestDriftInAChartThatGeneratesAPasswordShowsNoValue(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{"Chart.yaml": chartFile("1.0.0"), "templates/db.yaml": chartValue("db", "randAlphaNum 16")}, reportOnly)
	password := f.values()["db"]

	f.edit("ConfigMap", "db", fmt.Sprintf("data: {value: %s-edited, copy: %[1]q}", password))

	equal(t, "fields", []string{"/data/copy", "/data/value"}, app.waitDrift("db")["db"].Fields)
	shown := fmt.Sprint(app.status(), f.hawser(0, "status", "app"), f.hawser(0, "inspect", "app"))
	contains(t, "status and inspect", shown, "/data/value: wanted ***, found ***")
	lacks(t, "status and inspect", shown, password)
}

func TestDriftShowsNoValueThatACancelledSyncHasLookedUp(t *testing.T) {
	f := serial(t)
	proxy := f.proxy()
	f.startAgent()
	f.create(secret("db", map[string]string{"password": "password-of-db"}))
	app := f.syncedApp(files{"Chart.yaml": chartFile("1.0.0"), "templates/user.yaml": chartValue("user", `"none"`)}, "")
	stuck := proxy.hold(writesTo("/configmaps/later"))
	defer stuck.end()
	f.commit(files{
		"templates/user.yaml":  chartValue("user", `(lookup "v1" "Secret" .Release.Namespace "db").data.password | b64dec`),
		"templates/later.yaml": step("later", "1", inPhase(1)),
	})
	stuck.waitHits(t, 1)
	app.patch("suspend: true")
	app.waitSuspended()
	f.wantValues(values{"user": "password-of-db"})

	f.edit("ConfigMap", "user", "data: {value: edited}")

	equal(t, "wanted", []string{"***"}, app.waitDrift("user")["user"].Wanted)
}

func TestARepairThatFailsIsReportedAndTriedAgain(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(2), "")

	f.edit("ConfigMap", "cm-0", "{data: {value: frozen}, immutable: true}")
	app.wait("the error", func(s status) bool { return len(s.Drift) == 1 && strings.Contains(s.Drift[0].Error, "immutable") })
	f.edit("ConfigMap", "cm-1", "data: {value: edited}")
	f.waitValue("cm-1", "1")

	f.delete("ConfigMap", "cm-0")
	f.waitValue("cm-0", "1")
	app.waitClean()
}

func TestAContestedFieldIsReportedAndOtherObjectsAreStillRepaired(t *testing.T) {
	t.Parallel()
	for manager, repairs := range map[string]float64{"rival-operator": 3, person: 10} {
		t.Run(manager, func(t *testing.T) {
			f := parallel(t)
			app := f.syncedApp(numbered(2), "")

			got := app.wait("a contested field", func(s status) bool {
				if len(s.Drift) == 1 && s.Drift[0].Contested {
					return true
				}
				f.patchAs(manager, "ConfigMap", "cm-0", "data: {value: theirs}")
				return false
			}).Drift[0]

			equal(t, "manager and fields", []string{manager, "/data/value"}, append([]string{got.Manager}, got.Fields...))
			app.waitMetricAtLeast(repairs, corrections)
			app.waitEvent("Warning FieldContested", "cm-0", manager)
			app.waitMetric(1, "hawser_app_contested_objects")
			f.edit("ConfigMap", "cm-1", "data: {value: edited}")
			f.waitValue("cm-1", "1")

			app.waitSynced(f.commit(files{"cm-0.yaml": configMap("cm-0", "theirs")}))
			app.waitClean()
			app.waitMetric(0, "hawser_app_contested_objects")
		})
	}
}

func TestListsOfDriftedAndUnhealthyObjectsAreCapped(t *testing.T) {
	f := parallel(t)
	const objects = 60
	app := f.syncedApp(numbered(objects), reportOnly)

	f.kubectl("delete", "configmaps", "--all", "--wait=false")

	got := app.wait("all to be missing", func(s status) bool { return s.DriftCount == objects && s.UnhealthyCount == objects })
	for what, n := range map[string]int{"drift": len(got.Drift), "unhealthy": len(got.Unhealthy)} {
		if n == 0 || n == objects {
			t.Errorf("%s lists %d of %d objects", what, n, objects)
		}
	}
	app.waitMetric(objects, "hawser_app_drifted_objects")
}
