// An App's summary: first what is wrong or waits, and then what it is.
import { href } from "../core/address.js";
import { el } from "../core/dom.js";
import { fleet } from "../core/stream.js";
import { pipeline } from "../fleet/pipelines.js";
import { section } from "../parts/layout.js";
import { count, number, prose, time } from "../parts/words.js";
import { drift } from "./drift.js";
import { failingLog, unhealthyObjects, why } from "./failure.js";
import { progress } from "./progress.js";
import { heldSection, pendingSection, planSection } from "./waiting.js";

/** @type {(app: Detail) => Child} */
export function summary(app) {
  const inPipeline = fleet.overview.pipelines.find(({ stages }) => stages.some((stage) => stage.includes(app.key)));
  return el(
    "div",
    "summary",
    el(
      "div",
      "stack spaced",
      why(app),
      failingLog(app),
      heldSection(app),
      planSection(app),
      unhealthyObjects(app),
      pendingSection(app),
      progress(app),
      inPipeline && section("pipeline", "Pipeline", pipeline(inPipeline)),
      drift(app),
    ),
    el(
      "aside",
      "stack",
      facts(app),
      (app.status.warnings ?? []).map((warning) => el("p", "banner warn", prose(warning))),
    ),
  );
}

/** @param {Detail} app */
function facts(app) {
  const { status } = app;
  const labels = Object.entries(app.labels ?? {}).map(([key, value]) => `${key}=${value}`);
  const children = [...fleet.apps.values()].filter((other) => other.parent === app.key).length;
  /** @type {[string, Child][]} */
  const all = [
    ["Repository", app.repository],
    ["Follows", app.ref || "the default branch"],
    ["Path", app.path],
    ["Commit", app.commit ? el("code", "", app.commit) : "none yet"],
    ["Revision", app.revision && el("code", "", app.revision)],
    ["Chart", app.chart],
    ["Pinned", app.pin && [el("code", "", app.pin), status.pinnedSince && [" since ", time(status.pinnedSince)]]],
    ["Waits until", !app.suspended && time(app.until)],
    ["Rolled back", status.rolledBack && [`from ${status.rolledBack.revision} on `, time(status.rolledBack.time)]],
    ["Objects", el("a", { href: href(`${app.key}/objects`) }, number(status.objects))],
    ["Children", children > 0 && el("a", { href: href("", { parent: app.key }) }, count(children, "App"))],
    ["Drift mode", app.driftMode],
    ["Labels", labels.length > 0 && labels.map((label) => el("a", { class: "label", href: href("", { label }) }, label))],
  ];
  return el(
    "dl",
    { id: "facts", class: "card" },
    all.map(([name, value]) => value && el("div", { "data-key": name }, el("dt", "", name), el("dd", "", value))),
  );
}
