// Wires the page together. Its state is the address, the fleet, the loaded resources and the notices.
// A view is a function from those to elements, and any change to them draws the page again.
import { press } from "./actions/actions.js";
import { dismiss, noticeList } from "./actions/notices.js";
import { appView, detailOf } from "./app/app.js";
import { followAddress, route } from "./core/address.js";
import { byId, el, update } from "./core/dom.js";
import { drawWith, redraw } from "./core/redraw.js";
import { dropUnused, forget } from "./core/resources.js";
import { fleet, followFleet } from "./core/stream.js";
import { overview } from "./fleet/overview.js";
import { pipelines } from "./fleet/pipelines.js";
import { followWithFocus, noteRow } from "./focus.js";
import { header } from "./header.js";
import { keyPressed } from "./keyboard.js";
import { note } from "./parts/layout.js";

/**
 * The App as it was last drawn, which is what its buttons act on.
 * @type {Detail | undefined}
 */
let shown;

function draw() {
  const { app, view } = route();
  document.title = [app || view, fleet.context, "Hawser"].filter(Boolean).join(" · ");
  update(byId("top"), header());
  update(byId("view"), el("div", { class: "stack", "data-key": app || view }, app ? appView(app, view) : fleetView(view)));
  update(byId("notices"), noticeList());
  shown = app ? detailOf(app).data : undefined;
  dropUnused();
  followWithFocus();
}

/** @param {string} view */
function fleetView(view) {
  if (!fleet.loaded) return el("p", "quiet loading", "Loading…");
  if (view === "") return overview();
  return view === "pipelines" ? pipelines() : note("There is no such view.");
}

/** @param {MouseEvent} event */
function clicked({ target }) {
  if (!(target instanceof Element)) return;
  const row = target.closest("[data-stop]");
  if (row) noteRow(row);
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.action && shown) press(shown, button);
  if (button.dataset.dismiss) dismiss(button.dataset.dismiss);
  if (button.dataset.reload) forget(button.dataset.reload);
}

drawWith(draw);
followAddress();
followFleet();
addEventListener("click", clicked);
addEventListener("keydown", keyPressed);
redraw();
