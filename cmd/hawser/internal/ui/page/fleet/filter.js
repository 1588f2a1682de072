// Says which Apps the address selects.
import { param } from "../core/address.js";
import { fleet } from "../core/stream.js";
import { flagsOf, toneOf } from "../parts/states.js";

/** It stands for the cluster that the Apps are in, and for no parent. No App's name is like it. */
export const none = "-";

export const filterParams = ["q", "label", "cluster", "parent", "sync", "health", "flag", "cause", "stage"];

/** @type {Record<string, string>} */
const syncClasses = { good: "Synced", busy: "Syncing", idle: "Waiting", warn: "Waiting", bad: "Failed" };

/** @param {App} app */
export const syncClassOf = (app) => (app.sync === "NoAgent" ? "Unknown" : syncClasses[toneOf(app.sync)]);

/** @param {App} app */
export const marksOf = (app) => [
  ...flagsOf(app),
  ...(app.held ? ["Held"] : []),
  ...(app.sync === "AwaitingApproval" ? ["To approve"] : []),
];

/** Returns the Apps that pass all filters but those of sync, health and flags, whose tiles count these. */
export function appsInScope() {
  const words = param("q").toLowerCase().split(/\s+/);
  const labels = param("label").split(",").map(parseRequirement);
  const listed = listedKeys();
  const cluster = param("cluster");
  const parent = param("parent");
  return [...fleet.apps.values()].filter(
    (app) =>
      words.every((word) => `${app.key} ${app.repository}`.toLowerCase().includes(word)) &&
      labels.every((isMetBy) => isMetBy(app.labels ?? {})) &&
      (!listed || listed.has(app.key)) &&
      (!cluster || cluster === (app.cluster ?? none)) &&
      (!parent || parent === (app.parent ?? none)),
  );
}

/** @param {App[]} apps */
export function inChosenState(apps) {
  const [sync, health, flag] = ["sync", "health", "flag"].map(param);
  return apps.filter(
    (app) => (!sync || syncClassOf(app) === sync) && (!health || app.health === health) && (!flag || marksOf(app).includes(flag)),
  );
}

/**
 * Reads one part of a label selector: key=value, key!=value, key or !key.
 * @param {string} text
 * @returns {(labels: Record<string, string>) => boolean}
 */
function parseRequirement(text) {
  const [key, operator, value] = text.trim().split(/\s*(!=|==?)\s*/);
  if (operator) return (labels) => (labels[key] === value) === (operator !== "!=");
  if (key.startsWith("!")) return (labels) => !Object.hasOwn(labels, key.slice(1));
  return (labels) => key === "" || Object.hasOwn(labels, key);
}

/** Returns the Apps of the chosen cause or stage, if one is chosen. A stage is named by one of its Apps. */
function listedKeys() {
  const { concerns, pipelines } = fleet.overview;
  if (param("cause")) {
    const concern = concerns.find(({ id }) => id === param("cause"));
    return new Set([concern?.apps ?? [], concern?.waiting ?? []].flat());
  }
  if (param("stage")) return new Set(pipelines.flatMap(({ stages }) => stages).find((stage) => stage.includes(param("stage"))));
  return undefined;
}
