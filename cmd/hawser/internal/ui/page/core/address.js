// The address holds all that the user has chosen, so every view survives a reload and Back:
//
//   #?q=shop&group=cluster               the overview
//   #pipelines
//   #NAMESPACE/NAME                      an App
//   #NAMESPACE/NAME/objects?object=...   one of its tabs
import { isField } from "./dom.js";
import { redraw } from "./redraw.js";

/** @typedef {Record<string, string | undefined>} Params Empty values are left out of an address. */

/** @type {{path: string, params: URLSearchParams}} */
let current = read();

function read() {
  const [path, ...query] = location.hash.slice(1).split("?");
  return { path, params: new URLSearchParams(query.join("?")) };
}

/** Returns the open App, if any, and the view: "" for the overview or an App's summary. */
export function route() {
  const [first, second, third = ""] = current.path.split("/");
  return second ? { app: `${first}/${second}`, view: third } : { app: "", view: first };
}

/** @param {string} name */
export const param = (name) => current.params.get(name) ?? "";

/**
 * @param {string} path
 * @param {Params} params
 */
export function href(path, params = {}) {
  const query = queryOf(params);
  return query ? `#${path}?${query}` : `#${path}`;
}

/** @param {Params} params */
export const queryOf = (params) =>
  String(new URLSearchParams(Object.entries(params).flatMap(([name, value]) => (value ? [[name, value]] : []))));

/**
 * Returns the address of this view, with some parameters changed.
 * @param {Params} changes
 */
export const hrefWith = (changes) => href(current.path, { ...Object.fromEntries(current.params), ...changes });

/** Follows the address bar, and puts the value of each field that has data-param into it. */
export function followAddress() {
  addEventListener("hashchange", changed);
  addEventListener("input", ({ target }) => {
    if (!(target instanceof Element && isField(target) && target.dataset.param)) return;
    const address = hrefWith({ [target.dataset.param]: target.value });
    // Back should undo a choice, but not go through what was typed letter by letter.
    const isTypingOn = target instanceof HTMLInputElement && param(target.dataset.param) !== "";
    if (isTypingOn) history.replaceState(null, "", address);
    else history.pushState(null, "", address);
    changed();
  });
}

function changed() {
  current = read();
  redraw();
}
