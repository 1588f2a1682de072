// Package browser drives the page of `hawser ui` in headless Chromium, as a person would: by mouse and keyboard.
// A test fails if the page throws an exception, or does what its content security policy forbids.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"k8s.io/apimachinery/pkg/util/wait"
)

// A Tab is a browser with one tab. Its methods fail the test.
type Tab struct {
	t       testing.TB
	ctx     context.Context
	timeout time.Duration
}

// Open starts a browser that lasts until the test ends. The timeout is for each wait.
// Without Chromium it skips the test, or fails it if CI=true.
func Open(t testing.TB, timeout time.Duration) Tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("the page is not tested: chromium is not on PATH")
	}
	tab := Tab{t: t, timeout: timeout}
	tab.check(err)
	options := append(
		chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(chromium),
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	tab.ctx = ctx
	tab.check(chromedp.Do(ctx)) // The browser lives as long as the context of its first use.

	var reading sync.WaitGroup
	messages := chromedp.Console(ctx)
	reading.Go(func() {
		for message, err := range messages {
			switch {
			case err != nil:
			case message.IsException() || message.Source == "security":
				t.Errorf("the browser's console: %s", message)
			default:
				t.Logf("the browser's console: %s", message)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		reading.Wait()
	})
	tab.show(wide, light)
	return tab
}

func (tab Tab) check(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

func (tab Tab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, tab.timeout)
	defer cancel()
	tab.check(chromedp.Do(ctx, steps...))
}

// Go loads an address.
func (tab Tab) Go(address string) {
	tab.t.Helper()
	tab.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address)) // Another fragment alone would load nothing.
}

// Reload loads the page again.
func (tab Tab) Reload() {
	tab.t.Helper()
	tab.do(chromedp.Reload())
}

// Eval returns the value of a JavaScript expression, or of its promise, as a string.
func (tab Tab) Eval(expression string) string {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, tab.timeout)
	defer cancel()
	script := fmt.Sprintf("Promise.resolve(%s).then(String)", expression)
	result, err := chromedp.Run(ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	tab.check(err)
	return result
}

// Text returns the text of the visible elements that a selector matches, with all white space made single spaces.
func (tab Tab) Text(selector string) string {
	tab.t.Helper()
	return tab.Eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility())
		.map((e) => e.innerText).join(" ").replace(/\s+/g, " ").trim()`, selector))
}

// WaitText waits until the elements that a selector matches show all the parts.
func (tab Tab) WaitText(selector string, parts ...string) {
	tab.t.Helper()
	tab.wait(fmt.Sprintf("%s to show %q", selector, parts), func() bool {
		text := tab.Text(selector)
		return text != "" && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

// WaitCount waits until a selector matches so many elements.
func (tab Tab) WaitCount(selector string, n int) {
	tab.t.Helper()
	tab.WaitTrue(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, n))
}

// WaitFocus waits until the element that has the focus matches a selector.
func (tab Tab) WaitFocus(selector string) {
	tab.t.Helper()
	tab.WaitTrue(fmt.Sprintf("document.activeElement.matches(%q)", selector))
}

// WaitTrue waits until a JavaScript expression is true.
func (tab Tab) WaitTrue(expression string) {
	tab.t.Helper()
	tab.wait(expression, func() bool { return tab.Eval(expression) == "true" })
}

func (tab Tab) wait(what string, holds func() bool) {
	tab.t.Helper()
	condition := func(context.Context) (bool, error) { return holds(), nil }
	if wait.PollUntilContextTimeout(tab.ctx, 50*time.Millisecond, tab.timeout, true, condition) != nil {
		tab.t.Fatalf("gave up waiting for %s. The page shows, at %s:\n%.5000s",
			what, tab.Eval("location.hash"), tab.Eval("document.body.innerText"))
	}
}
