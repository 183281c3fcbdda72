// The episodes that have ended: all the workspace's, or those of a run, a task or a parent.
/** @import {Page} from "../page.js" */
/** @import {Episode, ListEpisodesAnswer} from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, number, reward, secondsBetween } from "../format.js";
import { linkToEpisode, linkToRun, PAGE_SIZE } from "../page.js";
import { pager, table } from "../table.js";
import { badge, code, empty, heading, time, twoLines } from "../widgets.js";
import { episodeStatus, runTabs } from "./run_parts.js";
import { ending } from "./script_output.js";

export const EPISODE_EVENTS = ["verified", "reset", "closed"];

/** @param {Episode} episode */
function verdict(episode) {
  const { extra, recorded, command, invalid_reason } = episode;
  const failure = command && (command.exit_code !== 0 || command.timed_out) && `the command ${ending(command)}`;
  const reason = h("span", {}, invalid_reason ?? failure);
  const marks = [episodeStatus(episode), extra && badge("", "extra"), recorded && badge("", "recorded")];
  return h("div.reason", {}, marks, reason);
}

/** @param {Episode} episode */
function rewardLink({ id, reward: value }) {
  return value === null ? reward(value) : h("a", { href: linkToEpisode(id), title: String(value) }, reward(value));
}

/** @param {ListEpisodesAnswer} episodes */
export function episodeTable({ items, next }) {
  return [
    table(items, [
      ["Episode", ({ id, desktop }) => twoLines(h("a", { href: linkToEpisode(id) }, `Episode ${id}`), code(desktop))],
      ["Task", (episode) => episode.task],
      ["Verdict", verdict],
      ["Ended", (episode) => episode.ended_at && time(episode.ended_at)],
      ["Steps", (episode) => number(episode.steps), "number"],
      ["Took", (episode) => duration(secondsBetween(episode.started_at, episode.ended_at)), "number"],
      ["Reward", rewardLink, "number"],
    ]),
    pager(next),
  ];
}

/** @param {URLSearchParams} query */
function readFilter(query) {
  /** @param {string} name */
  const numberIn = (name) => (query.has(name) ? Number(query.get(name)) : null);
  return {
    run: query.get("run"),
    task: query.get("task"),
    parent: numberIn("parent"),
    parent_step: numberIn("parent_step"),
  };
}

/** @param {ReturnType<typeof readFilter>} filter */
function describeFilter({ run, task, parent, parent_step }) {
  if (!run && !parent) return "Those that have ended, in a run or not.";
  return [
    "Only those",
    task && [" of the task ", h("bdi", {}, `"${task}"`)],
    run && [" in the run ", h("a", { href: linkToRun(run) }, run)],
    parent ? [" that began from ", h("a", { href: linkToEpisode(parent) }, `episode ${parent}`)] : null,
    parent_step !== null && `, after step ${parent_step}`,
    ".",
  ];
}

/** @type {Page<ListEpisodesAnswer>} */
export const episodesPage = {
  title: "Episodes",
  events: EPISODE_EVENTS,
  load: (query) =>
    get("/v1/episodes", { ...readFilter(query), order: "newest", limit: PAGE_SIZE, after: query.get("after") }),
  view: (episodes, query) => [
    heading("Episodes", describeFilter(readFilter(query))),
    runTabs(),
    episodes.items.length === 0
      ? empty(
          "run",
          "No episode has ended yet",
          "One lasts from a desktop's start or reset until it is scored or closed.",
        )
      : h("div.card", {}, episodeTable(episodes)),
  ],
};
