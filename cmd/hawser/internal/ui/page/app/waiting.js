// What an App would do if it were let: a plan, a held prune, or the release behind a pin or a gate.
import { actionButton, whyOff } from "../actions/buttons.js";
import { appURL } from "../core/api.js";
import { el } from "../core/dom.js";
import { actionBadge, changesAt } from "../parts/changes.js";
import { note, section } from "../parts/layout.js";
import { number, objectName, qualifiedName, revisionName, short, time } from "../parts/words.js";

/**
 * The diff is worked out again when status shows that either of its sides may have changed.
 * @param {Detail} app
 */
export function nextChanges(app) {
  const { status } = app;
  const ofWanted = [status.observedGeneration, status.attemptedCommit, status.plan?.token, app.pin, app.suspended, app.waits];
  const ofCluster = [app.revision, status.digest, status.driftCount, status.lastCorrection?.time];
  const ofRequests = [status.lastHandledResync, status.lastHandledConfirm];
  return changesAt(appURL(app.key, "diff"), [ofWanted, ofCluster, ofRequests].join());
}

/** @param {Detail} app */
export function pendingSection(app) {
  const isKeptBack = app.waits || app.pin || app.suspended;
  return !app.status.plan && isKeptBack && section("pending", "What it would apply", nextChanges(app));
}

/** @param {Detail} app */
export function planSection(app) {
  const { plan } = app.status;
  if (!plan) return undefined;
  const approve = actionButton("approve", "Approve…", app.off.approve, { id: "approve", class: "primary end" });
  const intro = el(
    "div",
    "line",
    el("span", "", planSentence(plan), el("span", "quiet", " It has waited since ", time(plan.since), ".")),
    approve,
  );
  return section(
    "plan",
    "Waits for approval",
    el("div", "card padded stack", intro, cautionList(app.cautions), whyOff(app, { approve: "Approve" })),
    nextChanges(app),
  );
}

/** @param {string[]} cautions */
const cautionList = (cautions = []) => cautions.map((caution) => el("p", "banner warn", caution));

/** @param {Plan} plan */
const planSentence = (plan) => [
  "Plan ",
  el("code", "", plan.token),
  ` applies revision ${revisionName(plan)}, of commit ${short(plan.commit)}.`,
];

/**
 * Lists what the agent itself has planned, which is what an approval is for.
 * @type {(plan: Plan, cautions?: string[]) => Child}
 */
export function planObjects(plan, cautions) {
  const { objects = [] } = plan;
  return [
    el("p", "", planSentence(plan)),
    cautionList(cautions),
    el(
      "ul",
      { class: "set", tabindex: "0" },
      objects.map((object) => el("li", "line", actionBadge(object.action), objectName(object))),
    ),
    plan.count > objects.length && note(`And ${number(plan.count - objects.length)} more. The diff on the App's page has them all.`),
  ];
}

/** @param {Detail} app */
export function heldSection(app) {
  const { confirmation } = app;
  if (!confirmation) return undefined;
  const confirm = actionButton("confirm", `${confirmation.action}…`, app.off.confirm, { id: "confirm", class: "danger" });
  const content = [heldObjects(confirmation), el("div", "buttons", confirm), whyOff(app, { confirm: confirmation.action })];
  return section("held", "Waits for a confirmation", el("div", "card padded stack", content));
}

/**
 * The objects are one piece of text, so that thousands cost little, and the browser's search finds each.
 * @type {(confirmation: Confirmation) => Child}
 */
export function heldObjects({ reason, objects = [] }) {
  const kinds = [...Map.groupBy(objects, (object) => object.kind)].map(([kind, some]) => `${number(some.length)} ${kind}`);
  const names = objects.map((object) => `${object.kind} ${qualifiedName(object)}`);
  return [
    el("p", "message", reason),
    objects.length > 10 && note(`By kind: ${kinds.join(", ")}.`),
    objects.length > 0 && el("pre", { class: "code set", tabindex: "0", "aria-label": "The objects to delete" }, names.join("\n")),
  ];
}
