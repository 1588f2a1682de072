// What each button does. It acts on what was shown when it was pressed, whatever has arrived since.
import { heldObjects, planObjects } from "../app/waiting.js";
import { appURL, messageOf, request } from "../core/api.js";
import { el } from "../core/dom.js";
import { note } from "../parts/layout.js";
import { nameOf, revisionName, short } from "../parts/words.js";
import { ask, checkbox } from "./dialog.js";
import { begin } from "./notices.js";

/** @typedef {Record<string, string> | undefined} Form What to send, or undefined if the user has said no. */

/** @type {Record<string, {title: string, prepare: (app: Detail, button: HTMLElement) => Promise<Form>}>} */
const actions = {
  resync: { title: "Resync", prepare: async () => ({}) },
  suspend: { title: "Suspend", prepare: async () => ({}) },
  resume: { title: "Resume", prepare: askToResume },
  rollback: { title: "Roll back", prepare: askToRollBack },
  approve: { title: "Approve", prepare: askToApprove },
  confirm: { title: "Confirm", prepare: askToConfirm },
};

/**
 * @param {Detail} app
 * @param {HTMLElement} button
 */
export async function press(app, button) {
  const action = button.dataset.action ?? "";
  const title = `${actions[action].title} ${nameOf(app.key)}`;
  if (button.ariaDisabled) {
    begin(app.key, title).refused(button.title);
    return;
  }
  const form = await actions[action].prepare(app, button);
  if (!form) return;

  const notice = begin(app.key, title);
  try {
    const response = await request(appURL(app.key, action), { method: "POST", body: new URLSearchParams(form) });
    /** @type {Outcome} */
    const { message, unfinished } = await response.json();
    if (unfinished) notice.unfinished(message);
    else notice.done(message);
  } catch (error) {
    notice.failed(messageOf(error));
  }
}

/** @type {(app: Detail) => Promise<Form>} */
async function askToResume({ key, pin = "", suspended }) {
  if (!pin) return { pin };
  const keep = checkbox("keep-pin", "Keep the pin, and end only the suspension");
  const agreed = await ask(`Resume ${key}, and end its pin to ${short(pin)}?`, "Resume", [
    el("p", "", "Without the pin the App applies what Git has now, even if that is what was rolled back."),
    el("p", "", el("code", "", pin)),
    suspended && keep.label,
  ]);
  return agreed ? { pin, keepPin: keep.value() } : undefined;
}

/** @type {(app: Detail, button: HTMLElement) => Promise<Form>} */
async function askToRollBack(app, button) {
  const target = button.dataset.pin ? app.rows?.find((row) => row.pin === button.dataset.pin) : app.rollbackTarget;
  if (!target) return undefined;
  const { commit = "", revision = "", subject, author, outcome } = target;
  const name = revision ? `revision ${revisionName(target)}` : short(commit);
  const settings = revision ? "Values from Secrets and ConfigMaps are today's." : "The commit is applied with today's settings.";
  const force = checkbox("force", "Go past closed windows");
  const agreed = await ask(`Roll ${app.key} back to ${name}?`, app.suspended ? "Resume and roll back" : "Roll back", [
    el("p", "", el("bdi", "", subject), author && el("span", "quiet", " · ", el("bdi", "", author))),
    el("p", "", el("code", "", commit)),
    target.risky && el("p", "banner warn", `This revision was not seen to be healthy. It ended as ${outcome}.`),
    app.suspended && el("p", "banner warn", "The App is suspended. Rolling back ends the suspension, so hand edits may be undone."),
    note(`${settings} The App stays there, and takes no new commits, until you resume it.`),
    app.hasWindows && force.label,
  ]);
  return agreed ? { revision, commit, resume: String(Boolean(app.suspended)), force: force.value() } : undefined;
}

/** @type {(app: Detail) => Promise<Form>} */
async function askToApprove(app) {
  const { plan } = app.status;
  const agreed = plan && (await ask(`Apply this plan to ${app.key}?`, "Approve", planObjects(plan, app.cautions)));
  return agreed ? { token: plan.token } : undefined;
}

/** @type {(app: Detail) => Promise<Form>} */
async function askToConfirm({ confirmation }) {
  const agreed = confirmation && (await ask(confirmation.question, confirmation.action, heldObjects(confirmation)));
  return agreed ? { token: confirmation.token } : undefined;
}
