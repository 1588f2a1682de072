package e2e

import (
	"encoding/base64"
	"fmt"
	"testing"
)

func TestAnAppThatMayNoLongerDeleteGoesAndSaysWhatItLeft(t *testing.T) {
	f := parallel(t)
	f.grantDeployer("configmaps")
	f.create(secret("remote", map[string]string{"value": f.kubectl("config", "view", "--raw", "--flatten")}))
	f.commit(files{"tenant/a.yaml": configMap("by-tenant", "1"), "remote/a.yaml": configMap("by-remote", "1")})
	apps := []*app{
		f.folderApp("tenant", "target: {serviceAccount: deployer}"),
		f.folderApp("remote", "target: {kubeconfigSecretRef: {name: remote}}"),
	}
	for _, app := range apps {
		app.waitSynced(f.head)
	}

	f.delete("RoleBinding", "deployer")
	f.delete("ServiceAccount", "deployer")
	f.delete("Secret", "remote")
	for _, app := range apps {
		app.resync()
		f.delete("HawserApp", app.name)
	}

	eventually(t, "the Apps to go", func() bool { return len(f.list("HawserApp")) == 0 })
	for _, app := range apps {
		app.waitEvent("Warning ObjectsLeft", "ConfigMap "+f.namespace+"/by-"+app.name)
		f.in(agentNamespace).wantDeleted("Secret", app.inventory())
	}
	f.wantValues(values{"by-tenant": "1", "by-remote": "1"})
}

func TestAnAppDoesNotBlockTheDeletionOfItsNamespace(t *testing.T) {
	f, target := parallel(t), newFixture(t)
	f.grantDeployer("configmaps")
	f.commit(files{"tenant/a.yaml": configMap("a", "1"), "outside/b.yaml": configMap("b", "1")})
	f.folderApp("tenant", "target: {serviceAccount: deployer}").waitSynced(f.head)
	outside := target.app("outside", fmt.Sprintf("{source: {url: %q, path: outside}, target: {namespace: %s}}", f.repo.URL, f.namespace))
	outside.waitSynced(f.head)

	f.delete("RoleBinding", "deployer")
	f.delete("Namespace", f.namespace)

	eventually(t, "the App inside to go", func() bool { return f.get("HawserApp", "tenant") == nil })
	outside.delete()
}

func TestAnAppSurvivesWhatHappensToItsInventory(t *testing.T) {
	home := serial(t)
	home.startAgent("--namespace", home.namespace)
	stored := func(a *app, key, value string) {
		home.patch("Secret", a.inventory(), fmt.Sprintf("data: {%s: %q}", key, base64.StdEncoding.EncodeToString([]byte(value))))
	}
	uninstall := func(a *app) *app {
		a.cleanUp()
		home.delete("Secret", a.inventory())
		return a
	}
	// Each returns the App that then has the objects.
	mishaps := map[string]func(*app) *app{
		"lost":        func(a *app) *app { home.delete("Secret", a.inventory()); return a },
		"garbled":     func(a *app) *app { stored(a, "inventory", "hawser-inventory 1\n\x1f\x8b"); return a },
		"lost a part": func(a *app) *app { stored(a, "chunks", a.inventory()+"-0000"); return a },
		"uninstalled": func(a *app) *app { return uninstall(a).f.app(a.name, "") },
		"and renamed": func(a *app) *app { return uninstall(a).f.app("successor", "previousNames: [app]") },
	}
	apps, uids := map[string]*app{}, map[string]string{}
	for name := range mishaps {
		apps[name] = newFixture(t).syncedApp(numbered(3), "")
		uids[name] = fmt.Sprint(apps[name].f.uidsOf("ConfigMap"))
	}
	newer := newFixture(t).syncedApp(numbered(2), "")
	home.agent.stop(t)
	for name, mishap := range mishaps {
		apps[name].f.commit(files{"cm-0.yaml": configMap("cm-0", "2"), "cm-2.yaml": removed})
		apps[name] = mishap(apps[name])
	}
	stored(newer, "format", "3")
	stored(newer, "inventory", "hawser-inventory 3\nof the future")
	version := home.mustGet("Secret", newer.inventory()).GetResourceVersion()
	newer.f.commit(files{"cm-0.yaml": configMap("cm-0", "2"), "cm-1.yaml": removed})
	home.delete("Secret", "hawser-digest-key")

	home.startAgent("--namespace", home.namespace)

	for name, app := range apps {
		app.waitSynced(app.f.head)
		equal(t, name+": UIDs", uids[name], fmt.Sprint(app.f.uidsOf("ConfigMap")))
		app.f.commit(files{"cm-1.yaml": removed})
		app.resync()
		equal(t, name+": values", values{"cm-0": "2", "cm-2": "1"}, app.f.values())
	}
	newer.waitFailed("InventoryTooNew", "upgrade")
	newer.resync()
	successor := newer.f.app("successor", "previousNames: [app]")
	successor.waitFailed("InventoryTooNew")
	newer.f.wantValues(values{"cm-0": "1", "cm-1": "1"})
	equal(t, "resourceVersion of the newer inventory", version, home.mustGet("Secret", newer.inventory()).GetResourceVersion())
}
