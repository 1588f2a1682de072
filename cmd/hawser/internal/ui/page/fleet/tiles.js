// Counts the Apps by sync, by health and by flag. Each count is also a filter.
import { hrefWith, param } from "../core/address.js";
import { el } from "../core/dom.js";
import { number } from "../parts/words.js";
import { marksOf, syncClassOf } from "./filter.js";

// Each has its states with their tones. The first of sync and of health is shown even if no App has it.
const syncTones = { Synced: "good", Syncing: "busy", Waiting: "warn", Failed: "bad", Unknown: "idle" };
const healthTones = { Ready: "good", Updating: "busy", Degraded: "bad", Unavailable: "bad", Missing: "bad", Unknown: "idle" };
const flagTones = { Held: "warn", "To approve": "warn", Drifted: "warn", Pinned: "idle", Suspended: "idle" };

/** @param {App[]} apps */
export const tiles = (apps) =>
  el(
    "div",
    { id: "tiles" },
    tile("sync", "Sync", syncTones, apps.map(syncClassOf)),
    tile(
      "health",
      "Health",
      healthTones,
      apps.map((app) => app.health),
    ),
    tile("flag", "Flags", flagTones, apps.flatMap(marksOf)),
  );

/**
 * @param {string} name The parameter that it filters by.
 * @param {string} title
 * @param {Record<string, string>} tones
 * @param {string[]} states
 */
function tile(name, title, tones, states) {
  const byState = Map.groupBy(states, (state) => state);
  const counts = Object.entries(tones).flatMap(([state, tone]) => {
    const n = byState.get(state)?.length ?? 0;
    const chosen = param(name) === state;
    const attributes = {
      class: tone,
      "data-key": state,
      href: hrefWith({ [name]: chosen ? "" : state }),
      "aria-current": chosen && "true",
    };
    return n > 0 || chosen || tone === "good" ? el("a", attributes, el("strong", "", number(n)), ` ${state}`) : [];
  });
  return el(
    "div",
    { id: `tile-${name}`, class: "card tile" },
    el("h2", "", title),
    el("div", "counts", counts.length ? counts : el("span", "quiet", "None")),
  );
}
