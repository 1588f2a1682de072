// Puts the focus and the scroll position where the user has just gone, since no new page is loaded that would.
import { param, route } from "./core/address.js";

let was = { page: "", object: "", comparison: "" };

/**
 * Notes in the browser's history that the user leaves by a row of the view, so that Back returns to it.
 * @param {Element} link
 */
export const noteRow = (link) => history.replaceState({ row: rowOf(link) }, "");

/** @param {Element} link */
const rowOf = (link) => `${link.closest("section")?.id} ${link.getAttribute("href")}`;

/** Call it after each drawing. */
export function followWithFocus() {
  const title = document.getElementById("title");
  if (!title) return;
  const { app, view } = route();
  const now = {
    page: app || `/${view}`,
    object: document.getElementById("panel") ? param("object") : "",
    comparison: document.querySelector("#comparison .changes") ? `${param("from")} ${param("to")}` : "",
  };
  if (now.page !== was.page) {
    scrollTo(0, 0);
    const row = [...document.querySelectorAll("[data-stop]")].find((link) => rowOf(link) === history.state?.row);
    if (row instanceof HTMLElement) row.focus();
    else title.focus({ preventScroll: true });
  }
  if (now.object !== was.object) {
    const target = document.querySelector(now.object ? "#object-title" : `[data-object="${CSS.escape(was.object)}"]`);
    if (target instanceof HTMLElement) target.focus();
  }
  if (now.comparison && now.comparison !== was.comparison) document.getElementById("comparison")?.scrollIntoView({ block: "nearest" });
  was = now;
}
