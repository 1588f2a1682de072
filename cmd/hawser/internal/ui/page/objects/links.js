// The links on an object, in the graph and in the list.
import { hrefWith, param, route } from "../core/address.js";
import { el } from "../core/dom.js";
import { toggleHref } from "./nodes.js";

/** The parameters of the address that belong to the open object. */
export const noObject = { object: "", of: "", tab: "", container: "", run: "", follow: "", whole: "", events: "", lines: "" };

/** Returns the App that has the open object. */
export const ownerOfOpenObject = () => param("of") || route().app;

/** @type {(node: ObjectNode, tab?: string) => string} */
export const openHref = (node, tab) => hrefWith({ ...noObject, object: node.id, of: node.owner === route().app ? "" : node.owner, tab });

/** @type {(node: ObjectNode, ...content: Child[]) => HTMLElement} */
export function openLink(node, ...content) {
  const isOpen = node.id === param("object") && node.owner === ownerOfOpenObject();
  const title = [node.ref.name, node.message].filter(Boolean).join("\n");
  return el(
    "a",
    { class: "object", href: openHref(node), title, "data-object": node.id, "data-stop": true, "aria-current": isOpen && "true" },
    content,
  );
}

/** @param {ObjectNode} node */
export const toggleLink = ({ childApp }) =>
  childApp &&
  el(
    "a",
    { class: "toggle", href: toggleHref(childApp), "data-child": childApp.key },
    childApp.expanded ? "Hide its objects" : "Show its objects",
  );
