// Draws objects as a graph, from the App on the left to its Pods on the right. The lines are CSS.
import { hrefWith } from "../core/address.js";
import { el } from "../core/dom.js";
import { badge, toneOf, toneOfRank } from "../parts/states.js";
import { nameOf, number } from "../parts/words.js";
import { openLink, toggleLink } from "./links.js";
import { ownRank, statesOf } from "./nodes.js";

// The nodes are the worst first, so what is cut off is what is well.
const maxRoots = 60;
const maxChildren = 12;

/** @type {(app: App, nodes: ObjectNode[]) => HTMLElement} */
export function graph(app, nodes) {
  const top = el("div", `node ${toneOf(app.health)}`, el("div", "object", el("small", "quiet", "App"), el("strong", "", nameOf(app.key))));
  return el("div", { id: "graph", class: "card" }, el("div", "branch", top, branches(nodes, maxRoots)));
}

/** @type {(nodes: ObjectNode[], limit: number) => Child} */
const branches = (nodes, limit) =>
  nodes.length > 0 &&
  el(
    "ul",
    "",
    nodes
      .slice(0, limit)
      .map((node) =>
        el("li", { class: "branch", "data-key": node.id }, box(node), branches(node.children, node.childApp ? maxRoots : maxChildren)),
      ),
    nodes.length > limit &&
      el(
        "li",
        "branch",
        el("a", { class: "node rest", href: hrefWith({ view: "list" }) }, `${number(nodes.length - limit)} more in the list`),
      ),
  );

/** @param {ObjectNode} node */
function box(node) {
  const states = statesOf(node);
  const isWell = states.join() === "Ready";
  return el(
    "div",
    `node ${toneOfRank(ownRank(node))}`,
    openLink(
      node,
      el(
        "div",
        "line",
        el("small", "quiet", node.ref.kind),
        el("span", "badges end", isWell ? el("small", "well", "Ready") : states.map((state) => badge(state))),
      ),
      el("bdi", "name", node.ref.name),
      !isWell && node.message && el("small", "quiet why", gist(node.message)),
    ),
    toggleLink(node),
    node.childApp?.note && el("small", "quiet why toggle", node.childApp.note),
  );
}

/**
 * Leaves out the name of a Pod that has a box of its own, so that the cause fits.
 * @param {string} message
 */
const gist = (message) => message.replace(/container \S+ of Pod \S+: /, "");
