package e2e

import "testing"

const rollsBack = "onFailure: Rollback\nhealth: {timeout: 2s}"

func (a *app) waitRolledBack(parts ...string) status {
	a.f.t.Helper()
	return a.wait("to be rolled back and healthy", func(s status) bool {
		c := s.synced()
		return s.AttemptedCommit == a.f.head && c.Reason == "RolledBack" && containsAll(c.Message, parts...) && s.Health == "Ready"
	})
}

func TestAnUnhealthyRevisionGivesWayToTheLastReadyOne(t *testing.T) {
	f := serial(t)
	f.startAgent()
	app := f.syncedApp(files{"version.tmpl": version("1")}, rollsBack)
	good := app.waitReady(f.head)

	f.release("bad")
	s := app.waitRolledBack("not healthy within 2s", good.Revision)
	equal(t, "what is applied", []string{good.Revision, good.Commit}, []string{s.Revision, s.Commit})
	equal(t, "the history", []string{"RolledBack Ready", "Succeeded Degraded", "Succeeded Ready"}, s.results())
	app.waitEvent("Warning RolledBack")

	// Nothing but a fix tries it again.
	traffic := f.record()
	f.commit(files{"README.md": "1"})
	app.waitRolledBack()
	app.resync()
	f.agent.kill()
	f.startAgent()
	f.commit(files{"version.tmpl": "# A comment\n" + version("bad")})
	equal(t, "the history", s.results(), app.waitRolledBack().results())
	equal(t, "the writes", nil, traffic.objectWrites())

	app.waitReady(f.release("2"))

	// Once it has been Ready, its rollout is over.
	f.patch("ConfigMap", "app", "data: {broken: x}")
	app.waitHealth("Degraded")
	f.waitPolls(1)
	equal(t, "the reason", "Synced", app.status().synced().Reason)
}

func TestAFailedHookRollsASpecEditBack(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{
		"version.tmpl": version("{{ .Values.tag }}"),
		"test.tmpl":    `{{ if eq .Values.tag "new" }}` + hookPod("test", postSync) + "{{ end }}",
	}, rollsBack+"\nrender: {values: {tag: old}}")
	app.waitReady(f.head)

	app.patch("render: {values: {tag: new}}")
	f.endPod("test", failed)
	app.waitRolledBack("hook")
	app.waitSteps("Phase 0 Succeeded", "PostSync hooks Failed, test Failed")
	f.wantValues(values{"app": "old"})

	// A pin gives it another chance.
	app.annotate(pin, app.status().History[1].Revision)
	f.endPod("test", succeeded)
	app.waitReady(f.head)
	app.unannotate(pin)
	equal(t, "the reason", "Synced", app.resync().synced().Reason)
	f.wantValues(values{"app": "new"})
}

func TestARollbackThatCannotBeginKeepsNoFixOut(t *testing.T) {
	f := parallel(t)
	f.create(configMap("values", "1"))
	const valuesFrom = "\nrender: {valuesFrom: [configMapRef: {name: values}]}"
	app := f.syncedApp(files{"version.tmpl": version("{{ .Values.value }}")}, rollsBack+valuesFrom)
	app.waitReady(f.head)

	app.whileSuspended(func() {
		app.patch("render: {valuesFrom: null, values: {value: bad}}")
		f.delete("ConfigMap", "values")
	})
	app.waitFailed("InputNotFound", "values")
	app.waitReady(f.release("2"))
}

func TestARollbackObeysAHeldPruneAndNeedsNoApproval(t *testing.T) {
	f := parallel(t)
	app := f.approvedApp(files{"version.tmpl": version("1")}, rollsBack)
	app.waitReady(f.head)

	f.commit(files{"version.tmpl": version("bad"), "data.yaml": claim("data")})
	app.annotate(approve, app.waitPlan().Token)
	s := app.waitFailed("PruneHeld", "loses data")
	f.wantValues(values{"app": "1"})
	f.mustGet("PersistentVolumeClaim", "data")

	app.annotate(confirmPrune, s.HeldPrune.Token)
	app.wait("the hold to end", func(s status) bool { return s.HeldPrune.Token == "" })
	app.waitRolledBack()
	f.wantDeleted("PersistentVolumeClaim", "data")
}
