// Shows Events, the newest first.
import { el } from "../core/dom.js";
import { note, notes, page } from "./layout.js";
import { badge } from "./states.js";
import { ago, objectName } from "./words.js";

const eventsPerPage = 100;

/**
 * @param {EventList} list
 * @param {boolean} ofSeveral Whether they are of more than one object.
 */
export function eventList({ events = [], notes: remarks }, ofSeveral) {
  const { shown, more } = page("events", events.toReversed(), eventsPerPage);
  return [
    notes(remarks),
    shown.length
      ? el(
          "ul",
          "card rows events",
          shown.map((event) => eventRow(event, ofSeveral)),
        )
      : note("No Events. A cluster keeps them for about an hour."),
    more,
  ];
}

/** @type {(event: ClusterEvent, named: boolean) => HTMLElement} */
const eventRow = ({ time, type, reason, message, count = 1, object }, named) =>
  el(
    "li",
    "",
    el(
      "div",
      "line",
      badge(type, reason),
      named && objectName(object),
      el("small", "quiet end", count > 1 && `${count} times · `, ago(time)),
    ),
    el("p", "message", message),
  );
