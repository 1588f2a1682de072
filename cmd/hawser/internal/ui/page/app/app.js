// The view of one App: its name, its buttons and its tabs.
import { actionButton, whyOff } from "../actions/buttons.js";
import { href } from "../core/address.js";
import { appURL } from "../core/api.js";
import { el } from "../core/dom.js";
import { live } from "../core/resources.js";
import { objects } from "../objects/objects.js";
import { eventList } from "../parts/events.js";
import { appLink, choice, loaded, note } from "../parts/layout.js";
import { appBadges } from "../parts/states.js";
import { history } from "./history.js";
import { summary } from "./summary.js";
import { nextChanges } from "./waiting.js";

/** @type {Map<string, {label: string, draw: (app: Detail) => Child}>} */
const tabs = new Map([
  ["", { label: "Summary", draw: summary }],
  ["objects", { label: "Objects", draw: objects }],
  ["diff", { label: "Diff", draw: diff }],
  ["events", { label: "Events", draw: events }],
  ["history", { label: "History", draw: history }],
]);

/** @type {(key: string) => import("../core/resources.js").Resource<Detail>} */
export const detailOf = (key) => live(key, appURL(key));

/**
 * @param {string} key
 * @param {string} view
 */
export function appView(key, view) {
  const detail = detailOf(key);
  const tab = tabs.get(view);
  const links = [...tabs].map(([name, { label }]) =>
    choice(label, href(name ? `${key}/${name}` : key), name === view, `tab-${name || "summary"}`),
  );
  return [
    heading(key, detail.data),
    el("nav", { class: "tabs", "aria-label": "Views of the App" }, links),
    el("div", { id: "tab", class: "stack", "data-key": view }, tab ? loaded(detail, tab.draw) : note("An App has no such view.")),
  ];
}

/** @type {(key: string, app?: Detail) => Child} */
function heading(key, app) {
  const [namespace, name] = key.split("/");
  const labels = app ? buttonLabels(app) : {};
  const buttons = Object.entries(labels).map(([action, label]) => actionButton(action, label, app?.off[action], { id: action }));
  return el(
    "div",
    { id: "heading" },
    el("p", "quiet place", namespace, app?.parent && [" · child of ", appLink(app.parent)], app?.cluster && ` · cluster ${app.cluster}`),
    el("div", "line", el("h1", { id: "title", tabindex: "-1" }, name), app && appBadges(app), el("div", "buttons end", buttons)),
    app && whyOff(app, labels),
  );
}

/** @type {(app: Detail) => Record<string, string>} */
const buttonLabels = (app) => ({
  resync: "Resync",
  ...(app.suspended ? {} : { suspend: "Suspend" }),
  ...(app.suspended || app.pin ? { resume: app.pin ? "Resume…" : "Resume" } : {}),
  rollback: "Roll back…",
});

/** @type {(app: Detail) => Child} */
function diff(app) {
  return [note("What the App would apply next, compared with the cluster."), nextChanges(app)];
}

/** @type {(app: Detail) => Child} */
function events({ key }) {
  return [
    note("The Events of the App, and of its failing objects, Pods and hooks."),
    loaded(live(key, appURL(key, "events")), (/** @type {EventList} */ list) => eventList(list, true)),
  ];
}
