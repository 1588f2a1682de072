package browser

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "`FOLDER` for pictures of the page's views")

type window struct {
	name          string
	width, height int64
}

var (
	wide   = window{"wide", 1400, 900}
	narrow = window{"narrow", 390, 1400}
)

const (
	light = "light"
	dark  = "dark"
)

// Look waits until a view has loaded, and checks that it fits a wide window and a phone's. With -screenshots it saves pictures of it.
func (tab Tab) Look(view string) {
	tab.t.Helper()
	tab.WaitCount(".loading", 0)
	for _, w := range []window{narrow, wide} {
		tab.show(w, light)
		if excess := tab.Eval("document.documentElement.scrollWidth - document.documentElement.clientWidth"); excess != "0" {
			tab.t.Errorf("the view %s is %s pixels too wide for a %s window", view, excess, w.name)
		}
		if cell := tab.Eval(spillingCell); cell != "" {
			tab.t.Errorf("in the view %s, %q does not fit its cell in a %s window", view, cell, w.name)
		}
		tab.saveScreenshots(view, w)
	}
}

const spillingCell = `[...document.querySelectorAll("td")].find((cell) => cell.scrollWidth > cell.clientWidth + 1)?.innerText ?? ""`

func (tab Tab) saveScreenshots(view string, w window) {
	tab.t.Helper()
	if *screenshots == "" {
		return
	}
	tab.check(os.MkdirAll(*screenshots, 0o750))
	for _, scheme := range []string{dark, light} {
		tab.show(w, scheme)
		tab.Eval("scrollTo(0, 0)")
		picture, err := chromedp.Run(tab.ctx, chromedp.CaptureScreenshot())
		tab.check(err)
		tab.check(os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%s.png", view, w.name, scheme)), picture, 0o600))
	}
}

func (tab Tab) show(w window, scheme string) {
	tab.t.Helper()
	tab.do(chromedp.EmulateViewport(w.width, w.height))
	media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
	_, err := chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, media)
	tab.check(err)
	tab.Settle()
}
