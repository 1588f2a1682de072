// Says what came of each button. Notices lie over the page, so they are seen wherever the user has scrolled or gone since.
import { el } from "../core/dom.js";
import { redraw } from "../core/redraw.js";
import { prose } from "../parts/words.js";

// Only good news goes by itself. A reason stays until it is dismissed, or the next button of its App is pressed.
const doneMillis = 12_000;

/** @typedef {{id: string, app: string, title: string, tone: string, state: string, text: string}} Notice */

/** @type {Notice[]} */
let notices = [];
let made = 0;

/**
 * Shows that something has begun, and returns the functions that end it.
 * @param {string} app
 * @param {string} title
 */
export function begin(app, title) {
  made += 1;
  const notice = { id: String(made), app, title, tone: "busy", state: "waiting for the agent…", text: "" };
  notices = [...notices.filter((other) => other.app !== app || other.tone === "busy"), notice];
  redraw();

  /** @type {(tone: string, state: string) => (text: string) => void} */
  const endAs = (tone, state) => (text) => {
    Object.assign(notice, { tone, state, text });
    if (!notices.includes(notice)) notices.push(notice); // It was dismissed while it waited.
    if (tone === "good") setTimeout(() => dismiss(notice.id), doneMillis);
    redraw();
  };
  return {
    done: endAs("good", "done"),
    unfinished: endAs("warn", "not finished"),
    failed: endAs("bad", "failed"),
    refused: endAs("warn", "not possible"),
  };
}

/** @param {string} id */
export function dismiss(id) {
  notices = notices.filter((notice) => notice.id !== id);
  redraw();
}

export const noticeList = () =>
  notices.map(({ id, title, tone, state, text }) =>
    el(
      "div",
      { class: `notice ${tone}`, "data-key": id },
      el("div", "line", el("strong", "", `${title}: ${state}`), el("button", { class: "small end", "data-dismiss": id }, "Dismiss")),
      text && el("p", "message", prose(text)),
    ),
  );
