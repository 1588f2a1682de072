// An object's name in the address, and links that open it.
import { href } from "../core/address.js";
import { el } from "../core/dom.js";
import { objectName } from "./words.js";

/**
 * No part can hold a slash.
 * @param {Ref} ref
 */
export const objectID = ({ group = "", kind, namespace = "", name }) => [group, kind, namespace, name].join("/");

/** @type {(id: string) => Ref} */
export function refOf(id) {
  const [group = "", kind = "", namespace = "", name = ""] = id.split("/");
  return { group, kind, namespace, name };
}

/** @type {(key: string, ref: Ref, params?: import("../core/address.js").Params) => string} */
export const objectHref = (key, ref, params) => href(`${key}/objects`, { object: objectID(ref), ...params });

/** @type {(key: string, ref: Ref) => HTMLElement} */
export const objectLink = (key, ref) => el("a", { href: objectHref(key, ref) }, objectName(ref));
