// The pieces that all views are made of.
import { href, hrefWith, param } from "../core/address.js";
import { el } from "../core/dom.js";
import { nameOf, number, prose, sentence } from "./words.js";

/** @param {...Child} text */
export const note = (...text) => el("p", "quiet", ...text);

/** @param {string[] | undefined} texts */
export const notes = (texts = []) => texts.map((text) => el("p", "remark quiet", prose(text)));

/** @type {(id: string, title: Child, ...content: Child[]) => HTMLElement} */
export const section = (id, title, ...content) => el("section", { id, class: "stack" }, el("h2", "", title), ...content);

/**
 * Draws a resource, or says that it is loading, or why it cannot be had.
 * @template T
 * @param {import("../core/resources.js").Resource<T>} resource
 * @param {(data: T) => Child} draw
 * @returns {Child}
 */
export function loaded({ data, error }, draw, loading = "Loading…") {
  if (error !== undefined) return el("p", "banner bad", sentence(error));
  return data === undefined ? el("p", "quiet loading", loading) : draw(data);
}

/** @param {string} key */
export const appLink = (key) => el("a", { href: href(key), title: key }, nameOf(key));

/**
 * Returns a link that stands for one of several choices, or for a switch.
 * @type {(label: Child, address: string, chosen: boolean, id?: string) => HTMLElement}
 */
export const choice = (label, address, chosen, id) => el("a", { id, href: address, "aria-current": chosen && "true" }, label);

/**
 * Returns a field whose value is a parameter of the address.
 * @type {(name: string, label: string, attributes?: import("../core/dom.js").Attributes) => HTMLElement}
 */
export const textField = (name, label, attributes) =>
  el("input", {
    type: "search",
    "data-param": name,
    value: param(name),
    placeholder: label,
    "aria-label": label,
    autocomplete: "off",
    ...attributes,
  });

/**
 * Returns a menu whose value is a parameter of the address. Each option is a value and its text.
 * @type {(name: string, label: string, options: string[][], chosen?: string) => HTMLElement}
 */
export const menu = (name, label, options, chosen = param(name)) =>
  el(
    "select",
    { id: name, "data-param": name, "aria-label": label },
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );

/**
 * Cuts a long list, so that the page stays quick. A parameter of the address says how many of its items are shown.
 * @template T
 * @param {string} name
 * @param {T[]} items
 * @param {number} size
 */
export function page(name, items, size) {
  const limit = Math.max(Number(param(name)) || 0, size);
  const rest = items.length - limit;
  const address = hrefWith({ [name]: String(limit + size) });
  const more =
    rest > 0 && el("a", { id: `more-${name}`, class: "more", href: address }, `Show ${Math.min(size, rest)} more of ${number(rest)}`);
  return { shown: items.slice(0, limit), more };
}

/**
 * Returns a table. In a narrow window each row becomes a block.
 * @type {(classes: string, headings: string[], rows: Child) => HTMLElement}
 */
export const table = (classes, headings, rows) =>
  el(
    "table",
    `card ${classes}`,
    el(
      "thead",
      "",
      el(
        "tr",
        "",
        headings.map((heading) => el("th", { scope: "col" }, heading)),
      ),
    ),
    el("tbody", "", rows),
  );

/** @type {(key: string, cells: Child[]) => HTMLElement} */
export const row = (key, cells) =>
  el(
    "tr",
    { "data-key": key },
    cells.map((cell) => el("td", "", cell)),
  );
