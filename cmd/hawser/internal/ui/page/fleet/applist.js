// The list of Apps, the worst first, in groups if the address asks for that.
import { href, hrefWith, param } from "../core/address.js";
import { el } from "../core/dom.js";
import { fleet } from "../core/stream.js";
import { note, page, row, section, table } from "../parts/layout.js";
import { badge, flagsOf, worstAppsFirst } from "../parts/states.js";
import { count, number } from "../parts/words.js";
import { none } from "./filter.js";

const appsPerPage = 100;
const groupsPerPage = 20;

/** @typedef {{title: string, filter: import("../core/address.js").Params}} Group */

/** @param {App[]} apps */
export function appList(apps) {
  const title = ["Apps ", el("span", "quiet", number(apps.length))];
  if (!apps.length) return section("apps", title, note(fleet.apps.size ? "No App matches." : "No Apps. Add one with hawser create."));
  const sorted = worstAppsFirst(apps);
  return section("apps", title, param("group") ? groups(sorted) : pageOf(sorted));
}

/** @param {App[]} apps */
function pageOf(apps) {
  const { shown, more } = page("apps", apps, appsPerPage);
  return [appTable(shown.map(appRow)), more];
}

/**
 * A group comes where its worst App would. The groups share a page's rows among them.
 * @param {App[]} apps
 */
function groups(apps) {
  const all = [...Map.groupBy(apps, (app) => groupOf(app).title).values()];
  const { shown, more } = page("groups", all, groupsPerPage);
  const rowsEach = Math.floor(appsPerPage / Math.min(all.length, groupsPerPage));
  return [appTable(shown.map((members) => [groupHeading(members, rowsEach), members.slice(0, rowsEach).map(appRow)])), more];
}

/** @type {(app: App) => Group} */
function groupOf(app) {
  const by = param("group");
  if (by === "cluster") return { title: app.cluster ?? "This cluster", filter: { cluster: app.cluster ?? none } };
  if (by === "parent") return { title: app.parent ?? "No parent", filter: { parent: app.parent ?? none } };
  const key = by.replace(/^label:/, "");
  const value = app.labels?.[key];
  const requirement = value === undefined ? `!${key}` : `${key}=${value}`;
  return {
    title: value === undefined ? `No ${key}` : requirement,
    filter: { label: [param("label"), requirement].filter(Boolean).join(",") },
  };
}

/** @type {(members: App[], shown: number) => HTMLElement} */
function groupHeading(members, shown) {
  const { title, filter } = groupOf(members[0]);
  const unready = members.filter((app) => app.state !== "Ready").length;
  const facts = `${count(members.length, "App")}, ${unready ? `${number(unready)} not ready` : "all ready"}`;
  const all =
    members.length > shown && el("a", { class: "end", href: hrefWith({ ...filter, group: "" }) }, `Show all ${number(members.length)}`);
  const heading = el("div", "line", el("strong", "", title), el("span", "quiet", facts), all);
  return el("tr", { class: "group", "data-key": `group ${title}` }, el("th", { colspan: "4", scope: "rowgroup" }, heading));
}

/** @param {Child} rows */
const appTable = (rows) => table("apps", ["App", "Sync", "Health", "Runs"], rows);

/** @param {App} app */
function appRow(app) {
  const [namespace, name] = app.key.split("/");
  const link = el("a", { href: href(app.key), "data-stop": true }, name);
  const place = app.cluster ? `${namespace} · cluster ${app.cluster.split("/")[1]}` : namespace;
  return row(app.key, [
    [
      el(
        "div",
        "line",
        link,
        flagsOf(app).map((flag) => badge(flag)),
      ),
      el("small", "quiet", place),
    ],
    badge(app.sync),
    badge(app.health),
    [el("code", "", app.commit), el("small", "quiet", app.chart ?? (app.revision && `revision ${app.revision}`))],
  ]);
}
