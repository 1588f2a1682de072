// A Pod's logs: of any container, of this run or the one before, and followed as they grow.
import { hrefWith, param } from "../core/address.js";
import { appURL } from "../core/api.js";
import { el } from "../core/dom.js";
import { once } from "../core/resources.js";
import { choice, loaded, menu, note, textField } from "../parts/layout.js";
import { number } from "../parts/words.js";
import { logAt, maxLines } from "./logstream.js";

/** @type {(key: string, pod: Ref) => Child} */
export const logs = (key, pod) =>
  loaded(once(appURL(key, "object/containers", pod)), (/** @type {LogSource[]} */ sources) => logView(key, pod, sources));

/**
 * Unless the address says otherwise, it shows the container and the run that explain a failure.
 * @type {(key: string, pod: Ref, sources: LogSource[]) => Child}
 */
function logView(key, pod, sources) {
  const source = sources.find(({ container }) => container === param("container")) ?? sources[0];
  const previous = param("run") ? param("run") === "previous" : Boolean(source.previous);
  const follow = !previous && param("follow") !== "off";
  const url = appURL(key, "object/log", {
    ...pod,
    container: source.container,
    previous: String(previous),
    follow: String(follow),
    tail: String(maxLines),
  });
  const containers = sources.map(({ container }) => [container, container]);
  return [
    el(
      "div",
      "line toolbar",
      sources.length > 1 && menu("container", "Container", containers, source.container),
      el(
        "div",
        "switch",
        choice("This run", hrefWith({ run: "current" }), !previous, "run-current"),
        choice("Previous", hrefWith({ run: "previous" }), previous, "run-previous"),
      ),
      !previous && el("div", "switch", choice("Follow", hrefWith({ follow: follow ? "off" : "" }), follow, "follow")),
      textField("lines", "Only lines with", { id: "lines" }),
      el("button", { id: "read-again", class: "small end", "data-reload": url }, "Read again"),
    ),
    loaded(logAt(url), (log) => lines(log, follow)),
  ];
}

/** @type {(log: import("./logstream.js").Log, follow: boolean) => Child} */
function lines(log, follow) {
  const word = param("lines").toLowerCase();
  const shown = log.lines.flatMap((line, i) =>
    line.toLowerCase().includes(word) ? el("div", { "data-key": String(log.dropped + i) }, line) : [],
  );
  const empty = note(log.lines.length ? "No line matches." : "The log is empty.");
  return [
    el("div", { id: "log", class: "code log tail", tabindex: "0", "aria-label": "The log" }, el("div", "", shown.length ? shown : empty)),
    el(
      "p",
      { id: "log-state", class: "quiet" },
      stateOf(log, follow),
      log.lines.length >= maxLines && ` These are the last ${number(maxLines)} lines.`,
    ),
  ];
}

/** @type {(log: import("./logstream.js").Log, follow: boolean) => string} */
function stateOf({ ended, broken }, follow) {
  if (broken) return `The log broke off: ${broken}.`;
  if (!follow) return "";
  return ended ? "The log has ended: the container has stopped, or the server has closed it." : "Following.";
}
