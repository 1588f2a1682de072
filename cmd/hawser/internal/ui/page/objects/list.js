// Lists objects, the worst first, for an App that is too large to draw.
import { param } from "../core/address.js";
import { el } from "../core/dom.js";
import { note, page, row, table } from "../parts/layout.js";
import { badge } from "../parts/states.js";
import { nameOf, objectName, qualifiedName } from "../parts/words.js";
import { openLink, toggleLink } from "./links.js";
import { ownRank, statesOf } from "./nodes.js";

const objectsPerPage = 100;

/** @type {(key: string, nodes: ObjectNode[]) => Child} */
export function objectList(key, nodes) {
  const words = param("q").toLowerCase().split(/\s+/);
  const found = nodes.filter((node) => {
    const text = [node.ref.kind, qualifiedName(node.ref), ...statesOf(node)].join(" ").toLowerCase();
    return words.every((word) => text.includes(word));
  });
  if (!found.length) return note("No object matches.");

  const byRank = Map.groupBy(found, ownRank);
  const sorted = [...byRank.keys()].sort().flatMap((rank) => byRank.get(rank) ?? []);
  const { shown, more } = page("objects", sorted, objectsPerPage);
  return [
    el(
      "div",
      { id: "list" },
      table(
        "objects",
        ["Object", "State"],
        shown.map((node) => objectRow(key, node)),
      ),
    ),
    more,
  ];
}

/** @type {(key: string, node: ObjectNode) => HTMLElement} */
const objectRow = (key, node) =>
  row(`${node.owner} ${node.id}`, [
    [
      el(
        "div",
        "line",
        openLink(node, objectName(node.ref)),
        node.owner !== key && el("span", "quiet", `of ${nameOf(node.owner)}`),
        toggleLink(node),
      ),
      el("small", "quiet", node.childApp?.note || node.message),
    ],
    el(
      "span",
      "badges",
      statesOf(node).map((state) => badge(state)),
    ),
  ]);
