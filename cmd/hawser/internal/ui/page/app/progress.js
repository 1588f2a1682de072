// The stages, phases and hooks of an App's newest sync.
import { el } from "../core/dom.js";
import { section } from "../parts/layout.js";
import { objectLink } from "../parts/objectlink.js";
import { badge, toneOf } from "../parts/states.js";
import { count, number } from "../parts/words.js";

/** @param {Detail} app */
export function progress({ key, status: { stages = [], steps = [] } }) {
  if (!stages.length) return undefined;
  return section(
    "progress",
    "Newest sync",
    el(
      "div",
      "card",
      el("ol", "stages", stages.map(stage)),
      steps.length > 0 &&
        el(
          "ol",
          "steps",
          steps.map((one) => step(key, one)),
        ),
    ),
  );
}

/** @param {Stage} of */
const stage = ({ name, result, done = 0, total }) =>
  el(
    "li",
    toneOf(result),
    el("strong", "", name),
    el("span", "quiet", total ? ` ${number(done)} of ${number(total)}` : ` ${result}`),
    total && el("progress", { value: String(done), max: String(total), "aria-label": name }),
  );

/** @type {(key: string, of: Step) => HTMLElement} */
const step = (key, { name, result, objects = 0, hooks = [] }) =>
  el(
    "li",
    toneOf(result),
    el(
      "div",
      "line",
      el("strong", "", name),
      el("span", "quiet", count(objects, hooks.length ? "hook" : "object")),
      el("span", "end", badge(result)),
    ),
    hooks.map((hook) => el("div", "line hook", hookName(key, hook), el("small", "quiet", hook.result))),
  );

/**
 * A hook that is still to come has no object to open.
 * @type {(key: string, hook: Ref & {result: string}) => Child}
 */
const hookName = (key, hook) => (hook.result === "Pending" ? el("span", "", `${hook.kind} ${hook.name}`) : objectLink(key, hook));
