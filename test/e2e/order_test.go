package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// step is a ConfigMap with annotations.
func step(name, value string, annotations ...string) string {
	return withAnnotation(configMapOf(name, fmt.Sprintf("value: %q", value)), strings.Join(annotations, ", "))
}

// gate is a step that is ready only once openGate has been called for its value.
func gate(name, value string, annotations ...string) string {
	return step(name, value, append(annotations, `hawser.dev/wait-for: "has(data.open) && data.open == data.value"`)...)
}

func (f *fixture) openGate(name, value string) {
	f.t.Helper()
	f.waitValue(name, value)
	f.patch("ConfigMap", name, fmt.Sprintf("data: {open: %q}", value))
}

func inPhase(n int) string { return fmt.Sprintf(`hawser.dev/phase: "%d"`, n) }

func (f *fixture) after(configMap string) string {
	return fmt.Sprintf("config.kubernetes.io/depends-on: /namespaces/%s/ConfigMap/%s", f.namespace, configMap)
}

// waitStopped waits until the head commit goes no further, for that reason and with the parts in the message.
func (a *app) waitStopped(reason string, parts ...string) status {
	a.f.t.Helper()
	return a.wait(fmt.Sprintf("%s %q at %s", reason, parts, a.f.head), func(s status) bool {
		c := s.synced()
		return s.AttemptedCommit == a.f.head && c.Status == "False" && c.Reason == reason && containsAll(c.Message, parts...)
	})
}

// sequence names, in order, the objects in the fixture's namespace that matching writes were for.
func (tr traffic) sequence(match func(request) bool) (names []string) {
	for _, r := range tr.all() {
		if isWrite(r) && r.Namespace == tr.f.namespace && r.Resource != "hawserapps" && r.Resource != "events" && match(r) {
			names = append(names, r.Name)
		}
	}
	return names
}

func (tr traffic) created() []string {
	return tr.sequence(func(r request) bool { return r.Code == http.StatusCreated })
}

func (tr traffic) deleted() []string {
	return tr.sequence(func(r request) bool { return r.Verb == "delete" && r.Code < http.StatusMultipleChoices })
}

// runs counts the creations of objects whose names start so.
func (tr traffic) runs(prefix string) int {
	return len(slices.DeleteFunc(tr.created(), func(name string) bool { return !strings.HasPrefix(name, prefix) }))
}

// applies counts the runs of a hook that is updated in place, as a ConfigMap is.
func (tr traffic) applies(name string) int {
	return len(tr.sequence(func(r request) bool {
		return r.Name == name && r.Verb != "delete" && r.Code < http.StatusMultipleChoices
	}))
}

func TestEachPhaseIsReadyBeforeTheNextAndGoesAfterIt(t *testing.T) {
	t.Parallel()
	numberedBy := func(key string) func(*fixture) files {
		return func(*fixture) files {
			return files{
				"z.yaml": gate("z", "1", key+`: "-1"`),
				"m.yaml": gate("m", "1", key+`: "2"`),
				"a.yaml": step("a", "1", key+`: "10"`),
			}
		}
	}
	for name, c := range map[string]struct {
		content func(*fixture) files
		spec    string
	}{
		"hawser":  {content: numberedBy("hawser.dev/phase")},
		"Argo CD": {content: numberedBy("argocd.argoproj.io/sync-wave")},
		"depends-on": {content: func(f *fixture) files {
			return files{"z.yaml": gate("z", "1"), "m.yaml": gate("m", "1", f.after("z")), "a.yaml": step("a", "1", f.after("m"))}
		}},
		"file names": {spec: "render: {phasesFromNames: true}", content: func(*fixture) files {
			return files{"2-z.yaml": gate("z", "1"), "10-m.yaml": gate("m", "1"), "1-a.yaml": step("a", "1", inPhase(30))}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t)
			traffic := f.record()
			f.commit(c.content(f))
			app := f.app("app", c.spec+"\nschedule: 1h")
			equal(t, "commit while waiting", "", app.waitStopped("Waiting", "ConfigMap", "/z").Commit)
			f.wantValues(values{"z": "1"})

			f.openGate("z", "1")
			app.waitStopped("Waiting", "ConfigMap", "/m")
			f.wantValues(values{"z": "1", "m": "1"})

			f.openGate("m", "1")
			app.waitSynced(f.head)
			app.wantNoFailure()
			app.delete()
			equal(t, "created", []string{"z", "m", "a"}, traffic.created())
			equal(t, "deleted", []string{"a", "m", "z"}, traffic.deleted())
		})
	}
}

func TestAPruneWaitsForThePhasesAndRunsBackwards(t *testing.T) {
	f := parallel(t)
	old := files{"b.yaml": step("b", "1", inPhase(1)), "c.yaml": step("c", "1", inPhase(3)), "a.yaml": step("a", "1", inPhase(2))}
	app := f.syncedApp(old, "")
	traffic := f.record()

	f.commit(old.removal().with(files{"db.yaml": gate("db", "1", inPhase(1)), "web.yaml": step("web", "1", inPhase(2))}))
	app.waitStopped("Waiting", "db")
	f.waitPolls(1)
	equal(t, "deleted while waiting", nil, traffic.deleted())

	f.openGate("db", "1")
	app.waitSynced(f.head)
	equal(t, "deleted", []string{"c", "a", "b"}, traffic.deleted())
}

func TestKotsAnnotationsSetOrderAndReadiness(t *testing.T) {
	f := parallel(t)
	traffic := f.record()
	phases := func(creation, deletion int) string {
		return fmt.Sprintf(`kots.io/creation-phase: "%d", kots.io/deletion-phase: "%d"`, creation, deletion)
	}
	f.commit(files{
		"z.yaml": step("z", "1", phases(-1, 2), `kots.io/wait-for-properties: ".data.open=1,.data.value=1"`),
		"m.yaml": step("m", "1", phases(1, 1)), "a.yaml": step("a", "1", phases(2, 3)),
	})
	app := f.app("app", "")
	app.waitStopped("Waiting", "/z")
	f.wantValues(values{"z": "1"})

	f.openGate("z", "1")
	app.waitSynced(f.head)
	app.delete()
	equal(t, "created", []string{"z", "m", "a"}, traffic.created())
	equal(t, "deleted", []string{"m", "z", "a"}, traffic.deleted())
}

func TestALatePhaseFailsTheSyncUntilItRecovers(t *testing.T) {
	f := parallel(t)
	f.commit(files{"db.yaml": gate("db", "1", inPhase(1)), "web.yaml": step("web", "1", inPhase(2))})
	app := f.app("app", "health: {timeout: 1s}\nschedule: 1h")
	app.waitStopped("PhaseNotReady", "db")
	app.waitSteps("Phase 1 Failed", "Phase 2 Pending")
	f.wantValues(values{"db": "1"})

	f.openGate("db", "1")
	app.waitSynced(f.head)
	app.waitSteps("Phase 1 Succeeded", "Phase 2 Succeeded")
	f.wantValues(values{"db": "1", "web": "1"})
}

func TestANewCommitReplacesOneWhosePhaseWaitsOrFailed(t *testing.T) {
	f := parallel(t)
	f.commit(files{"db.yaml": gate("db", "typo", inPhase(1)), "web.yaml": step("web", "1", inPhase(2))})
	app := f.app("app", "health: {timeout: 1h}\ntimeout: 1h")
	app.waitStopped("Waiting", "db")

	f.commit(files{"db.yaml": withAnnotation(job("seed", "backoffLimit: 0"), inPhase(1))})
	f.endPod("seed", failed)
	app.waitStopped("PhaseNotReady", "seed")
	f.wantValues(values{"db": "typo"})

	app.waitSynced(f.commit(files{"db.yaml": step("db", "1", inPhase(1))}))
	f.wantValues(values{"db": "1", "web": "1"})
	f.wantDeleted("Job", "seed")
}

func TestAClaimThatWaitsForItsConsumerBlocksNoPhase(t *testing.T) {
	f := parallel(t)
	class := func(name, mode string) string {
		f.create(fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s-%s}, "+
			"provisioner: example.com/disk, volumeBindingMode: %s}", f.namespace, name, mode))
		return withAnnotation(withSpec(claim(name), "storageClassName: "+f.namespace+"-"+name), inPhase(1))
	}
	app := f.syncedApp(files{"lazy.yaml": class("lazy", "WaitForFirstConsumer"), "web.yaml": step("web", "1", inPhase(2))}, "")

	f.commit(files{"eager.yaml": class("eager", "Immediate"), "web.yaml": step("web", "2", inPhase(2))})
	app.waitStopped("Waiting", "eager")
	f.wantValues(values{"web": "1"})
}

func TestAnImpossibleOrderIsRefused(t *testing.T) {
	f := parallel(t)
	f.commit(files{
		"hen.yaml":   step("hen", "1", f.after("egg")),
		"egg.yaml":   step("egg", "1", f.after("hen")),
		"other.yaml": configMap("other", "1"),
	})
	app := f.app("app", "")
	app.waitStopped("InvalidOrder", "hen", "egg")

	f.commit(files{"egg.yaml": step("egg", "1", f.after("dinosaur"))})
	app.waitStopped("InvalidOrder", "egg", "dinosaur")

	f.commit(files{"egg.yaml": step("egg", "1", "hawser.dev/phase: first")})
	app.waitStopped("InvalidObject", "egg", "first")
	f.wantValues(nil)

	app.waitSynced(f.commit(files{"egg.yaml": configMap("egg", "1")}))
}

func TestAnAnnotationThatIsNotHonouredGivesAWarning(t *testing.T) {
	f := parallel(t)
	foreign := files{
		"a.yaml": step("argo-hook", "1", "argocd.argoproj.io/hook: OnFullMoon"),
		"b.yaml": step("argo-option", "1", "argocd.argoproj.io/sync-options: Validate=false"),
		"c.yaml": step("helm-hook", "1", "helm.sh/hook: post-rollback"),
		"d.yaml": step("kapp-rule", "1", "kapp.k14s.io/change-rule: upsert after upserting db"),
	}
	app := f.syncedApp(foreign.with(files{"e.yaml": step("honoured", "1", "argocd.argoproj.io/sync-options: Prune=false")}), "")
	warnings := f.field("HawserApp", "app", "status.warnings")
	contains(t, "warnings", strings.ToLower(warnings),
		"argo-hook", "onfullmoon", "argo-option", "validate=false", "helm-hook", "post-rollback", "kapp-rule", "change-rule")
	lacks(t, "warnings", warnings, "/honoured")
	f.wantValues(values{"argo-option": "1", "kapp-rule": "1", "honoured": "1"})

	app.waitSynced(f.commit(files{"README.md": "Nothing to render."}))
	equal(t, "warnings after a commit that changes nothing", warnings, f.field("HawserApp", "app", "status.warnings"))

	app.waitSynced(f.commit(foreign.removal()))
	equal(t, "warnings", "", f.field("HawserApp", "app", "status.warnings"))
}
