// An App's past syncs. Any two can be compared, and any can be rolled back to.
import { actionButton } from "../actions/buttons.js";
import { hrefWith, param } from "../core/address.js";
import { appURL } from "../core/api.js";
import { el } from "../core/dom.js";
import { changesAt } from "../parts/changes.js";
import { menu, note, row, section, table } from "../parts/layout.js";
import { badge } from "../parts/states.js";
import { revisionName, short, time } from "../parts/words.js";

/** @type {(app: Detail) => Child} */
export function history({ key, rows = [] }) {
  if (!rows.length) return note("No sync yet.");
  const headings = ["When", "Commit", "Revision", "Changes", "Outcome", "Actions"];
  const reasons = [...new Set(rows.flatMap((sync) => sync.off ?? []))];
  return [
    el("div", { id: "history" }, table("history", headings, rows.map(historyRow))),
    reasons.map((why) => el("div", "off", note(`Where Roll back is off: ${why}.`))),
    rows.length > 1 && comparison(key, rows),
  ];
}

/** @type {(sync: HistoryRow, index: number, rows: HistoryRow[]) => HTMLElement} */
function historyRow(sync, index, rows) {
  const before = rows.slice(index + 1).find((other) => other.pin && other.pin !== sync.pin);
  const compare = before && sync.pin && el("a", { class: "compare", href: hrefWith({ from: before.pin, to: sync.pin }) }, "What changed");
  const rollBack = actionButton("rollback", "Roll back…", sync.off, { class: "small", "data-pin": sync.pin });
  return row(`${sync.time} ${sync.pin} ${sync.outcome}`, [
    time(sync.time),
    [
      el("bdi", "", sync.subject),
      el("small", "quiet", el("code", "", short(sync.commit)), sync.author && [" · ", el("bdi", "", sync.author)]),
    ],
    [el("code", "", revisionName(sync)), sync.current && el("small", "quiet", "running")],
    sync.changes,
    badge(sync.outcome),
    el("div", "buttons", compare, rollBack),
  ]);
}

/** @type {(key: string, rows: HistoryRow[]) => HTMLElement} */
function comparison(key, rows) {
  const from = param("from");
  const to = param("to");
  const distinct = new Map(
    rows.filter((sync) => sync.pin).map((sync) => [sync.pin, `${short(sync.pin)} · ${sync.subject ?? short(sync.commit)}`]),
  );
  const options = [["", "Choose a revision"], ...distinct];
  return section(
    "comparison",
    "Compare",
    el("div", "line", "From", menu("from", "Compare from", options), "to", menu("to", "Compare to", options)),
    from && to && changesAt(appURL(key, "compare", { from, to }), "", "The two have the same objects"),
  );
}
