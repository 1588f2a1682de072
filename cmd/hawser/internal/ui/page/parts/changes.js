// Shows a diff: the objects that differ, each with its lines.
import { hrefWith, param } from "../core/address.js";
import { el } from "../core/dom.js";
import { once } from "../core/resources.js";
import { loaded, notes, page } from "./layout.js";
import { number, objectName, sentence } from "./words.js";

const objectsPerPage = 25;
const linesPerObject = 60;

/** @type {Record<string, string>} */
const actionTones = {
  create: "good",
  change: "busy",
  update: "busy",
  prune: "bad",
  delete: "bad",
  recreate: "bad",
  hold: "warn",
  release: "warn",
  move: "warn",
};
/** @type {Record<string, string>} */
const lineClasses = { "+": "added", "-": "removed", "@": "place" };

/** @param {string} action */
export const actionBadge = (action) => el("span", `badge ${actionTones[action.toLowerCase()] ?? "idle"}`, action);

/**
 * @param {string} url
 * @param {string} version The diff is worked out again when this changes.
 * @param {string} [same] What to say if nothing differs.
 */
export function changesAt(url, version, same = "No changes") {
  /** @type {import("../core/resources.js").Resource<Changes>} */
  const resource = once(url, version);
  const { data } = resource;
  const summary = data && (data.changes.length ? sentence(data.summary) : same);
  const again = el("button", { class: "small end", "data-reload": url, "data-key": "again" }, "Compare again");
  return el("div", "stack changes", el("div", "line", el("strong", "", summary), again), loaded(resource, changeList, "Comparing…"));
}

/** @param {Changes} diff */
function changeList(diff) {
  const { shown, more } = page("changes", diff.changes, objectsPerPage);
  return [notes(diff.notes), shown.map(changeCard), more];
}

/** @param {Change} change */
function changeCard({ action, object, why, lines = [] }) {
  const id = [action, object.group, object.kind, object.namespace, object.name].join("/");
  const shown = param("whole") === id ? lines : lines.slice(0, linesPerObject);
  return el(
    "div",
    { class: "card", "data-key": id },
    el("div", "line padded", actionBadge(action), objectName(object), why && el("span", "quiet", why)),
    shown.length > 0 &&
      el(
        "div",
        "code diff",
        shown.map((line) => el("div", lineClasses[line[0]] ?? "", line)),
      ),
    shown.length < lines.length && el("a", { class: "more", href: hrefWith({ whole: id }) }, `Show all ${number(lines.length)} lines`),
  );
}
