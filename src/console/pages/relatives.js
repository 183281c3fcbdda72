// The episodes to compare one with: those that began as it did, and those that began from it.
/** @import {Episode} from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { count, reward } from "../format.js";
import { linkToEpisode, linkToEpisodes } from "../page.js";
import { lastScreenOf, noPicture, picture } from "../pictures.js";
import { card } from "../widgets.js";
import { episodeStatus } from "./run_parts.js";

/** @typedef {{title: string, filter: Record<string, string | number>, episodes: Episode[], isWhole: boolean}} Relatives */

const SHOWN_MAX = 24;

/** @param {string} title @param {Relatives["filter"]} filter @returns {Promise<Relatives>} */
async function load(title, filter) {
  const { items, next } = await get("/v1/episodes", { ...filter, limit: SHOWN_MAX });
  return { title, filter, episodes: items, isWhole: !next };
}

/** The copies of a run's task all begin from its capture, which is no episode's step. @param {Episode} episode */
export async function loadSiblings({ run, task, extra, parent }) {
  if (run && task && !extra) {
    const copies = await load("Copies of this task", { run, task });
    return { ...copies, episodes: copies.episodes.filter((each) => !each.extra) };
  }
  return parent && load("Forks from the same step", { parent: parent.episode, parent_step: parent.step });
}

/** @param {Episode} episode */
export const loadForks = ({ id }) => load("Forks of this episode", { parent: id });

/** @param {Episode} episode @param {Episode} shown */
function screenOf({ id, recorded }, shown) {
  if (!recorded) return noPicture("Not recorded");
  // The last screen of an open episode is still to come.
  return id === shown.id && !shown.ended_at ? noPicture("Still open") : picture(lastScreenOf(id), "aside");
}

/** @param {Episode} episode @param {Episode} shown @param {boolean} withScreen */
function tile(episode, shown, withScreen) {
  const { id, parent, steps, invalid_reason } = episode;
  const link = { key: id, href: linkToEpisode(id), "aria-current": id === shown.id && "page" };
  return h(
    "a.relative",
    { ...link, onclick: () => scrollTo(0, 0) },
    withScreen && h("div.frame", {}, screenOf(episode, shown)),
    h(
      "div.about",
      {},
      h("span", {}, `Episode ${id}`),
      episode.reward === null ? episodeStatus(episode) : h("strong", { title: episode.reward }, reward(episode.reward)),
      h(
        "small",
        {},
        invalid_reason ?? count(steps, "step"),
        parent?.episode === shown.id && `, from step ${parent.step}`,
      ),
    ),
  );
}

/** Side by side, the best reward first. @param {Relatives} relatives @param {Episode} shown @param {Episode[]} also */
function relativesCard({ title, filter, episodes, isWhole }, shown, ...also) {
  const others = episodes.filter(({ id }) => id !== shown.id);
  if (others.length === 0) return null;
  /** @param {Episode} episode */
  const rank = (episode) => episode.reward ?? -Number.MAX_VALUE;
  const all = [...others, ...also].sort((a, b) => rank(b) - rank(a) || a.id - b.id);
  const withScreens = all.some(({ recorded }) => recorded);
  return card(
    title,
    !isWhole && [h("small", {}, "The first to end"), h("a.button", { href: linkToEpisodes(filter) }, "List them all")],
    h(
      "div.screens.relatives",
      {},
      all.map((episode) => tile(episode, shown, withScreens)),
    ),
  );
}

/** @param {Episode} shown @param {Relatives | null} siblings @param {Relatives} forks */
export const relativesView = (shown, siblings, forks) => [
  siblings && relativesCard(siblings, shown, shown),
  relativesCard(forks, shown),
];
