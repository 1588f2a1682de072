// Names, counts and times, as the page writes them.
import { el } from "../core/dom.js";

/** @param {string | undefined} commit */
export const short = (commit) => commit?.replace(/^sha256:/, "").slice(0, 8) ?? "";

/**
 * Names a revision with its chart. An older agent has recorded neither.
 * @param {{revision?: string, chart?: Chart}} of
 */
export const revisionName = ({ revision = "", chart }) =>
  chart ? `${revision} (${[chart.name, chart.version].join(" ").trim()})` : revision;

/** @param {Ref} ref */
export const qualifiedName = (ref) => (ref.namespace ? `${ref.namespace}/${ref.name}` : ref.name);

/** @param {Ref} ref */
export const objectName = (ref) => el("span", "", el("span", "quiet", `${ref.kind} `), el("bdi", "", qualifiedName(ref)));

/** @param {string} key */
export const nameOf = (key) => key.split("/")[1];

/** @param {number} n */
export const number = (n) => n.toLocaleString("en");

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/**
 * Makes a sentence of a message, which the agent begins in lower case. A name at the start, such as that of a file, stays as it is.
 * @param {string} text
 */
export const sentence = (text) =>
  text.replace(
    /^(?:the|there|a|an|no|it|this|commit|revision|plan|container|see|wait|read|when|you|cannot)\b(?![-./])/,
    (word) => word[0].toUpperCase() + word.slice(1),
  );

const clock = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/** @param {string | null | undefined} stamp */
export const time = (stamp) => stamp && el("time", { datetime: stamp, title: stamp }, clock.format(new Date(stamp)));

const relative = new Intl.RelativeTimeFormat("en");

/** @param {string | undefined} stamp */
export function ago(stamp) {
  if (!stamp) return "";
  const minutes = Math.trunc((Date.parse(stamp) - Date.now()) / 60_000);
  let text = "just now";
  if (minutes <= -48 * 60) text = relative.format(Math.trunc(minutes / (24 * 60)), "day");
  else if (minutes <= -120) text = relative.format(Math.trunc(minutes / 60), "hour");
  else if (minutes < 0) text = relative.format(minutes, "minute");
  return el("time", { datetime: stamp, title: clock.format(new Date(stamp)) }, text);
}

const command = /(hawser [a-z]+ \S+ -n [a-z0-9-]+(?: --[a-z-]+(?: [0-9a-f]{8,})?)*)/;

/**
 * Makes a sentence of a message, and sets off the commands in it.
 * @param {string} text
 */
export const prose = (text) =>
  sentence(text)
    .split(command)
    .map((part, i) => (i % 2 ? el("code", "command", part) : part));
