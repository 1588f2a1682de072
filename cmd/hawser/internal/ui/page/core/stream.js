// Follows the Apps, through the server's stream of updates.
import { noAnswer } from "./api.js";
import { redraw } from "./redraw.js";
import { noteAppChanged } from "./resources.js";

// The server sends an update every few seconds, even if nothing has changed.
const silenceMillis = 20_000;

export const fleet = {
  loaded: false,
  /** @type {Map<string, App>} */
  apps: new Map(),
  /** @type {Overview} */
  overview: { concerns: [], pipelines: [] },
  context: "",
  scope: "",
  /** Why what is shown may be out of date, if it may. */
  problem: "",
  agentNote: "",
};

/** @type {EventSource | undefined} */
let source;
let watchdog = 0;

/** It listens only while the tab is visible: a browser allows only six connections to a server. */
export function followFleet() {
  document.addEventListener("visibilitychange", connect);
  connect();
}

function connect() {
  source?.close();
  clearTimeout(watchdog);
  if (document.hidden) return;
  source = new EventSource("api/events");
  source.onmessage = (event) => take(JSON.parse(event.data));
  source.onerror = lost;
  expectUpdate();
}

function expectUpdate() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => {
    lost();
    connect();
  }, silenceMillis);
}

function lost() {
  fleet.problem = noAnswer;
  redraw();
}

/** @param {Update} update */
function take({ whole, apps = [], gone = [], overview, context = "", scope, broken = "", agentNote = "" }) {
  expectUpdate();
  if (whole) fleet.apps.clear();
  for (const key of gone) {
    fleet.apps.delete(key);
    noteAppChanged(key);
  }
  for (const app of apps) {
    fleet.apps.set(app.key, app);
    noteAppChanged(app.key);
  }
  Object.assign(fleet, { loaded: true, overview: overview ?? fleet.overview, context, scope, problem: broken, agentNote });
  redraw();
}

/**
 * Returns those of some Apps that exist.
 * @param {string[]} keys
 */
export const appsNamed = (keys) => keys.flatMap((key) => fleet.apps.get(key) ?? []);
