// Loads what the views ask for while they are drawn. What a drawing no longer asks for is cancelled and forgotten.
import { messageOf, request } from "./api.js";
import { redraw } from "./redraw.js";

/**
 * It has neither data nor an error until it has loaded.
 * @template T
 * @typedef {{data?: T, error?: string}} Resource
 */

/** @typedef {{resource: Resource<unknown>, stop: AbortController, used: boolean}} Entry */

// Pods, Events and live values change while an App's status does not.
const refreshMillis = 4000;
// A slow answer is asked for again only after this many times as long as it took.
const restFactor = 5;

/** @type {Map<string, Entry>} */
const entries = new Map();
const appChanges = new EventTarget();

/**
 * Returns the resource of a name. The first call starts its loader.
 * @template T
 * @param {string} name
 * @param {(resource: Resource<T>, signal: AbortSignal) => Promise<void>} loader
 */
export function use(name, loader) {
  let entry = entries.get(name);
  if (!entry) {
    entry = { resource: {}, stop: new AbortController(), used: true };
    entries.set(name, entry);
    loader(/** @type {Resource<T>} */ (entry.resource), entry.stop.signal);
  }
  entry.used = true;
  return /** @type {Resource<T>} */ (entry.resource);
}

/**
 * Loads JSON once for each version. It is for what is dear to work out, such as a diff.
 * @template T
 * @param {string} url
 * @returns {Resource<T>}
 */
export const once = (url, version = "") => use(`${url} ${version}`, (resource, signal) => load(resource, url, signal));

/**
 * Loads JSON, and again when an App changes or some seconds have passed.
 * @template T
 * @param {string} key The App.
 * @param {string} url
 * @returns {Resource<T>}
 */
export const live = (key, url) =>
  use(url, async (resource, signal) => {
    while (!signal.aborted) {
      const began = performance.now();
      const due = nextRefresh(key);
      await load(resource, url, signal);
      const took = performance.now() - began;
      await Promise.all([due, sleep(Math.min(took * restFactor, refreshMillis * restFactor))]);
      await new Promise(requestAnimationFrame); // It does not come while the tab is hidden.
    }
  });

/** @param {string} key */
function nextRefresh(key) {
  const listening = new AbortController();
  const changed = new Promise((resolve) => appChanges.addEventListener(key, resolve, { signal: listening.signal }));
  return Promise.race([changed, sleep(refreshMillis)]).finally(() => listening.abort());
}

/** @param {number} millis */
const sleep = (millis) => new Promise((resolve) => setTimeout(resolve, millis));

/** @param {string} key */
export const noteAppChanged = (key) => appChanges.dispatchEvent(new Event(key));

/**
 * @template T
 * @param {Resource<T>} resource
 * @param {string} url
 * @param {AbortSignal} signal
 */
async function load(resource, url, signal) {
  try {
    resource.data = await (await request(url, { signal })).json();
    resource.error = undefined;
  } catch (error) {
    resource.data = undefined;
    resource.error = messageOf(error);
  }
  redraw();
}

/**
 * Forgets the resources whose names begin so. The next drawing loads them anew.
 * @param {string} prefix
 */
export function forget(prefix) {
  for (const name of entries.keys()) {
    if (name.startsWith(prefix)) drop(name);
  }
  redraw();
}

/** Call it after each drawing. */
export function dropUnused() {
  for (const [name, entry] of entries) {
    if (!entry.used) drop(name);
    entry.used = false;
  }
}

/** @param {string} name */
function drop(name) {
  entries.get(name)?.stop.abort();
  entries.delete(name);
}
