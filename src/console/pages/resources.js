// What the pages of desktops, states, images and closed desktops share.
/** @import {View} from "../dom.js" */
/** @import {Desktop, State} from "../types.js" */
import { get } from "../api.js";
import { h } from "../dom.js";
import { linkToEpisode, linkToRun } from "../page.js";
import { code, heading, newButton, tabs } from "../widgets.js";
import { openCreate } from "./start_dialogs.js";

/** @param {string} summary @param {View} [action] */
export function resourcesHeading(summary, action) {
  return [
    heading(
      "Desktops",
      summary,
      action,
      newButton("New desktop", () => openCreate()),
    ),
    tabs({
      "/desktops": "Live",
      "/desktops/states": "Saved states",
      "/desktops/images": "Images",
      "/desktops/closed": "Closed",
    }),
  ];
}

/** Returns what each has cost, up to this moment, by id. @param {(Desktop | State)[]} resources */
export async function loadCosts(resources) {
  const [from] = resources.map(({ created_at }) => created_at).sort();
  const usage = from ? await get("/v1/usage", { group_by: ["resource"], from }) : null;
  return new Map(usage?.items.map((item) => [item.resource, item.amount_micros]));
}

/** @param {Desktop} desktop */
export function episodeLink({ episode, record }) {
  return episode ? h("a", { href: linkToEpisode(episode) }, episode, record && " (recorded)") : null;
}

/** @param {Desktop} desktop */
export function origin({ image, parent, run, task }) {
  if (run) return h("a", { href: linkToRun(run) }, task ? `task: ${task}` : run);
  return parent ? ["from ", code(parent)] : `image ${image}`;
}
