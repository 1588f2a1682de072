package e2e

import (
	"os"
	"strings"
	"testing"
)

const always = "approval: {when: Always}"

// approvedApp commits the files, and returns an App that needs approval and has synced them.
func (f *fixture) approvedApp(content files, spec string) *app {
	f.t.Helper()
	f.commit(content)
	a := f.app("app", always+"\n"+spec)
	a.approve()
	return a
}

func TestAPlanWaitsForItsToken(t *testing.T) {
	f := parallel(t)
	app := f.approvedApp(files{"a.yaml": configMap("a", "1"), "b.yaml": configMap("b", "1"), "c.yaml": configMap("c", "1")}, "")

	f.commit(files{"a.yaml": configMap("a", "2"), "b.yaml": removed, "d.yaml": configMap("d", "1")})
	offered := app.waitPlan()
	equal(t, "the plan", plan{Token: offered.Token, Commit: f.head, Creates: 1, Updates: 1, Deletes: 1, Untested: true}, offered)

	// Waiting costs nothing, and a commit that changes nothing keeps the token.
	app.waitEvent("AwaitingApproval", offered.Token)
	traffic := f.record()
	f.waitPolls(2)
	equal(t, "the requests while it waits", nil, traffic.requests())
	f.commit(files{"README.md": "1"})
	equal(t, "the token", offered.Token, app.waitPlan().Token)
	equal(t, "the objects that were asked about", nil, traffic.configMaps())
	equal(t, "the Events", 1, len(grep(strings.Join(app.events(), "\n"), offered.Token)))

	// Drift is repaired from what was approved.
	f.edit("ConfigMap", "a", "data: {value: edited}")
	f.waitValue("a", "1")

	// The token is for that plan alone.
	f.commit(files{"a.yaml": configMap("a", "3")})
	app.waitPlan()
	app.annotate(approve, offered.Token)
	app.resync()
	f.wantValues(values{"a": "1", "b": "1", "c": "1"})

	s := app.approve()
	f.wantValues(values{"a": "3", "c": "1", "d": "1"})
	equal(t, "the plan afterwards", plan{}, s.Plan)
	app.waitSynced(f.commit(files{"a.yaml": "# A comment\n" + configMap("a", "3")}))
	app.wantNoFailure()
}

func TestAnApprovalWorksOnce(t *testing.T) {
	f := parallel(t)
	f.create(configMap("settings", "1"))
	app := f.approvedApp(files{"version.tmpl": version("{{ .Values.value }}")}, "render: {valuesFrom: [{configMapRef: {name: settings}}]}")
	change := func(value string) string {
		f.patch("ConfigMap", "settings", "data: {value: '"+value+"'}")
		return app.waitPlan().Token
	}
	first := change("2")
	app.approve()
	change("1")
	app.approve()

	app.annotate(approve, first)
	if again := change("2"); again == first {
		t.Errorf("the same change got the same token %s", again)
	}
	f.wantValues(values{"app": "1", "settings": "2"})
}

func TestSpecEditsNeedApprovalAndGoingBackDoesNot(t *testing.T) {
	f := serial(t)
	cache := t.TempDir()
	f.startAgent("--cache-dir", cache)
	app := f.approvedApp(files{"version.tmpl": version("{{ .Values.tag }}")}, "render: {values: {tag: one}}")
	first := app.status().Revision
	app.patch("render: {values: {tag: two}}")
	token := app.waitPlan().Token

	// With no cache, a repair has to render the approved revision again.
	f.agent.kill()
	check(t, os.RemoveAll(cache))
	f.startAgent()
	f.edit("ConfigMap", "app", "data: {value: edited}")
	f.waitValue("app", "one")
	app.annotate(approve, token)
	f.waitValue("app", "two")

	app.annotate(pin, first)
	f.waitValue("app", "one")
	app.unannotate(pin)
	f.waitValue("app", "two")

	// A pin is no way round the gate.
	app.annotate(pin, f.release("new"))
	app.waitPlan()
	f.wantValues(values{"app": "two"})
}

func TestOneApprovalCoversHooksPhasesAndAHeldPrune(t *testing.T) {
	f := parallel(t)
	app := f.approvedApp(files{"a.yaml": configMap("a", "1"), "data.yaml": claim("data")}, "")

	f.commit(files{
		"data.yaml": removed, "pre.yaml": hookPod("pre", preSync), "db.yaml": gate("db", "1", inPhase(-1)), "a.yaml": configMap("a", "2"),
	})
	offered := app.waitPlan()
	equal(t, "hooks and deletions", []int{1, 1}, []int{offered.Hooks, offered.Deletes})
	contains(t, "the hold", offered.Held, "loses data")
	equal(t, "the Pods before the approval", 0, len(f.list("Pod")))

	app.annotate(approve, offered.Token)
	f.endPod("pre", succeeded)
	f.openGate("db", "1")
	app.waitSynced(f.head)
	f.wantDeleted("PersistentVolumeClaim", "data")
}

func TestAnApprovedSyncEndsBeforeTheNextPlanIsOffered(t *testing.T) {
	f := parallel(t)
	app := f.approvedApp(files{"a.yaml": configMap("a", "1")}, "")
	f.commit(files{"db.yaml": gate("db", "1", inPhase(-1)), "a.yaml": configMap("a", "2")})
	app.annotate(approve, app.waitPlan().Token)
	app.waitStopped("Waiting")

	f.commit(files{"a.yaml": configMap("a", "3")})
	f.waitPolls(2)
	f.openGate("db", "1")
	f.waitValue("a", "2")
	app.approve()
	f.waitValue("a", "3")
}

func TestAPlanShowsWhatLiesBehindAHeldRecreation(t *testing.T) {
	f := parallel(t)
	recreated := func(class string) string {
		return withAnnotation(withSpec(claim("data"), "storageClassName: "+class), "hawser.dev/update: Recreate")
	}
	app := f.approvedApp(files{"data.yaml": recreated("slow"), "later.yaml": step("later", "1", inPhase(-1))}, "")
	before := f.mustGet("PersistentVolumeClaim", "data").GetUID()

	f.commit(files{"data.yaml": recreated("fast"), "post.yaml": hookPod("post", postSync)})
	offered := app.waitPlan()
	equal(t, "creates, deletes and hooks", []int{1, 1, 1}, []int{offered.Creates, offered.Deletes, offered.Hooks})
	app.annotate(approve, offered.Token)
	eventually(t, "the claim to be made again", func() bool {
		now := f.get("PersistentVolumeClaim", "data")
		return now != nil && now.GetUID() != before
	})
}

func TestAnApprovalCoversAnObjectThatIsInTheWay(t *testing.T) {
	f := parallel(t)
	withPort := func(name string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, " +
			"spec: {type: NodePort, ports: [{port: 80, nodePort: 30019}]}}"
	}
	app := f.approvedApp(files{"a.yaml": configMap("a", "1"), "web.yaml": withPort("old")}, "")
	f.commit(files{"web.yaml": withPort("new")})
	offered := app.waitPlan()
	equal(t, "creates and deletes", []int{1, 1}, []int{offered.Creates, offered.Deletes})
	app.annotate(approve, offered.Token)
	app.waitSynced(f.head)
	f.mustGet("Service", "new")
}

func TestAnExpressionSaysWhichPlansWait(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{"a.yaml": configMap("a", "1"), "b.yaml": configMap("b", "1")}, "approval: {when: plan.deletes > 0}")
	app.waitSynced(f.commit(files{"a.yaml": configMap("a", "2")}))
	f.commit(files{"b.yaml": removed})
	app.waitPlan()

	app.patch("approval: {when: plan.delete > 0}")
	app.waitFailed("InvalidApproval", "plan.delete")
	app.patch("approval: {when: 1 / plan.creates > 0}")
	app.waitFailed("AwaitingApproval", "division by zero")
	f.wantValues(values{"a": "2", "b": "1"})
}

func TestAPlanThatFailsItsDryRunIsNotOffered(t *testing.T) {
	f := parallel(t)
	app := f.approvedApp(files{"a.yaml": configMap("a", "1")}, "")
	f.commit(files{"a.yaml": configMap("a", "2"), "b.yaml": configMap("Not_A_Name", "1")})
	equal(t, "the plan", plan{}, app.waitFailed("InvalidObject").Plan)
	f.wantValues(values{"a": "1"})
}

func TestAnObjectLeavesAnAppOnlyWithItsApproval(t *testing.T) {
	f := parallel(t)
	giver := f.approvedApp(files{"one/a.yaml": configMap("a", "1"), "one/b.yaml": configMap("b", "1"), "two/c.yaml": configMap("c", "1")},
		"source: {path: one}")
	taker := f.app("taker", "source: {path: two}")
	taker.waitSynced(f.head)
	uid := f.mustGet("ConfigMap", "b").GetUID()

	f.commit(files{"one/b.yaml": removed, "two/b.yaml": configMap("b", "2")})
	taker.waitFailed("OwnedByAnotherApp")
	f.wantValues(values{"a": "1", "b": "1", "c": "1"})
	giver.approve()
	taker.waitSynced(f.head)
	equal(t, "the UID", uid, f.mustGet("ConfigMap", "b").GetUID())
}
