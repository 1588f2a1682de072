package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	preSync   = "hawser.dev/hook: PreSync"
	postSync  = "hawser.dev/hook: PostSync"
	syncFail  = "hawser.dev/hook: SyncFail"
	preDelete = "hawser.dev/hook: PreDelete"
)

func hookPod(name string, annotations ...string) string {
	pod := fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %s}, "+
		"spec: {restartPolicy: Never, containers: [{name: main, image: x}]}}", name)
	return withAnnotation(pod, strings.Join(annotations, ", "))
}

// unfinishedPod waits for a Pod whose name starts so, and that has not ended.
func (f *fixture) unfinishedPod(prefix string) (name string) {
	f.t.Helper()
	eventually(f.t, "a Pod "+prefix, func() bool {
		return slices.ContainsFunc(f.list("Pod"), func(pod unstructured.Unstructured) bool {
			phase, _, _ := unstructured.NestedString(pod.Object, "status", "phase")
			name = pod.GetName()
			return strings.HasPrefix(name, prefix) && pod.GetDeletionTimestamp() == nil && (phase == "Pending" || phase == "Running")
		})
	})
	return name
}

func (f *fixture) endPod(prefix, status string) {
	f.t.Helper()
	f.patchAs("kubelet", "Pod", f.unfinishedPod(prefix), "status: "+status, "status")
}

func (f *fixture) waitNo(kind, name string) {
	f.t.Helper()
	eventually(f.t, kind+" "+name+" to go", func() bool { return f.get(kind, name) == nil })
}

// waitSteps waits for the steps of a sync, each as "NAME RESULT" and then ", HOOK RESULT" for its hooks.
func (a *app) waitSteps(want ...string) {
	a.f.t.Helper()
	a.wait(fmt.Sprintf("the steps %q", want), func(s status) bool {
		return slices.EqualFunc(s.Steps, want, func(step syncStep, want string) bool {
			got := step.Name + " " + step.Result
			for _, hook := range step.Hooks {
				got += ", " + hook.Name + " " + hook.Result
			}
			return got == want
		})
	})
}

// wantOneGenerated wants one object of the kind, with the prefix and a suffix for its name.
func (f *fixture) wantOneGenerated(kind, prefix string) string {
	f.t.Helper()
	all := f.list(kind)
	if len(all) != 1 || !regexp.MustCompile("^"+prefix+"[a-z0-9]{8}$").MatchString(all[0].GetName()) {
		f.t.Fatalf("want one %s named %s and 8 characters, got:\n%s", kind, prefix, f.kubectl("get", kind))
	}
	return all[0].GetName()
}

func TestHooksRunAroundTheSyncOnceForAChange(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ pre, post string }{
		"hawser":  {preSync, postSync},
		"Argo CD": {"argocd.argoproj.io/hook: PreSync", "argocd.argoproj.io/hook: PostSync"},
		"Helm":    {`helm.sh/hook: "pre-install,pre-upgrade"`, `helm.sh/hook: "post-install,post-upgrade"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			traffic := f.record()
			f.commit(files{
				"pre.yaml":  hookPod("pre", c.pre),
				"post.yaml": hookPod("post", c.post),
				"web.yaml":  gate("web", "1", inPhase(-5)),
				"old.yaml":  configMap("old", "1"),
			})
			app := f.app("app", "")
			f.endPod("pre", running)
			app.waitStopped("Waiting", "pre")
			app.waitSteps("PreSync hooks Running, pre Running", "Phase -5 Pending", "Phase 0 Pending",
				"PostSync hooks Pending, post Pending")
			f.waitPolls(1)
			f.wantValues(nil)
			f.endPod("pre", succeeded)
			f.openGate("web", "1")
			f.endPod("post", succeeded)
			app.waitSynced(f.head)

			f.commit(files{"web.yaml": gate("web", "2"), "old.yaml": removed})
			f.endPod("pre", succeeded)
			app.waitStopped("Waiting", "web")
			app.waitSteps("PreSync hooks Succeeded, pre Succeeded", "Phase 0 Running", "PostSync hooks Pending, post Pending")
			equal(t, "runs of PostSync before all is ready", 1, traffic.runs("post"))
			f.openGate("web", "2")
			f.unfinishedPod("post")
			f.wantValues(values{"web": "2"})
			f.endPod("post", succeeded)
			app.waitSynced(f.head)
			app.wantNoFailure()

			f.delete("Pod", "pre")
			f.edit("ConfigMap", "web", "data: {value: edited}")
			f.waitValue("web", "2")
			app.waitSynced(f.commit(files{"web.yaml": "# Only a comment.\n" + gate("web", "2")}))
			app.resync()
			app.waitHealth("Ready")
			app.waitSteps("PreSync hooks Succeeded, pre Succeeded", "Phase 0 Succeeded", "PostSync hooks Succeeded, post Succeeded")
			equal(t, "runs", []int{2, 2}, []int{traffic.runs("pre"), traffic.runs("post")})
		})
	}
}

func TestAHookWithAPhaseRunsBetweenPhases(t *testing.T) {
	t.Parallel()
	for name, annotations := range map[string]string{
		"hawser":  preSync + ", " + inPhase(3),
		"Argo CD": `argocd.argoproj.io/hook: Sync, argocd.argoproj.io/sync-wave: "2"`,
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			traffic := f.record()
			f.commit(files{
				"db.yaml":   gate("db", "1", inPhase(1)),
				"hook.yaml": hookPod("migrate", annotations),
				"web.yaml":  step("web", "1", inPhase(3)),
			})
			app := f.app("app", "schedule: 1h")
			app.waitStopped("Waiting", "db")
			equal(t, "created", []string{"db"}, traffic.created())
			f.openGate("db", "1")
			app.waitStopped("Waiting", "migrate")
			f.wantValues(values{"db": "1"})
			f.endPod("migrate", succeeded)
			app.waitSynced(f.head)
			equal(t, "created", []string{"db", "migrate", "web"}, traffic.created())
		})
	}
}

// Argo CD runs every PreSync hook before any wave, whatever the hook's own.
func TestOtherToolsWeightsOrderHooksAmongThemselves(t *testing.T) {
	t.Parallel()
	for name, format := range map[string]string{
		"Argo CD": `argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/sync-wave: "%d"`,
		"Helm":    `helm.sh/hook: pre-install, helm.sh/hook-weight: "%d"`,
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			traffic := f.record()
			hook := func(name string, weight int) string { return step(name, "1", fmt.Sprintf(format, weight)) }
			f.syncedApp(numbered(1).with(files{"a.yaml": hook("a", 10), "m.yaml": hook("m", 2), "z.yaml": hook("z", -1)}), "")
			equal(t, "created", []string{"z", "m", "a", "cm-0"}, traffic.created())
		})
	}
}

func TestAFailedHookStopsTheSyncUntilAResync(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(numbered(2), "")
	equal(t, "steps of a plain sync", nil, app.status().Steps)
	first, traffic := f.head, f.record()
	f.commit(files{
		"backup.yaml": hookPod("backup", preSync), "migrate.yaml": hookPod("migrate", preSync), "alarm.yaml": step("alarm", "1", syncFail),
		"post.yaml": step("post", "1", postSync), "cm-0.yaml": configMap("cm-0", "2"), "cm-1.yaml": removed,
	})
	f.endPod("backup", succeeded)
	app.waitSteps("PreSync hooks Running, backup Succeeded, migrate Running", "Phase 0 Pending", "PostSync hooks Pending, post Pending")
	f.endPod("migrate", failed)
	equal(t, "commit", first, app.waitStopped("HookFailed", "migrate").Commit)
	f.waitValue("alarm", "1")
	f.waitPolls(2)
	f.wantValues(values{"cm-0": "1", "cm-1": "1", "alarm": "1"})
	app.waitSteps("PreSync hooks Failed, backup Succeeded, migrate Failed", "Phase 0 Pending", "PostSync hooks Pending, post Pending",
		"SyncFail hooks Succeeded, alarm Succeeded")
	contains(t, "hawser status", f.hawser(0, "status", "app"),
		"Failed     PreSync hooks (2)", "Failed       Pod "+f.namespace+"/migrate", "Pending    Phase 0 (1)")
	equal(t, "runs before the resync", 1, traffic.runs("migrate"))

	app.annotate(resync, "again")
	f.endPod("migrate", succeeded)
	app.waitSynced(f.head)
	equal(t, "runs of backup, migrate, alarm and post", []int{1, 2, 1, 1},
		[]int{traffic.runs("backup"), traffic.runs("migrate"), traffic.applies("alarm"), traffic.applies("post")})
	equal(t, "cm-0", "2", f.values()["cm-0"])
}

func TestAHookThatNeverEndsTimesOut(t *testing.T) {
	f := parallel(t)
	f.commit(numbered(1).with(files{"hook.yaml": hookPod("endless", preSync)}))
	app := f.app("app", "timeout: 3s\nschedule: 1h")
	app.waitStopped("HookTimeout", "endless")
	app.waitSteps("PreSync hooks Failed, endless Running", "Phase 0 Pending")
	f.wantValues(nil)

	f.commit(files{"hook.yaml": removed})
	app.patch("timeout: 1h")
	app.waitSynced(f.head)
	f.wantDeleted("Pod", "endless")
}

func TestACommitWithAnInvalidObjectRunsNoHook(t *testing.T) {
	f := parallel(t)
	traffic := f.record()
	f.commit(files{"hook.yaml": hookPod("migrate", preSync), "web.yaml": withSpec(deployment("web", "web:1"), "replicas: -1")})
	f.app("app", "").waitFailed("InvalidObject", "replicas")
	equal(t, "created", nil, traffic.created())
}

func TestDeletePoliciesRemoveAHookByItsResult(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ hook, onSuccess, onFailure string }{
		"hawser":  {preSync + ", hawser.dev/hook-delete: ", "Succeeded", "Failed"},
		"Argo CD": {"argocd.argoproj.io/hook: PreSync, argocd.argoproj.io/hook-delete-policy: ", "HookSucceeded", "HookFailed"},
		"Helm":    {`helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: `, "hook-succeeded", "hook-failed"},
		"kots":    {preSync + ", kots.io/hook-delete-policy: ", "hook-succeeded", "hook-failed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			traffic := f.record()
			f.commit(numbered(1).with(files{
				"a.yaml": hookPod("a-goes", c.hook+c.onSuccess),
				"b.yaml": hookPod("b-stays", c.hook+c.onFailure),
			}))
			app := f.app("app", "")
			f.endPod("a-goes", succeeded)
			f.endPod("b-stays", succeeded)
			app.waitSynced(f.head)
			f.waitNo("Pod", "a-goes")
			f.mustGet("Pod", "b-stays")

			f.commit(files{"a.yaml": removed, "b.yaml": hookPod("c-stays", c.hook+c.onSuccess)})
			f.endPod("c-stays", failed)
			app.waitStopped("HookFailed", "c-stays")
			f.mustGet("Pod", "c-stays")

			f.commit(files{"b.yaml": hookPod("d-goes", c.hook+c.onFailure)})
			f.endPod("d-goes", failed)
			f.waitNo("Pod", "d-goes")
			f.waitPolls(1)
			app.waitStopped("HookFailed", "d-goes")
			equal(t, "runs", []int{1, 1}, []int{traffic.runs("a-goes"), traffic.runs("d-goes")})
		})
	}
}

func TestAGeneratedNameIsNewForEachRun(t *testing.T) {
	f := parallel(t)
	hook := strings.Replace(hookPod("migrate-", preSync), "name: migrate-", "generateName: migrate-", 1)
	f.commit(numbered(1).with(files{"hook.yaml": hook}))
	app := f.app("app", "")
	run := func() string {
		f.endPod("migrate-", succeeded)
		app.waitSynced(f.head)
		name := f.wantOneGenerated("Pod", "migrate-")
		app.waitSteps("PreSync hooks Succeeded, "+name+" Succeeded", "Phase 0 Succeeded")
		return name
	}
	first := run()
	f.commit(files{"cm-0.yaml": configMap("cm-0", "2")})
	if second := run(); second == first {
		t.Errorf("both runs are named %s", first)
	}
	f.commit(files{"cm-0.yaml": configMap("cm-0", "1")})
	run() // A revert is a change too.
}

func TestAHookJobOutlivesItsTTLUntilItsResultIsKnown(t *testing.T) {
	f := parallel(t)
	traffic := f.record()
	f.commit(numbered(1).with(files{"hook.yaml": withAnnotation(job("migrate", "ttlSecondsAfterFinished: 0"), preSync)}))
	app := f.app("app", "")
	f.unfinishedPod("migrate")
	equal(t, "TTL while it runs", "", f.field("Job", "migrate", "spec.ttlSecondsAfterFinished"))

	f.endPod("migrate", succeeded)
	app.waitSynced(f.head)
	f.waitNo("Job", "migrate")
	app.resync()
	app.waitHealth("Ready")
	equal(t, "runs", 1, traffic.runs("migrate"))
}

func TestAPreDeleteHookRunsBeforeAnythingGoes(t *testing.T) {
	t.Parallel()
	for name, annotation := range map[string]string{
		"hawser":  preDelete,
		"Argo CD": "argocd.argoproj.io/hook: PreDelete",
		"Helm":    "helm.sh/hook: pre-delete",
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			traffic := f.record()
			app := f.syncedApp(numbered(1).with(files{"hook.yaml": hookPod("backup", annotation)}), "")
			equal(t, "runs in a sync", 0, traffic.runs("backup"))

			f.delete("HawserApp", "app")
			f.endPod("backup", failed)
			app.waitFailed("HookFailed", "backup")
			f.wantValues(values{"cm-0": "1"})

			app.annotate(resync, "again")
			f.endPod("backup", succeeded)
			f.waitNo("HawserApp", "app")
			f.wantValues(nil)
			equal(t, "runs", 2, traffic.runs("backup"))
		})
	}
}

func runOnSync(name string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: CronJob, metadata: {name: %s, annotations: {hawser.dev/run-on-sync: "true"}},
  spec: {schedule: "@yearly",
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: x}]}}}}}}`, name)
}

func TestRunOnSyncMakesOneJobForAChange(t *testing.T) {
	f := parallel(t)
	traffic := f.record()
	f.commit(numbered(1).with(files{"report.yaml": runOnSync("report")}))
	app := f.app("app", "")
	f.endPod("report-", succeeded)
	app.waitSynced(f.head)
	f.wantOneGenerated("Job", "report-")

	f.commit(files{"cm-0.yaml": configMap("cm-0", "2")})
	f.endPod("report-", succeeded)
	app.waitSynced(f.head)
	app.waitHealth("Ready")

	f.delete("Job", f.wantOneGenerated("Job", "report-"))
	app.waitSynced(f.commit(files{"README.md": "Nothing to render."}))
	app.resync()
	equal(t, "runs", 2, traffic.runs("report-"))
}

// configUser is a Deployment without Pods, with more fields for its container and for its Pod.
func configUser(name, container, pod string) string {
	manifest := strings.Replace(deployment(name, "x"), `image: "x"}]`, `image: x, `+container+"}], "+pod, 1)
	return withAnnotation(withSpec(manifest, "replicas: 0"), `hawser.dev/restart-on-config: "true"`)
}

func TestRestartOnConfigRollsTheUsersOfWhatChanged(t *testing.T) {
	f := parallel(t)
	users := map[string]string{
		"map-env":  configUser("map-env", "env: [{name: A, valueFrom: {configMapKeyRef: {name: config, key: value}}}]", ""),
		"map-from": configUser("map-from", "envFrom: [{configMapRef: {name: config}}]", ""),
		"map-init": configUser("map-init", "",
			"initContainers: [{name: init, image: x, envFrom: [{configMapRef: {name: config}}]}]"),
		"map-volume":       configUser("map-volume", "", "volumes: [{name: v, configMap: {name: config}}]"),
		"map-projected":    configUser("map-projected", "", "volumes: [{name: v, projected: {sources: [{configMap: {name: config}}]}}]"),
		"secret-env":       configUser("secret-env", "env: [{name: A, valueFrom: {secretKeyRef: {name: config, key: value}}}]", ""),
		"secret-from":      configUser("secret-from", "envFrom: [{secretRef: {name: config}}]", ""),
		"secret-volume":    configUser("secret-volume", "", "volumes: [{name: v, secret: {secretName: config}}]"),
		"secret-projected": configUser("secret-projected", "", "volumes: [{name: v, projected: {sources: [{secret: {name: config}}]}}]"),
		"unasked":          strings.Replace(configUser("unasked", "envFrom: [{configMapRef: {name: config}}]", ""), `"true"`, `"false"`, 1),
	}
	content := numbered(1).with(files{
		"map.yaml":    configMap("config", "1"),
		"secret.yaml": secret("config", map[string]string{"value": "1"}),
	})
	for name, manifest := range users {
		content[name+".yaml"] = manifest
	}
	app := f.syncedApp(content, "")
	wantRolled := func(prefix string, change files) {
		t.Helper()
		before := f.configDigests()
		app.waitSynced(f.commit(change))
		after := f.configDigests()
		for name := range users {
			equal(t, name+" rolled for "+prefix, strings.HasPrefix(name, prefix), before[name] != after[name])
		}
	}
	wantRolled("map", files{"map.yaml": configMap("config", "2")})
	wantRolled("secret", files{"secret.yaml": secret("config", map[string]string{"value": "2"})})
	wantRolled("nothing", files{"cm-0.yaml": configMap("cm-0", "2"), "map.yaml": step("config", "2", "note: only metadata")})
}

func (f *fixture) configDigests() map[string]string {
	all := map[string]string{}
	for _, object := range f.list("Deployment") {
		path := []string{"spec", "template", "metadata", "annotations", "hawser.dev/config-digest"}
		all[object.GetName()], _, _ = unstructured.NestedString(object.Object, path...)
	}
	return all
}

// The parts share one agent, whose key and inventories are in a namespace of their own.
func TestHooksRunOnceAcrossRestarts(t *testing.T) {
	home := serial(t)
	proxy := home.proxy()
	home.startAgent("--namespace", home.namespace)
	part := func(name string, run func(f *fixture, restart func(whileDown func()))) {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.agent = home.agent
			run(f, func(whileDown func()) {
				home.agent.kill()
				whileDown()
				f.agent = home.startAgent("--namespace", home.namespace)
			})
		})
	}
	part("the shop example", func(f *fixture, restart func(func())) { deploysTheShop(f, proxy, restart) })
	part("a lost key", func(f *fixture, restart func(func())) {
		runsNothingAfter(f, func() { restart(func() { home.delete("Secret", "hawser-digest-key") }) })
	})
	part("a new namespace", func(f *fixture, _ func(func())) { copiesEverywhere(f) })
}

// shopExample creates the App of examples/shop, with a namespace of the test's for "shop".
func (f *fixture) shopExample(shop *fixture) *app {
	check(f.t, os.CopyFS(f.repo.Dir, os.DirFS(fromRoot("examples"))))
	f.commit(nil)
	f.create(secret("shop-database", map[string]string{"password": "rope"}))
	manifest, err := os.ReadFile(fromRoot("examples/shop/app.yaml"))
	check(f.t, err)
	_, spec, _ := strings.Cut(string(manifest), "\nspec:\n")
	local := strings.NewReplacer(
		"https://git.example.com/examples.git", f.repo.URL,
		"namespace: shop", "namespace: "+shop.namespace,
		"[shop]", "["+shop.namespace+"]",
	)
	return f.app("shop", local.Replace(spec))
}

func deploysTheShop(f *fixture, proxy *proxy, restart func(whileDown func())) {
	t, shop := f.t, f.sibling("shop")
	traffic := shop.record()
	// killAt kills the agent once a write has taken effect, and before it hears so.
	killAt := func(lost *fault) {
		lost.waitHits(t, 1)
		restart(lost.end)
	}
	database := proxy.dropReply(writesTo("/statefulsets"))
	app := f.shopExample(shop)
	killAt(database)
	app.waitStopped("Waiting", "database")
	equal(t, "migrations before the database is ready", 0, traffic.runs("migrate"))

	migration := proxy.dropReply(writesTo("/jobs"))
	shop.endPod("database", running)
	killAt(migration)
	app.waitStopped("Waiting", "migrate")
	equal(t, "web objects before the migration ends", 0, traffic.runs("web"))

	var rest []*fault
	restart(func() {
		shop.endPod("migrate", succeeded)
		shop.waitField("Job", "migrate", "status.succeeded", "1")
		cleanup := func(r *http.Request) bool { return r.Method == http.MethodDelete && writesTo("/jobs")(r) }
		rest = []*fault{proxy.dropReply(cleanup), proxy.dropReply(writesTo("/deployments"))}
	})
	for len(rest) > 0 {
		var i int
		eventually(t, "the Job's deletion or the web tier", func() bool {
			i = slices.IndexFunc(rest, func(x *fault) bool { return x.hits.Load() > 0 })
			return i >= 0
		})
		killAt(rest[i])
		rest = slices.Delete(rest, i, i+1)
	}

	shop.endPod("web", running)
	app.waitSynced(f.head)
	app.waitHealth("Ready")
	app.resync()
	shop.wantDeleted("Job", "migrate")
	equal(t, "migrations", 1, traffic.runs("migrate"))
}

func runsNothingAfter(f *fixture, loseKey func()) {
	traffic := f.record()
	password := func(value string) files {
		return files{"secret.yaml": secret("db", map[string]string{"password": value})}
	}
	app := f.syncedApp(password("1").with(files{
		"hook.yaml":   step("hook", "1", preSync),
		"report.yaml": runOnSync("report"),
		"web.yaml":    configUser("web", "envFrom: [{secretRef: {name: db}}]", ""),
	}), "")
	before := f.configDigests()["web"]

	loseKey()
	app.resync()
	app.waitSynced(f.commit(files{"README.md": "Nothing to render."}))
	equal(f.t, "runs of the hook and the CronJob", []int{1, 1}, []int{traffic.applies("hook"), traffic.runs("report-")})
	equal(f.t, "config digest", before, f.configDigests()["web"])

	app.waitSynced(f.commit(files{"cm.yaml": configMap("unused", "1")}))
	equal(f.t, "config digest after another change", before, f.configDigests()["web"])

	app.waitSynced(f.commit(password("2")))
	equal(f.t, "runs after two changes", 3, traffic.applies("hook"))
	equal(f.t, "rolled for a new password", true, before != f.configDigests()["web"])
}
