package browser

import (
	"encoding/json"
	"fmt"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

// aimScript scrolls to an element and returns its middle, or null if there is none. From then on it swallows a click that hits
// anything else, as one does if a live update moves the element from under the mouse.
const aimScript = `((selector) => {
	window.aim ??= addEventListener("click", (event) => {
		if (!window.wanted) return;
		if (event.target.closest(window.wanted)) return (window.wanted = "");
		event.stopPropagation();
		event.preventDefault();
	}, true) ?? true;
	window.wanted = selector;
	const element = document.querySelector(selector);
	element?.scrollIntoView({block: "center", inline: "nearest"});
	const box = element?.getClientRects()[0];
	return JSON.stringify(box ? {x: box.x + box.width / 2, y: box.y + box.height / 2} : null);
})(%q)`

// Click waits for an element, and clicks it with the mouse.
func (tab Tab) Click(selector string) {
	tab.t.Helper()
	tab.wait("a click on "+selector, func() bool {
		var middle *struct{ X, Y float64 }
		tab.check(json.Unmarshal([]byte(tab.Eval(fmt.Sprintf(aimScript, selector))), &middle))
		if middle != nil {
			tab.do(chromedp.MouseClickXY(middle.X, middle.Y))
		}
		return tab.Eval("window.wanted") == ""
	})
	tab.Settle()
}

// Press presses keys, such as letters or kb.Enter.
func (tab Tab) Press(keys string) {
	tab.t.Helper()
	for _, key := range keys {
		if key == '/' { // chromedp would type the slash even if the page prevents that.
			_, err := chromedp.Call(tab.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
			tab.check(err)
		} else {
			tab.do(chromedp.KeyEvent(string(key)))
		}
	}
	tab.Settle()
}

// Choose waits until a menu has an option, and picks it. A headless browser cannot open the menu itself.
func (tab Tab) Choose(selector, value string) {
	tab.t.Helper()
	tab.WaitCount(fmt.Sprintf("%s option[value=%q]", selector, value), 1)
	tab.Eval(fmt.Sprintf(`Object.assign(document.querySelector(%q), {value: %q}).dispatchEvent(new Event("input", {bubbles: true}))`,
		selector, value))
	tab.Settle()
}

// Back goes back one entry in the history.
func (tab Tab) Back() {
	tab.t.Helper()
	tab.Eval(`new Promise((done) => { addEventListener("popstate", () => done(""), {once: true}); history.back(); })`)
	tab.Settle() // Until the next frame, the page still has the links of the view that it has left.
}

// Settle waits until the page has drawn what it knows.
func (tab Tab) Settle() {
	tab.t.Helper()
	tab.Eval("new Promise((done) => setTimeout(() => requestAnimationFrame(() => requestAnimationFrame(done))))")
}
