// The buttons that act on an App. One that is off stays in reach of the keyboard, and says why it is.
import { el } from "../core/dom.js";
import { note } from "../parts/layout.js";
import { sentence } from "../parts/words.js";

/**
 * @param {string} action
 * @param {string} label
 * @param {string | undefined} off Why it may not be used.
 * @param {import("../core/dom.js").Attributes} attributes
 */
export const actionButton = (action, label, off, attributes) =>
  el("button", { "data-action": action, "aria-disabled": Boolean(off) && "true", title: off && sentence(off), ...attributes }, label);

/**
 * Says in plain sight why buttons are off, with each reason once.
 * @param {Detail} app
 * @param {Record<string, string>} labels Of the buttons, by action.
 */
export function whyOff(app, labels) {
  const off = Object.keys(labels).filter((action) => app.off[action]);
  return [...Map.groupBy(off, (action) => app.off[action])].map(([why, actions]) => {
    const names = new Intl.ListFormat("en-GB").format(actions.map((action) => labels[action].replace("…", "")));
    return el("div", "off", note(`${names} ${actions.length > 1 ? "are" : "is"} off: ${why}.`));
  });
}
