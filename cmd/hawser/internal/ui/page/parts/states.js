// How bad each state is, and the badge that shows it.
import { el } from "../core/dom.js";

/** Any other state is the reason of a failure. */
const statesByTone = {
  warn: ["Drifted", "Held", "PruneHeld", "ClusterChanged", "GeneratedValueHeld", "Contested", "AwaitingApproval", "Warning"],
  busy: ["Updating", "Progressing", "Waiting", "Deleting", "Syncing", "Running"],
  idle: [
    ...["Suspended", "Pinned", "Pending", "Unknown", "Cancelled", "Normal", "Applied"],
    ...["WindowClosed", "DependencyNotReady", "AwaitingPromotion", "AwaitingParent"],
  ],
  good: ["Ready", "Synced", "Succeeded", "Live"],
};
const tones = new Map(Object.entries(statesByTone).flatMap(([tone, states]) => states.map((state) => [state, tone])));
const worstFirst = ["bad", "warn", "busy", "idle", "good"];

/** @param {string} state */
export const toneOf = (state) => tones.get(state) ?? "bad";

/**
 * Lower is worse.
 * @param {string} state
 */
export const rankOf = (state) => worstFirst.indexOf(toneOf(state));

/** @param {number} rank */
export const toneOfRank = (rank) => worstFirst[rank];

/** @type {(state: string, label?: string) => HTMLElement} */
export const badge = (state, label = state) => el("span", `badge ${toneOf(state)}`, label);

/**
 * Returns what is so of an App besides its sync and its health.
 * @param {App} app
 */
export const flagsOf = (app) => [...(app.suspended ? ["Suspended"] : []), ...(app.flags ?? [])];

/** @param {App} app */
export const rankOfApp = (app) => Math.min(...[app.sync, app.health, ...flagsOf(app)].map(rankOf));

/** @param {App[]} apps */
export const worstAppsFirst = (apps) =>
  apps
    .map((app) => ({ app, rank: rankOfApp(app) }))
    .sort((a, b) => a.rank - b.rank || (a.app.key < b.app.key ? -1 : 1))
    .map(({ app }) => app);

/**
 * Returns the badges of an App where no column says which is which.
 * @param {App} app
 */
export const appBadges = (app) =>
  el(
    "span",
    "badges",
    badge(app.sync, app.sync === "Synced" ? app.sync : `Sync: ${app.sync}`),
    badge(app.health, `Health: ${app.health}`),
    flagsOf(app).map((flag) => badge(flag)),
  );
