// Why an App is not Ready, what to do about it, and the log that explains it.
import { href } from "../core/address.js";
import { appURL } from "../core/api.js";
import { el } from "../core/dom.js";
import { live } from "../core/resources.js";
import { note, section } from "../parts/layout.js";
import { objectHref, objectLink } from "../parts/objectlink.js";
import { badge, rankOfApp, toneOf, toneOfRank } from "../parts/states.js";
import { count, nameOf, prose, qualifiedName } from "../parts/words.js";

/** @param {Detail} app */
export function why(app) {
  // A plan and a confirmation have sections of their own, which say more.
  const hasSection = toneOf(app.state) === "warn" && (app.status.plan || app.confirmation);
  if (!app.why || (hasSection && !app.why.includes("\n"))) return undefined;
  return el(
    "div",
    { id: "why", class: `banner stack ${toneOfRank(rankOfApp(app))}` },
    app.why.split("\n").map((line) => el("p", "message", prose(line))),
    app.next && el("p", "message", el("strong", "", "Next: "), prose(app.next)),
    app.culprit && el("p", "", el("a", { id: "culprit", href: href(app.culprit) }, `Go to ${nameOf(app.culprit)}, where the cause is`)),
  );
}

/** @param {Detail} app */
export function failingLog({ key, state }) {
  if (state === "Ready") return undefined;
  /** @type {import("../core/resources.js").Resource<Excerpt | null>} */
  const { data: excerpt, error } = live(key, appURL(key, "excerpt"));
  if (error) return section("excerpt", "Log", note(`No log is shown: ${error}`));
  if (!excerpt) return undefined;

  const { app, pod, container, previous, lines = [] } = excerpt;
  const whole = objectHref(app, pod, { tab: "logs", container, run: previous ? "previous" : "current" });
  const source = el(
    "span",
    "",
    `Container ${container} of Pod ${qualifiedName(pod)}`,
    previous && el("span", "quiet", ", its previous run"),
  );
  return section(
    "excerpt",
    "Log",
    el(
      "div",
      "card",
      el("div", "line padded", source, el("a", { id: "whole-log", class: "end", href: whole }, "Open the log")),
      el("div", "code log", lines.length ? lines.map((line) => el("div", "", line)) : note("The log is empty.")),
    ),
  );
}

/** @param {Detail} app */
export function unhealthyObjects({ key, health, status: { unhealthy = [], unhealthyCount = 0 } }) {
  if (!unhealthy.length) return undefined;
  const rows = unhealthy.map((object) =>
    el("li", "", el("div", "line", badge(object.state), objectLink(key, object)), el("p", "message quiet", object.message)),
  );
  const rest = unhealthyCount - unhealthy.length;
  return section(
    "unhealthy",
    health === "Unknown" ? "Not ready when last seen" : "Not ready",
    el("ul", "card rows", rows),
    rest > 0 && el("a", { href: href(`${key}/objects`, { view: "list" }) }, `and ${count(rest, "more object")}`),
  );
}
