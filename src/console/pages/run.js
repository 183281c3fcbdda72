// One run: its score, its desktops at work, its tasks and its episodes.
/** @import {Page} from "../page.js" */
/** @import {Desktop, ListEpisodesAnswer, Run, Task} from "../types.js" */
import { get, getAll } from "../api.js";
import { h } from "../dom.js";
import { COST, count, duration, money, number, secondsBetween } from "../format.js";
import { icon } from "../icons.js";
import { PAGE_SIZE } from "../page.js";
import { table } from "../table.js";
import { thumbnail } from "../thumbnails.js";
import { bar, card, code, heading, notice, stat, time, twoLines } from "../widgets.js";
import { episodeTable } from "./episodes.js";
import { networkName } from "./network_fields.js";
import { cancelButton, meanReward, progress, RUN_EVENTS, runStatus, withoutReward } from "./run_parts.js";
import { openViewer } from "./share.js";

/** @param {Run} run */
function aboutCost({ task_count, cost: { estimate_micros, adjustment_micros, states_micros } }) {
  const notes = [
    task_count > 0 && `estimated at up to ${money(estimate_micros)}`,
    adjustment_micros !== 0 && `with adjustments of ${money(adjustment_micros)}`,
    states_micros !== 0 && `without ${money(states_micros)} for saved states`,
  ];
  return notes.filter(Boolean).join(", ");
}

/** @param {Run} run */
function figures(run) {
  const done = number(run.episodes) + (run.planned_episodes ? ` of ${number(run.planned_episodes)}` : "");
  const extra = run.extra.episodes > 0 && `${number(run.extra.episodes)} more from resets and forks`;
  return h(
    "div.stats",
    {},
    stat("Episodes", done, [withoutReward(run), extra]),
    stat("Mean reward", meanReward(run, { run: run.id }), `of ${count(run.verified_rewards, "scored episode")}`),
    stat(COST, money(run.cost.amount_micros), aboutCost(run)),
    stat("Time", duration(secondsBetween(run.created_at, run.ended_at)), ["started ", time(run.created_at)]),
  );
}

/** @param {Desktop[]} desktops */
function screens(desktops) {
  const all = desktops.map((desktop) => {
    const watch = { onclick: () => openViewer(desktop, false), "aria-label": `Watch ${desktop.id}` };
    const screen = h("button.screen", watch, icon("desktop"), thumbnail(desktop));
    const caption = h("figcaption", {}, desktop.task ?? desktop.id, desktop.status === "paused" && " (paused)");
    return h("figure", { key: desktop.id }, screen, caption);
  });
  return card("At work now", null, h("div.screens", {}, all));
}

/** @param {Task[]} tasks @param {Run} run */
function taskTable(tasks, { id, copies, status }) {
  const best = Math.max(1, ...tasks.map((task) => task.mean_reward ?? 0));
  /** @param {Task} task */
  const note = ({ failure, claimed, episodes }) =>
    failure
      ? h("span.failure", {}, failure)
      : claimed && status === "running" && episodes < copies && "A worker claims its copies";
  return card(
    "Tasks",
    null,
    table(tasks, [
      ["Task", (task) => twoLines(task.name, note(task))],
      ["Network", ({ network }) => network !== "none" && networkName(network)],
      [
        "Mean reward",
        (task) =>
          h(
            "div.with-bar",
            {},
            bar("Mean reward", (task.mean_reward ?? 0) / best, "good"),
            meanReward(task, { run: id, task: task.name }),
          ),
      ],
      ["Episodes", (task) => progress(task.episodes, copies)],
      ["No reward", withoutReward],
      [COST, (task) => money(task.amount_micros), "number"],
    ]),
  );
}

/** @type {Page<{run: Run, episodes: ListEpisodesAnswer, desktops: Desktop[]}>} */
export const runPage = {
  title: "Run",
  events: [...RUN_EVENTS, "started", "paused", "resumed"],
  everyMs: 15_000,
  async load(query) {
    const run = await get(`/v1/runs/${encodeURIComponent(query.get("id") || "-")}`);
    const [episodes, desktops] = await Promise.all([
      get("/v1/episodes", { run: run.id, order: "newest", limit: PAGE_SIZE, after: query.get("after") }),
      run.status === "running" ? getAll("/v1/desktops", { run: run.id }) : [],
    ]);
    return { run, episodes, desktops };
  },
  view: ({ run, episodes, desktops }) => [
    heading(
      [h("bdi", {}, run.name || run.id), runStatus(run)],
      [
        h("a", { href: "#/runs" }, "Runs"),
        " / ",
        code(run.id),
        run.task_count > 0 && ` · ${count(run.task_count, "task")}, ${count(run.copies, "copy", "copies")} of each`,
      ],
      cancelButton(run),
    ),
    run.ended_reason && run.status !== "finished" && notice(run.status === "failed" ? "bad" : "", run.ended_reason),
    run.waiting_reason && notice("", `Its next desktop is waiting for ${run.waiting_reason}.`),
    figures(run),
    run.tasks && run.tasks.length > 0 && taskTable(run.tasks, run),
    desktops.length > 0 && screens(desktops),
    episodes.items.length > 0 && card("Episodes", null, episodeTable(episodes)),
  ],
};
