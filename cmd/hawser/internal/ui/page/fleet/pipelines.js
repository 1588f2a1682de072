// Draws the Apps that promote to each other, stage by stage.
import { href, param, route } from "../core/address.js";
import { el } from "../core/dom.js";
import { appsNamed, fleet } from "../core/stream.js";
import { note, page, textField } from "../parts/layout.js";
import { appBadges, rankOfApp, toneOfRank, worstAppsFirst } from "../parts/states.js";
import { count, nameOf, number, sentence, time } from "../parts/words.js";

const pipelinesPerPage = 20;
const appsPerStage = 4;

export function pipelines() {
  const all = fleet.overview.pipelines;
  const word = param("q").trim().toLowerCase();
  const found = all.filter(({ stages }) => stages.flat().some((key) => key.includes(word)));
  const { shown, more } = page("pipelines", worstPipelinesFirst(found), pipelinesPerPage);
  return [
    el(
      "div",
      "line heading",
      el("h1", { id: "title", tabindex: "-1" }, "Pipelines"),
      textField("q", "Name of an App", { id: "search", class: "end" }),
    ),
    !found.length && note(all.length ? "No pipeline has such an App." : "No App has spec.promotion, so there is no pipeline."),
    el("div", { id: "pipelines", class: "stack" }, shown.map(pipeline)),
    more,
  ];
}

/** @param {Pipeline[]} all */
const worstPipelinesFirst = (all) =>
  all
    .map((one) => ({ one, rank: Math.min(...appsNamed(one.stages.flat()).map(rankOfApp)) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ one }) => one);

/** @param {Pipeline} of */
export function pipeline(of) {
  const stages = of.stages.map(appsNamed).filter((apps) => apps.length > 0);
  return el("ol", { class: "card pipeline", "data-key": stages[0]?.[0].key }, stages.map(stage));
}

/**
 * @param {App[]} apps
 * @param {number} index
 */
function stage(apps, index) {
  const commits = Map.groupBy(apps, (app) => app.commit ?? "nothing");
  const spread = [...commits].slice(0, 3).map(([commit, some]) => `${number(some.length)} at ${commit}`);
  const rest = apps.length - appsPerStage;
  return el(
    "li",
    "stack",
    el("h3", "quiet", `Stage ${index + 1}`, apps.length > 1 && ` · ${spread.join(", ")}`),
    worstAppsFirst(apps).slice(0, appsPerStage).map(environment),
    rest > 0 && el("a", { href: href("", { stage: apps[0].key }) }, `and ${count(rest, "more App")}`),
  );
}

/** @param {App} app */
const environment = (app) =>
  el(
    "div",
    { class: `environment ${toneOfRank(rankOfApp(app))}`, "data-key": app.key, "aria-current": route().app === app.key && "true" },
    el("a", { href: href(app.key), title: app.key, "data-stop": true }, nameOf(app.key)),
    appBadges(app),
    el("p", "", app.commit ? ["Runs ", el("code", "", app.commit)] : "Runs nothing yet", runsAs(app)),
    app.waits && el("p", "waits message", sentence(app.waits)),
    app.until && el("p", "quiet", "Until ", time(app.until)),
  );

/** @param {App} app */
const runsAs = (app) => el("span", "quiet", app.revision && ` · revision ${app.revision}`, app.chart && ` · ${app.chart}`);
