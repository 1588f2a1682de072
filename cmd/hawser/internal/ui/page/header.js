// The top of every view: which cluster this is, and whether what is shown is current.
import { href, route } from "./core/address.js";
import { el } from "./core/dom.js";
import { fleet } from "./core/stream.js";
import { choice } from "./parts/layout.js";
import { badge } from "./parts/states.js";

export function header() {
  const { app, view } = route();
  const warning = fleet.problem || (fleet.agentNote && `Note: ${fleet.agentNote}.`);
  return [
    el(
      "div",
      "bar",
      el("a", { class: "brand", href: href("") }, el("img", { src: "icon.svg", alt: "", width: "22", height: "22" }), "Hawser"),
      el(
        "nav",
        { class: "tabs", "aria-label": "Views" },
        choice("Overview", href(""), !app && !view, "to-overview"),
        choice("Pipelines", href("pipelines"), !app && view === "pipelines", "to-pipelines"),
      ),
      el(
        "span",
        { id: "scope" },
        fleet.context && el("strong", { title: "The kubeconfig's context" }, fleet.context),
        el("span", "quiet", ` ${fleet.scope}`),
      ),
      el("span", { id: "connection", role: "status" }, connection()),
    ),
    warning && el("p", { id: "broken", class: "banner bad", role: "alert" }, warning),
  ];
}

function connection() {
  if (fleet.problem) return badge("Out of date");
  return fleet.loaded ? badge("Live") : badge("Pending", "Connecting");
}
