// What the pages of runs and episodes share.
/** @import {Episode, ExtraScore, Run} from "../types.js" */
/** @import {Tone} from "../widgets.js" */
import { call } from "../api.js";
import { confirm } from "../dialog.js";
import { h } from "../dom.js";
import { number, reward } from "../format.js";
import { linkToEpisodes } from "../page.js";
import { badge, bar, button, tabs } from "../widgets.js";

export const RUN_EVENTS = ["run_started", "run_ended", "verified", "closed", "queued", "admission_changed"];

export const runTabs = () => tabs({ "/runs": "Runs", "/runs/episodes": "Episodes" });

/** @type {Record<string, Tone>} */
const TONES = { running: "accent", failed: "bad" };

/** Green only if every episode that it had or planned has a reward. @param {Run} run */
export function runStatus({ status, episodes, planned_episodes, verified_rewards }) {
  const isWhole = status === "finished" && verified_rewards === Math.max(episodes, planned_episodes, 1);
  return badge(isWhole ? "good" : (TONES[status] ?? ""), status);
}

/** Links to the episodes behind it. @param {ExtraScore} score @param {{run: string, task?: string}} filter */
export function meanReward({ episodes, mean_reward }, filter) {
  const text = reward(mean_reward);
  return episodes === 0 ? text : h("a", { href: linkToEpisodes(filter), title: mean_reward }, text);
}

/** The episodes of a run or a task that its mean reward leaves out. @param {ExtraScore} score */
export function withoutReward({ episodes, valid_episodes, verified_rewards }) {
  const marks = [
    episodes > valid_episodes && badge("warn", `${number(episodes - valid_episodes)} invalid`),
    valid_episodes > verified_rewards && badge("", `${number(valid_episodes - verified_rewards)} unscored`),
  ];
  return marks.some(Boolean) && h("div.chips", {}, marks);
}

/** @param {Episode} episode */
export function episodeStatus({ valid, retried, reward: value }) {
  if (valid === null) return badge("accent", "open");
  if (!valid) return badge("warn", retried ? "retried" : "invalid");
  return value === null ? badge("", "unscored") : badge("good", "scored");
}

/** A run without tasks has no plan to measure against. @param {number} done @param {number} planned */
export function progress(done, planned) {
  if (planned === 0) return number(done);
  return h("div.with-bar", {}, bar("Episodes done", done / planned), `${number(done)} of ${number(planned)}`);
}

/** @param {Run} run */
export function cancelButton({ id, name, status }) {
  const cancel = async () => {
    await call("DELETE", `/v1/runs/${id}`);
    return `Cancelled ${id}`;
  };
  const ask = () =>
    confirm(`Cancel ${name || id}?`, "Its desktops close. The rewards so far are kept.", "Cancel run", cancel);
  return status === "running" && button("Cancel", ask);
}
