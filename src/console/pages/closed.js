/** @import {Page} from "../page.js" */
/** @import {Desktop, Desktops} from "../types.js" */
/** @import {Tone} from "../widgets.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { COST, duration, money, secondsBetween } from "../format.js";
import { PAGE_SIZE } from "../page.js";
import { pager, table } from "../table.js";
import { badge, chips, code, empty, time, twoLines } from "../widgets.js";
import { episodeLink, loadCosts, origin, resourcesHeading } from "./resources.js";

/** @type {Record<string, Tone>} */
const TONES = { ttl: "warn", idle: "warn", pause_ttl: "warn", budget: "bad", suspended: "bad", failure: "bad" };

/** @param {Desktop} desktop */
function why({ close_cause, closed_reason }) {
  return h("div.reason", {}, close_cause && badge(TONES[close_cause] ?? "", close_cause), h("span", {}, closed_reason));
}

/** @param {Desktop} desktop */
function lived({ created_at, closed_at, paused_seconds }) {
  const whole = duration(secondsBetween(created_at, closed_at));
  return twoLines(whole, paused_seconds > 0 && `${duration(paused_seconds)} of it paused`);
}

/** @type {Page<{list: Desktops, costs: Awaited<ReturnType<typeof loadCosts>>}>} */
export const closedPage = {
  title: "Closed desktops",
  events: ["closed"],
  everyMs: 300_000,
  async load(query) {
    const list = await get("/v1/desktops", {
      status: "closed",
      order: "newest",
      order_by: "closed_at",
      limit: PAGE_SIZE,
      after: query.get("after"),
    });
    return { list, costs: await loadCosts(list.items) };
  },
  view: ({ list, costs }) => [
    resourcesHeading("Why each desktop closed, and what it came to."),
    list.items.length === 0
      ? empty("clock", "Nothing has closed yet", "A desktop closes when it is told to, or when its lease runs out.")
      : h(
          "div.card",
          {},
          table(
            list.items,
            [
              ["Desktop", (desktop) => twoLines(code(desktop.id), origin(desktop))],
              ["Why it closed", why],
              ["Labels", (desktop) => chips(desktop.labels)],
              ["Last episode", episodeLink],
              ["Closed", (desktop) => desktop.closed_at && time(desktop.closed_at)],
              ["Lived", lived, "number"],
              [COST, (desktop) => money(costs.get(desktop.id) ?? 0), "number"],
            ],
            (desktop) => desktop.id,
          ),
          pager(list.next),
        ),
  ],
};
