// What differs from what was applied, who changed it, and the last repair.
import { el } from "../core/dom.js";
import { note, section } from "../parts/layout.js";
import { objectLink } from "../parts/objectlink.js";
import { badge } from "../parts/states.js";
import { count, time } from "../parts/words.js";

/** @param {Detail} app */
export function drift({ key, drift: drifted = [], driftMode, repaired = [], status: { driftCount = 0, lastCorrection } }) {
  return section(
    "drift",
    "Drift",
    drifted.map((object) => driftCard(key, object)),
    driftCount > drifted.length && note(`And ${count(driftCount - drifted.length, "more object")}.`),
    !drifted.length && note(driftMode === "Disabled" ? "Drift detection is off." : "No drift is reported."),
    lastCorrection && repairCard(key, lastCorrection, repaired),
  );
}

/** @type {(key: string, object: DriftedObject) => HTMLElement} */
const driftCard = (key, object) =>
  el(
    "div",
    "card",
    el("div", "line padded", objectLink(key, object), object.contested && badge("Contested"), el("small", "quiet end", edit(object))),
    object.error && el("p", "banner bad", `The repair failed: ${object.error}`),
    object.unread && el("p", "banner idle", `Live values are not shown: ${object.unread}`),
    fields(object, object.diff ?? [], !object.unread),
  );

/** @type {(key: string, repair: Drift & {time: string}, repaired: DriftedField[]) => HTMLElement} */
const repairCard = (key, repair, repaired) =>
  el(
    "div",
    { id: "repair", class: "card" },
    el(
      "div",
      "line padded",
      el("strong", "", "Last repair"),
      objectLink(key, repair),
      el("small", "quiet end", edit(repair), " · repaired ", time(repair.time)),
    ),
    fields(repair, repaired, false),
  );

/**
 * The server records neither who removed something, nor when.
 * @param {Drift} object
 */
const edit = ({ missing, manager, since }) => [missing && "deleted, ", manager ? "edited " : "first seen ", time(since)];

/** @type {(object: Drift, shown: DriftedField[], withLive: boolean) => Child} */
function fields({ fieldCount = 0 }, shown, withLive) {
  const lines = shown.map(({ path, manager, wanted, live }) => [
    el("div", "place", path, manager && el("span", "quiet", `  by ${manager}`)),
    side("added", "Git", wanted),
    withLive && side("removed", "Cluster", live),
  ]);
  return [
    shown.length > 0 && el("div", "code diff", lines),
    fieldCount > shown.length &&
      el("p", "quiet padded", `And ${count(fieldCount - shown.length, "more field")}. Open the object to see them all.`),
  ];
}

/** @type {(classes: string, label: string, value: string) => HTMLElement} */
const side = (classes, label, value) =>
  el("div", `side ${classes}`, el("span", "", label), el("span", value ? "" : "quiet", value || "not set"));
