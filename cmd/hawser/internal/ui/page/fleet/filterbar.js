// The fields that filter and group the overview.
import { href, param } from "../core/address.js";
import { el } from "../core/dom.js";
import { fleet } from "../core/stream.js";
import { menu, textField } from "../parts/layout.js";
import { filterParams, none } from "./filter.js";

const maxSuggestions = 200;

export function filterBar() {
  const apps = [...fleet.apps.values()];
  const labels = apps.flatMap((app) => Object.entries(app.labels ?? {}));
  const pairs = distinct(labels.map(([key, value]) => `${key}=${value}`)).slice(0, maxSuggestions);
  const keys = distinct(labels.map(([key]) => key)).slice(0, maxSuggestions);
  const clusters = distinct([param("cluster"), ...apps.map((app) => app.cluster)]);
  const parents = distinct([param("parent"), ...apps.map((app) => app.parent)]);
  const groupings = [
    ["", "Not grouped"],
    ["cluster", "By cluster"],
    ["parent", "By parent"],
    ...keys.map((key) => [`label:${key}`, `By label ${key}`]),
  ];
  return el(
    "div",
    { id: "filters", role: "search" },
    textField("q", "Name, namespace or repository", { id: "search" }),
    textField("label", "Labels: team=shop,tier!=dev", { id: "label", list: "labels" }),
    el(
      "datalist",
      { id: "labels" },
      pairs.map((value) => el("option", { value })),
    ),
    menu("cluster", "Cluster", [["", "Any cluster"], [none, "This cluster"], ...clusters.map((name) => [name, name])]),
    menu("parent", "Parent", [["", "Any parent"], [none, "No parent"], ...parents.map((name) => [name, name])]),
    menu("group", "Grouping", groupings),
    filterParams.some(param) && el("a", { id: "clear", href: href("", { group: param("group") }) }, clearLabel()),
  );
}

function clearLabel() {
  if (param("cause")) return "Only one cause's Apps. Show all";
  return param("stage") ? "Only one stage's Apps. Show all" : "Clear filters";
}

/** @type {(values: (string | undefined)[]) => string[]} */
const distinct = (values) => [...new Set(values)].flatMap((value) => (value && value !== none ? value : [])).sort();
