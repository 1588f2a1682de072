// What needs a person, the worst first, with each cause once.
import { href, hrefWith } from "../core/address.js";
import { el } from "../core/dom.js";
import { fleet } from "../core/stream.js";
import { appLink, page, section } from "../parts/layout.js";
import { badge, toneOf } from "../parts/states.js";
import { ago, count, nameOf, number, sentence } from "../parts/words.js";

const concernsPerPage = 20;
const namesShown = 6;

/**
 * What follows one App's name, and what follows a count of them.
 * @type {Record<string, [string, string]>}
 */
const predicates = {
  NoAgent: ["has no agent", "have no agent"],
  Unhealthy: ["is unhealthy", "are unhealthy"],
  SyncFailed: ["cannot sync", "cannot sync"],
  Halted: ["has a halted rollout", "have a halted rollout"],
  Held: ["waits for a confirmation", "wait for a confirmation"],
  Plan: ["waits for approval", "wait for approval"],
  Drifted: ["has drifted", "have drifted"],
  Pinned: ["is pinned", "are pinned"],
  Suspended: ["is suspended", "are suspended"],
};

/** @param {App[]} apps Those that the filters select. */
export function concerns(apps) {
  const selected = new Set(apps.map((app) => app.key));
  const isSelected = (/** @type {string} */ key) => selected.has(key);
  const found = fleet.overview.concerns.filter(({ apps, waiting = [] }) => apps.some(isSelected) || waiting.some(isSelected));
  const { shown, more } = page("concerns", found, concernsPerPage);
  const title = ["Needs a person ", found.length > 0 && el("span", "quiet", number(found.length))];
  const hidden = fleet.overview.concerns.length - found.length;
  const toAll = hidden > 0 && el("a", { id: "hidden-causes", href: href("") }, `The filters hide ${count(hidden, "cause")}`);
  return section("concerns", title, found.length ? shown.map(concernCard) : calm(apps), more, toAll);
}

/**
 * Stands in for an empty list. It is green only if the Apps are known to be well.
 * @param {App[]} apps
 */
function calm(apps) {
  const unreported = apps.filter((app) => app.state === "Pending").length;
  if (fleet.problem) return el("p", "card calm idle", "Unknown, since the page is out of date.");
  if (!apps.length) return el("p", "card calm idle", fleet.apps.size ? "No App matches." : "No Apps.");
  if (unreported) return el("p", "card calm idle", `No cause is known, but no agent has reported on ${count(unreported, "App")} yet.`);
  return el("p", "card calm good", "Nothing needs a person.");
}

/** @param {Concern} concern */
function concernCard(concern) {
  const { id, kind, reason, message, since, halts, apps, waiting = [] } = concern;
  const isShared = apps.length > 1;
  const [one, many] = predicates[kind];
  const title = isShared
    ? el("a", { href: hrefWith({ cause: id }), "data-stop": true }, `${count(apps.length, "App")} ${many}`)
    : el("a", { href: href(apps[0]), title: apps[0], "data-stop": true }, `${nameOf(apps[0])} ${one}`);
  return el(
    "article",
    { class: `card concern ${toneOf(reason)}`, "data-key": id },
    el(
      "div",
      "line",
      el("h3", "", title),
      reason !== kind && badge(reason),
      halts && kind !== "Halted" && badge("Halted", "Rollout halted"),
      el("small", "quiet end", ago(since)),
    ),
    el("p", "message", isShared ? [el("span", "quiet", `${nameOf(apps[0])}: `), message] : sentence(message)),
    isShared && names("Apps", apps, id),
    waiting.length > 0 && names("Holds up", waiting, id),
  );
}

/** @type {(label: string, keys: string[], cause: string) => HTMLElement} */
const names = (label, keys, cause) =>
  el(
    "p",
    "names",
    el("span", "quiet", label),
    keys.slice(0, namesShown).map(appLink),
    keys.length > namesShown && el("a", { href: hrefWith({ cause }) }, `and ${number(keys.length - namesShown)} more`),
  );
