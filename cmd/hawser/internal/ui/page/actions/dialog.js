// Asks the user a question. What the dialog shows does not change while it is open.
import { byId, el } from "../core/dom.js";

/**
 * Resolves to whether the user agreed.
 * @param {string} question
 * @param {string} yes
 * @param {Child} consequences
 * @returns {Promise<boolean>}
 */
export function ask(question, yes, consequences) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("dialog"));
  dialog.replaceChildren(
    el(
      "form",
      { method: "dialog", class: "stack" },
      el("h2", { id: "question" }, question),
      consequences,
      el(
        "div",
        "buttons",
        el("button", { id: "no", value: "no", autofocus: true }, "Cancel"),
        el("button", { id: "yes", value: "yes", class: "danger" }, yes),
      ),
    ),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/**
 * Returns a checkbox for a dialog, and a function that reads it as a form's value.
 * @param {string} id
 * @param {string} text
 */
export function checkbox(id, text) {
  const input = /** @type {HTMLInputElement} */ (el("input", { id, type: "checkbox" }));
  return { label: el("label", "", input, ` ${text}`), value: () => String(input.checked) };
}
