// Joins an App's objects with those of its child Apps, the worst first.
import { hrefWith, param } from "../core/address.js";
import { appURL } from "../core/api.js";
import { live } from "../core/resources.js";
import { fleet } from "../core/stream.js";
import { objectID } from "../parts/objectlink.js";
import { rankOf } from "../parts/states.js";
import { qualifiedName } from "../parts/words.js";

// Each open child is listed again and again, so only this many of a parent's failing children open by themselves.
const maxOpenedUnasked = 3;

/** @type {(key: string) => import("../core/resources.js").Resource<Tree>} */
export const treeOf = (key) => live(key, appURL(key, "tree"));

/**
 * @param {Tree} tree
 * @param {string[]} path The Apps from the top down to the one whose tree it is.
 * @returns {ObjectNode[]}
 */
export function nodesOf(tree, path) {
  const owner = path[path.length - 1];
  const childApps = tree.roots.flatMap(({ ref }) => childAppOf(ref, path) ?? []);
  const failing = childApps.filter((app) => rankOf(app.state) === 0).slice(0, maxOpenedUnasked);
  const opened = new Set([...failing.map((app) => app.key), ...listed("open")]).difference(new Set(listed("closed")));

  /** @type {(node: TreeNode) => ObjectNode} */
  const convert = (node) => {
    const key = childAppOf(node.ref, path)?.key;
    const below = key && opened.has(key) ? treeOf(key) : undefined;
    const children = key && below?.data ? nodesOf(below.data, [...path, key]) : worstFirst((node.children ?? []).map(convert));
    const note = below && (below.error ?? (below.data ? below.data.notes?.join("; ") : "Loading…"));
    const rank = Math.min(ownRank(node), children[0]?.rank ?? Infinity);
    return { ...node, id: objectID(node.ref), owner, children, rank, childApp: key ? { key, expanded: Boolean(below), note } : undefined };
  };
  return worstFirst(tree.roots.map(convert));
}

/**
 * Returns the App that an object is, unless that is in another cluster, or already on the way here.
 * @type {(ref: Ref, path: string[]) => App | undefined}
 */
function childAppOf(ref, path) {
  if (ref.kind !== "HawserApp" || ref.group !== "hawser.dev" || fleet.apps.get(path[path.length - 1])?.cluster) return undefined;
  return path.includes(qualifiedName(ref)) ? undefined : fleet.apps.get(qualifiedName(ref));
}

/** @param {Omit<TreeNode, "children">} node */
export const statesOf = (node) => [node.health, node.drift && "Drifted", node.held && "Held"].flatMap((state) => state || []);

/** @param {Omit<TreeNode, "children">} node */
export const ownRank = (node) => Math.min(...(statesOf(node).length ? statesOf(node) : ["Unknown"]).map(rankOf));

/**
 * Among equals, workloads and Apps come before objects that have nothing below them.
 * @param {ObjectNode[]} nodes
 */
const worstFirst = (nodes) => nodes.sort((a, b) => a.rank - b.rank || Number(isBranch(b)) - Number(isBranch(a)));

/** @param {ObjectNode} node */
const isBranch = (node) => node.children.length > 0 || node.childApp !== undefined;

/** @type {(nodes: ObjectNode[]) => ObjectNode[]} */
export const flatten = (nodes) => nodes.flatMap((node) => [node, ...flatten(node.children)]);

/** @param {string} name */
const listed = (name) => param(name).split(",").filter(Boolean);

/**
 * Returns the address at which a child App is closed if it is open, and open if it is closed.
 * @param {{key: string, expanded: boolean}} child
 */
export function toggleHref({ key, expanded }) {
  const [add, remove] = expanded ? ["closed", "open"] : ["open", "closed"];
  return hrefWith({
    [add]: [...listed(add), key].join(),
    [remove]: listed(remove)
      .filter((other) => other !== key)
      .join(),
  });
}
