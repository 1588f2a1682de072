// The view that the page opens on.
import { el } from "../core/dom.js";
import { appList } from "./applist.js";
import { concerns } from "./concerns.js";
import { appsInScope, inChosenState } from "./filter.js";
import { filterBar } from "./filterbar.js";
import { tiles } from "./tiles.js";

export function overview() {
  const inScope = appsInScope();
  const apps = inChosenState(inScope);
  return [
    el("h1", { id: "title", class: "unseen", tabindex: "-1" }, "Overview"),
    filterBar(),
    tiles(inScope),
    el("div", "columns", concerns(apps), appList(apps)),
  ];
}
