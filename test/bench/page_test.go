package bench

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"time"

	"hawser.dev/hawser/internal/testenv/browser"
)

// page times the web page in Chromium, with n Apps of one ConfigMap and one App of n objects.
func page(r *rig, n int) {
	large := app{name: "large", repo: r.newRepo("large", plainServices(n/4)), path: "app"}
	r.firstSync(append(r.tinyApps(n), large)...)

	program, err := binary()
	r.check(err)
	cmd := exec.CommandContext(context.Background(), program, "ui", "--kubeconfig", r.cluster.Kubeconfig)
	cmd.Env = append(os.Environ(), "HOME="+r.TempDir())
	tab := browser.Open(r, *stepTimeout)
	var address string
	view := func(name string, work func()) {
		began := time.Now()
		work()
		f := figures{"s": time.Since(began).Seconds()}
		f["elements"], _ = strconv.ParseFloat(tab.Eval(`document.querySelectorAll("*").length`), 64) // It is a number.
		r.report(name, f)
	}

	view("start", func() {
		address = browser.Serve(r, cmd)
		tab.Go(address)
		tab.WaitCount("#apps tbody tr", 100)
	})
	view("reload", func() {
		tab.Reload()
		tab.WaitCount("#apps tbody tr", 100)
	})
	view("group", func() { tab.Choose("#group", "cluster") })
	view("change", func() {
		r.check(r.api.write(r.Context(), http.MethodPatch, appsPath+"/app-0", `{"spec": {"suspend": true}}`))
		tab.WaitText("#concerns", "app-0 is suspended")
	})
	tab.Press("/")
	view("key-in-overview", func() { tab.Press("p") })

	view("objects", func() {
		tab.Go(address + "#default/large/objects")
		tab.WaitCount("#list tbody tr", 100)
	})
	tab.Press("/")
	view("key-in-objects", func() { tab.Press("s") })
	view("manifest", func() {
		tab.Click("#list .object")
		tab.WaitText("#object-view", "apiVersion")
	})
	view("diff-of-object", func() {
		tab.Click("#object-diff")
		tab.WaitText("#object-view", "No difference")
	})
	view("diff-of-app", func() {
		tab.Click("#tab-diff")
		tab.WaitText("#tab", "No changes")
	})
}
