package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// withBase returns a copy of the fixture with a second repository, which has a base.
func (f *fixture) withBase(content files) *fixture {
	f.t.Helper()
	base := *f
	repo, err := git.NewRepo(f.namespace + "-base")
	check(f.t, err)
	base.repo = repo
	base.commit(content)
	return &base
}

func resources(names ...string) string { return "resources: ['" + strings.Join(names, "', '") + "']" }

func TestARemoteBaseOnABranchIsFollowed(t *testing.T) {
	f := serial(t)
	f.startAgent()
	base := f.withBase(files{
		"web/kustomization.yaml": resources("a.yaml", "b.yaml"), "web/a.yaml": configMap("a", "1"), "web/b.yaml": configMap("b", "1"),
	})
	first := base.head
	app := f.syncedApp(files{"kustomization.yaml": resources(base.repo.URL + "//web?ref=main")}, "")
	earlier := app.waitReady(f.head).Revision
	contains(t, "status.remotes", f.field("HawserApp", "app", "status.remotes"), base.repo.URL+"@main", first)

	renders := f.total("hawser_renders_total")
	app.waitSynced(f.commit(files{"README.md": "unrelated"}))
	f.agent.stop(t)
	equal(t, "renders", 1, renders)
	f.startAgent()
	base.waitPolls(2)
	app.waitSynced(f.commit(files{"README.md": "still unrelated"}))
	equal(t, "renders after a restart and a commit", 0, f.total("hawser_renders_total"))

	// A fault in the base ends with a commit to the base.
	base.commit(files{"web/a.yaml": brokenYAML})
	app.wait("a failure", func(s status) bool { return containsAll(s.synced().Message, base.repo.URL, "a.yaml") })
	base.commit(files{"web/kustomization.yaml": resources("a.yaml"), "web/a.yaml": configMap("a", "2")})
	app.wait("a new revision", func(s status) bool { return s.syncedAt(f.head) && s.Revision != earlier })
	f.wantValues(values{"a": "2"})

	restore := base.breakGit()
	app.waitFailed("GitUnreachable", base.repo.URL)
	f.wantValues(values{"a": "2"})
	restore()
	app.waitSynced(f.head)

	app.annotate(pin, earlier)
	f.waitValue("b", "1")
	app.wait("the pin", func(s status) bool { return s.Revision == earlier })
	f.hawser(0, "diff", "app", "--to", earlier)
	contains(t, "the base that waits", f.hawser(1, "diff", "app"), "prune ConfigMap", "pinned")
	base.commit(files{"web/a.yaml": configMap("a", "3")})
	app.resync()
	f.wantValues(values{"a": "1", "b": "1"})
	app.unannotate(pin)
	f.waitValue("a", "3")

	// An App can get away from a base that is gone.
	base.breakGit()
	app.waitFailed("GitUnreachable")
	app.waitSynced(f.commit(files{"kustomization.yaml": resources("a.yaml"), "a.yaml": configMap("a", "own")}))
}

func TestAnObjectMovesBetweenAppsWithinABase(t *testing.T) {
	f := parallel(t)
	base := f.withBase(files{
		"from/kustomization.yaml": resources("a.yaml", "moved.yaml"), "from/a.yaml": configMap("a", "1"),
		"from/moved.yaml": configMap("moved", "1"), "to/kustomization.yaml": resources("b.yaml"), "to/b.yaml": configMap("b", "1"),
	})
	f.commit(files{
		"from/kustomization.yaml": resources(base.repo.URL + "//from"), "to/kustomization.yaml": resources(base.repo.URL + "//to"),
	})
	from, to := f.app("from", "source: {path: from}"), f.app("to", "source: {path: to}\nschedule: '0 0 1 1 *'")
	from.waitSynced(f.head)
	to.waitSynced(f.head)
	uid := f.mustGet("ConfigMap", "moved").GetUID()

	base.commit(files{
		"from/kustomization.yaml": resources("a.yaml"), "from/moved.yaml": removed,
		"to/kustomization.yaml": resources("b.yaml", "moved.yaml"), "to/moved.yaml": configMap("moved", "2"),
	})
	from.wait("the base's commit", func(status) bool { return strings.Contains(f.field("HawserApp", "from", "status.remotes"), base.head) })
	to.resync()
	f.waitValue("moved", "2")
	equal(t, "the UID", uid, f.mustGet("ConfigMap", "moved").GetUID())
}

func TestABaseIsFollowedFromItsFirstFaultAndMayLag(t *testing.T) {
	f := parallel(t)
	base := f.withBase(files{"kustomization.yaml": resources("a.yaml"), "a.yaml": configMap("a", "1")})
	earlier := base.head
	base.git("update-index", "--add", "--cacheinfo", "160000,"+earlier+",module")
	base.git("commit", "-m", "Add a submodule")
	base.commit(files{".gitmodules": "[submodule", "module/.keep": ""})
	f.commit(files{"kustomization.yaml": resources(base.repo.URL)})
	app := f.app("app", "")
	app.waitFailed("SubmoduleNotFetched")
	base.git("reset", "--hard", earlier)
	f.waitValue("a", "1")

	base.commit(files{"kustomization.yaml": resources("a.yaml", "b.yaml"), "b.yaml": configMap("b", "1")})
	f.waitValue("b", "1")
	base.git("update-ref", "HEAD", earlier)
	app.waitWarning("went back")
	f.wantValues(values{"a": "1", "b": "1"})
}

func TestARemoteFileIsFollowedAndABlankOnePrunesNothing(t *testing.T) {
	f := parallel(t)
	var content atomic.Pointer[string]
	content.Store(new(configMap("remote", "1")))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, *content.Load()) }))
	t.Cleanup(server.Close)
	own := files{"kustomization.yaml": resources("own.yaml", server.URL+"/install.yaml"), "own.yaml": configMap("own", "1")}
	app := f.syncedApp(own, "")
	content.Store(new(configMap("remote", "2")))
	f.waitValue("remote", "2")

	content.Store(new("<!DOCTYPE html><html><body>Please sign in</body></html>"))
	app.waitFailed("SourceUnreachable", "web page")
	content.Store(new(""))
	contains(t, "the hold", app.waitHeld(f.head).synced().Message, server.URL+"/install.yaml", "blank")
	f.wantValues(values{"own": "1", "remote": "2"})
}

func TestAChangeInABaseIsPromotedAndRolledBack(t *testing.T) {
	f := parallel(t)
	value := func(value string) files {
		manifest := withAnnotation(configMapOf("web", "value: '"+value+"'"), `hawser.dev/wait-for: "data.value != 'bad'"`)
		return files{"kustomization.yaml": resources("a.yaml"), "a.yaml": manifest}
	}
	base := f.withBase(value("1"))
	f.commit(files{"kustomization.yaml": resources(base.repo.URL + "?ref=main")})
	staging := f.app("staging", rollsBack+"\nrender: {kustomize: {namePrefix: staging-, labels: {stage: staging}}}")
	production := f.app("production", "promotion: {after: [{name: staging}]}")
	production.waitReady(f.head)
	equal(t, "the label", "staging", f.mustGet("ConfigMap", "staging-web").GetLabels()["stage"])

	traffic := f.record()
	base.commit(value("bad"))
	staging.waitRolledBack()
	f.wantValues(values{"staging-web": "1", "web": "1"})
	equal(t, "writes to production", nil, grep(strings.Join(traffic.objectWrites(), "\n"), "/web"))

	base.commit(value("2"))
	f.waitValue("web", "2")
	f.wantValues(values{"staging-web": "2", "web": "2"})
}
