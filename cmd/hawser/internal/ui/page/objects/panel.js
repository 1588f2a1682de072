// The open object: its live manifest, its difference from Git, its Events and, for a Pod, its logs.
import { href, hrefWith, param } from "../core/address.js";
import { appURL } from "../core/api.js";
import { el } from "../core/dom.js";
import { live } from "../core/resources.js";
import { fleet } from "../core/stream.js";
import { changesAt } from "../parts/changes.js";
import { eventList } from "../parts/events.js";
import { choice, loaded, note, notes } from "../parts/layout.js";
import { refOf } from "../parts/objectlink.js";
import { badge } from "../parts/states.js";
import { objectName, sentence } from "../parts/words.js";
import { noObject, openHref, ownerOfOpenObject } from "./links.js";
import { logs } from "./logs.js";
import { flatten, statesOf } from "./nodes.js";

const podsShown = 5;

/** @typedef {{label: string, draw: (key: string, ref: Ref, node?: ObjectNode) => Child}} Tab */

/** @type {Record<string, Tab>} */
const allTabs = {
  logs: { label: "Logs", draw: logs },
  manifest: { label: "Manifest", draw: manifest },
  diff: { label: "Diff", draw: difference },
  events: { label: "Events", draw: events },
};

/** @param {Ref} ref */
const isPod = (ref) => ref.kind === "Pod" && !ref.group;

/**
 * It goes by the address, so an object opens even if the tree has not loaded, or no longer has it.
 * @param {ObjectNode | undefined} node
 */
export function panel(node) {
  const ref = refOf(param("object"));
  const tabs = Object.entries(allTabs).filter(([name]) => name !== "logs" || isPod(ref));
  const [chosen, tab] = tabs.find(([name]) => name === param("tab")) ?? tabs[0];
  const close = el("a", { id: "close", class: "end", href: hrefWith(noObject), "aria-label": "Close the object" }, "Close");
  return el(
    "aside",
    { id: "panel", class: "card stack", "data-key": param("object"), "aria-labelledby": "object-title" },
    el(
      "div",
      "line",
      el("h2", { id: "object-title", tabindex: "-1" }, objectName(ref)),
      node && statesOf(node).map((state) => badge(state)),
      close,
    ),
    node && related(node),
    el(
      "nav",
      { class: "tabs", "aria-label": "Views of the object" },
      tabs.map(([name, { label }]) => choice(label, hrefWith({ tab: name }), name === chosen, `object-${name}`)),
    ),
    el("div", { id: "object-view", class: "stack", "data-key": chosen }, tab.draw(ownerOfOpenObject(), ref, node)),
  );
}

/** @param {ObjectNode} node */
function related(node) {
  const pods = flatten(node.children).filter((below) => isPod(below.ref));
  const podLinks = pods.slice(0, podsShown).map((pod) => el("a", { href: openHref(pod, "logs") }, pod.ref.name));
  return [
    node.message && el("p", "message quiet", sentence(node.message)),
    node.childApp && el("p", "", el("a", { id: "open-app", href: href(node.childApp.key) }, "Go to this App")),
    pods.length > 0 && el("p", { id: "pods", class: "names" }, el("span", "quiet", "Logs of"), podLinks),
  ];
}

/** @type {Tab["draw"]} */
function manifest(key, ref) {
  return loaded(live(key, appURL(key, "object", ref)), (/** @type {Manifest} */ data) => [
    notes(data.notes),
    el("pre", { class: "code", tabindex: "0", "aria-label": "The live manifest" }, data.text),
  ]);
}

/** @type {Tab["draw"]} */
function difference(key, ref, node) {
  const version = [fleet.apps.get(key)?.revision, node?.drift?.since, node?.drift?.fieldCount].join();
  return [
    note("Lines with - are the cluster's, and those with + are Git's."),
    changesAt(appURL(key, "object/diff", ref), version, "No difference from Git"),
  ];
}

/** @type {Tab["draw"]} */
function events(key, ref) {
  return loaded(live(key, appURL(key, "object/events", ref)), (/** @type {EventList} */ list) => eventList(list, false));
}
