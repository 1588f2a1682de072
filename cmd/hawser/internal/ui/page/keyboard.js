// The keyboard's shortcuts. All else is a link, a field or a button, which Tab reaches.
import { isField } from "./core/dom.js";

/** @param {KeyboardEvent} event */
export function keyPressed(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (handle(event.key)) event.preventDefault();
}

/**
 * Reports whether the key has done something.
 * @param {string} key
 */
function handle(key) {
  const focused = document.activeElement ?? document.body;
  const isTyping = isField(focused);
  const isInList = focused.id === "search" || focused.hasAttribute("data-stop");
  if (key === "/" && !isTyping) return focus(document.getElementById("search"));
  if (key === "ArrowDown" && isInList) return move(focused, 1);
  if (key === "ArrowUp" && isInList) return move(focused, -1);
  if (key === "Escape" && !isTyping) return goBack();
  return false;
}

/**
 * Moves among the links that have data-stop, which are the rows of a view. Above the first is the filter.
 * @type {(from: Element, step: number) => boolean}
 */
function move(from, step) {
  const stops = [...document.querySelectorAll("#search, [data-stop]")];
  return focus(stops[stops.indexOf(from) + step]);
}

/** @param {Element | null | undefined} element */
function focus(element) {
  if (element instanceof HTMLElement) element.focus();
  return Boolean(element);
}

/** Closes the open object, or else goes to the overview. */
function goBack() {
  const link = document.getElementById("close") ?? document.querySelector("#to-overview:not([aria-current])");
  if (link instanceof HTMLElement) link.click();
  return Boolean(link);
}
