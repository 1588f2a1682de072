//go:build pods && linux

package pods

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

const (
	markup    = `<img src=x onerror=alert(1)> & <b>bold</b>`
	crashLine = "FATAL: database carts does not exist"
)

// An incident is a shop below a parent, and the page of the person on call.
type incident struct {
	page
	platform, shop *app
	// good and bad are the shop's revisions.
	good, bad string
}

func TestThePageFollowsAnIncidentToItsLogLineAndItsRecovery(t *testing.T) {
	parallel(t)
	i := startIncident(t)
	i.breakTheShop()
	i.findTheLogLine()
	i.lookAtTheObjects()
	i.lookFromTheParent()
	i.suspend()
	i.rollBack()
	i.fixAndResume()
}

func startIncident(t *testing.T) *incident {
	platform := prepareApp(t, newName("platform"), files{"README.md": "The shop.\n"})
	shop := platform.sibling("shop")
	labels := "team: " + platform.name
	shop.say("Open the shop", files{
		"apps/shop.yaml":     member{app: shop, labels: labels, folder: "shop"}.manifest(),
		"shop/web.yaml":      servingDeployment("1.4"),
		"shop/settings.yaml": configMap("settings", "carts_v1", ""),
		"shop/service.yaml":  "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 8080}]}}",
		"shop/key.yaml":      "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: correct-horse}}",
	})
	createParent(member{app: platform, labels: labels, folder: "apps"})
	platform.head = shop.head
	platform.waitReady()

	i := &incident{page: openPage(t, cluster.Kubeconfig, "?label=team%3D"+platform.name), platform: platform, shop: shop}
	i.good = shop.status().Revision
	i.WaitText("#concerns", "Nothing needs a person")
	i.WaitText("#connection", "Live")
	i.Look("overview-calm")
	return i
}

func (i *incident) breakTheShop() {
	script := fmt.Sprintf(`echo "web 1.5 is starting"; printf '\033[31m%%s\033[0m\n' '%s' '%s'; exit 3`, markup, crashLine)
	i.shop.say("Move the carts "+markup, files{
		"shop/web.yaml":      webDeployment(shell(script) + readyFile),
		"shop/settings.yaml": configMap("settings", "carts", ""),
	})
	i.bad = i.shop.waitUnhealthy("Deployment", "web", "exit code 3").Revision

	// The parent fails too, but only for the same cause.
	i.WaitText("#concerns", i.shop.name+" is unhealthy", "exit code 3", "Holds up "+i.platform.name)
	i.WaitCount(".concern", 1)
	i.WaitText("#tile-sync", "2 Synced")
	i.WaitText("#tile-health", "0 Ready")
}

// findTheLogLine takes the keyboard alone.
func (i *incident) findTheLogLine() {
	i.Press("/" + i.shop.name)
	i.Press(kb.ArrowDown + kb.Enter)
	i.WaitFocus("h1")
	i.WaitText("#why", "exit code 3")
	i.WaitText("#excerpt", markup+" "+crashLine)
	i.WaitText("#heading", "Synced", "Health: Degraded", "child of "+i.platform.name)
	i.Look("summary-failing")
	eventually(i.t, "Tab to reach the link to the log", func() bool {
		i.Press(kb.Tab)
		return i.Eval("document.activeElement.id") == "whole-log"
	})
	i.Press(kb.Enter)
	i.WaitFocus("#object-title")
	i.WaitText("#log", "web 1.5 is starting "+markup+" "+crashLine)
	i.WaitCount("main img, main b", 0)
	i.WaitText("#graph", "Deployment", "ReplicaSet", "Pod")
	i.Look("log")

	i.Click("#run-previous")
	i.waitPreviousLog()
	i.Reload()
	i.waitPreviousLog()
	i.Click("#lines")
	i.Press("fatal")
	i.WaitCount("#log [data-key]", 1)
}

// waitPreviousLog reads again if the container has just restarted. For a moment the kubelet then names a run that it has removed.
func (i *incident) waitPreviousLog() {
	i.WaitText("#run-previous[aria-current]", "Previous")
	eventually(i.t, "the log of the previous run", func() bool {
		if strings.Contains(i.Text("#panel"), "unable to retrieve container logs") {
			i.Click("#read-again")
		}
		return strings.Contains(i.Text("#log"), crashLine)
	})
}

func (i *incident) lookAtTheObjects() {
	i.Click("#object-events")
	i.survivesReload("#object-view", "BackOff", "Started")
	i.Look("object-events")
	i.Back()
	i.WaitText("#log", crashLine)
	i.Press(kb.Tab + kb.Escape)
	i.WaitCount("#panel", 0)
	i.WaitFocus(`[data-object^="/Pod/"]`)
	i.Look("graph")

	i.Click(`[data-object^="apps/Deployment/"]`)
	i.survivesReload("#object-view", "kind: Deployment", "readyReplicas: 1")
	i.Look("object-manifest")
	i.Click("#object-diff")
	i.WaitText("#object-view", "No difference from Git")

	// The Pod of the good revision still serves, and its log grows.
	i.Click("#pods a:last-child")
	i.WaitText("#log", "web 1.4 is listening")
	i.WaitText("#log-state", "Following")
	lines := strings.Count(i.Text("#log"), "GET")
	i.WaitText("#log", fmt.Sprintf("GET /cart/%d 200", lines+2))
	i.Click("#follow")
	i.WaitCount("#follow[aria-current]", 0)
	i.WaitText("#log", "GET")
	lines = strings.Count(i.Text("#log"), "GET")
	eventually(i.t, "a new line in the log that is read again", func() bool {
		i.Click("#read-again")
		i.WaitText("#log", "GET")
		return strings.Count(i.Text("#log"), "GET") > lines
	})

	i.Click(`[data-object^="/Secret/"]`)
	i.WaitText("#object-view", "kind: Secret", "password:", "***")
	i.wantNoText("main", "correct-horse", "Y29ycmVjdC1ob3JzZQ")

	i.Click("#tab-events")
	i.survivesReload("#tab", "BackOff", "HawserApp")
	i.Look("events")
}

func (i *incident) lookFromTheParent() {
	i.Click("#heading .place a")
	i.WaitText("#why", i.shop.name, "exit code 3")
	i.wantNoText("#why", "rollback "+i.platform.name)
	i.WaitText("#excerpt", crashLine)

	// The graph opens the child that fails, down to the log of its Pod.
	i.Click("#tab-objects")
	i.WaitText("#graph", "HawserApp", "Deployment", "Pod")
	i.Look("graph-of-parent")
	i.Click(`.node.bad [data-object^="/Pod/"]`)
	i.survivesReload("#log", crashLine)
	i.Click("#close")
	i.Click("[data-child]")
	i.WaitCount(`[data-object^="/Pod/"]`, 0)

	i.Click(`[data-object^="hawser.dev/HawserApp/"]`)
	i.Click("#open-app")
	i.WaitText("h1", i.shop.name)
	i.Back()

	i.Click("#tab-summary")
	i.Click("#culprit")
	i.WaitText("h1", i.shop.name)
}

func (i *incident) suspend() {
	i.Click("#suspend")
	i.waitNotice("Suspend "+i.shop.name+": done", "is suspended")
	i.WaitText("#why", "suspended", "exit code 3")
	i.WaitText("#excerpt", crashLine)
	i.WaitText("#heading .off", "Resync is off: the App is suspended")
	i.Click("#resync[aria-disabled]")
	i.waitNotice("not possible", "suspended")
}

func (i *incident) rollBack() {
	i.Click("#tab-history")
	i.WaitText("#history tbody tr:first-child", "Move the carts "+markup, i.bad, "Unhealthy")
	i.wantNoText("#history tbody tr:first-child", "Succeeded")
	i.WaitCount("main img, main b", 0)
	i.Click("#history .compare")
	i.survivesReload("#comparison", "2 to change", "- carts_v1 + carts")
	i.Look("history")
	i.Choose("#from", i.bad)
	i.Choose("#to", i.good)
	i.WaitText("#comparison", "- carts + carts_v1")

	// The bad revision can be chosen, with a warning, but it is not what the App's own button offers.
	i.Click(fmt.Sprintf("[data-pin=%q]", i.bad))
	i.WaitText("dialog[open]", i.bad, "not seen to be healthy")
	i.Click("#no")
	i.Click("#rollback")
	i.WaitText("dialog[open]", i.good, "Open the shop", "ends the suspension")
	i.Look("dialog")
	i.Press(kb.Escape)
	i.WaitCount("dialog[open]", 0)
	equal(i.t, "the notices after two refusals", "", i.Text("#notices")) // One appears before a request is sent.

	i.agree(fmt.Sprintf("[data-pin=%q]", i.good), i.good)
	i.WaitText("#notices", "done")
	i.Look("notice")
	i.WaitText("#heading", "Health: Ready", "Pinned")
	equal(i.t, "the ConfigMaps", map[string]string{"settings": "carts_v1"}, i.shop.values())
}

func (i *incident) fixAndResume() {
	i.visit("?flag=Pinned&label=team%3D" + i.platform.name)
	i.WaitText("#concerns", i.shop.name+" is pinned")
	i.WaitCount("#apps tbody tr", 1)
	i.Click("#apps tbody a")
	i.WaitText("#pending", "2 to change", "web 1.5 is starting")
	i.Look("summary-pinned")

	i.shop.say("Create the carts first", files{"shop/web.yaml": servingDeployment("1.6")})
	i.Click("#pending [data-reload]")
	i.WaitText("#pending", "web 1.6 is listening")
	i.agree("#resume", "end its pin", i.good)
	i.waitNotice("done", "no longer pinned")
	i.shop.waitReady()

	i.visit("?label=team%3D" + i.platform.name)
	i.WaitText("#concerns", "Nothing needs a person")
	i.WaitText("#tile-health", "2 Ready")
}
