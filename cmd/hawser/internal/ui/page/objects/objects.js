// An App's objects, as a graph or a list, beside the one that is open.
import { hrefWith, param } from "../core/address.js";
import { el } from "../core/dom.js";
import { choice, loaded, note, notes, textField } from "../parts/layout.js";
import { count } from "../parts/words.js";
import { graph } from "./graph.js";
import { ownerOfOpenObject } from "./links.js";
import { objectList } from "./list.js";
import { flatten, nodesOf, treeOf } from "./nodes.js";
import { panel } from "./panel.js";

// An App with more objects than this opens as a list.
const maxObjectsInGraph = 60;

/** @type {(app: Detail) => Child} */
export function objects(app) {
  const tree = treeOf(app.key);
  const roots = tree.data ? nodesOf(tree.data, [app.key]) : [];
  const all = flatten(roots);
  const isList = param("q") !== "" || (param("view") || (roots.length > maxObjectsInGraph ? "list" : "graph")) === "list";
  const open = all.find((node) => node.id === param("object") && node.owner === ownerOfOpenObject());

  const toolbar = el(
    "div",
    "line toolbar",
    el(
      "div",
      "switch",
      choice("Graph", hrefWith({ view: "graph", q: "" }), !isList, "as-graph"),
      choice("List", hrefWith({ view: "list" }), isList, "as-list"),
    ),
    textField("q", "Kind, name or state", { id: "search" }),
    tree.data && el("span", "quiet", count(all.length, "object")),
  );
  const content = loaded(tree, (data) => {
    if (!roots.length) return [note("No objects found."), notes(data.notes)];
    return [isList ? objectList(app.key, all) : graph(app, roots), notes(data.notes)];
  });
  return el("div", "objects-view", param("object") && panel(open), el("div", { id: "objects", class: "stack" }, toolbar, content));
}
