/** @import {Page} from "../page.js" */
/** @import {ListRunsAnswer, Run} from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { COST, count, money } from "../format.js";
import { linkToRun, PAGE_SIZE } from "../page.js";
import { pager, table } from "../table.js";
import { button, code, empty, heading, newButton, time, twoLines } from "../widgets.js";
import { openNewRun } from "./run_dialog.js";
import { cancelButton, meanReward, progress, RUN_EVENTS, runTabs, runStatus, withoutReward } from "./run_parts.js";

/** @param {Run} run */
function title({ id, name, task_count }) {
  return twoLines(h("a", { href: linkToRun(id) }, name || id), [code(id), ` · ${count(task_count, "task")}`]);
}

/** @type {Page<ListRunsAnswer>} */
export const runsPage = {
  title: "Runs",
  events: RUN_EVENTS,
  everyMs: 15_000,
  load: (query) => get("/v1/runs", { limit: PAGE_SIZE, after: query.get("after") }),
  view: ({ items, next }) => [
    heading("Runs", "Sets of tasks, each done many times and scored.", newButton("New run", openNewRun)),
    runTabs(),
    items.length === 0
      ? empty(
          "run",
          "No runs yet",
          "A run prepares each task once, forks it, and collects a reward from every copy.",
          button("Start a run", openNewRun),
        )
      : h(
          "div.card",
          {},
          table(
            items,
            [
              ["Run", title],
              ["Status", (run) => twoLines(runStatus(run), run.waiting_reason && `waiting for ${run.waiting_reason}`)],
              ["Episodes", (run) => twoLines(progress(run.episodes, run.planned_episodes), withoutReward(run))],
              ["Started", (run) => time(run.created_at)],
              ["Mean reward", (run) => meanReward(run, { run: run.id }), "number"],
              [COST, (run) => money(run.cost.amount_micros), "number"],
              ["", cancelButton, "buttons"],
            ],
            (run) => run.id,
          ),
          pager(next),
        ),
  ],
};
