// Why an episode got its reward: how its command and its checker ended, and what they wrote.
/** @import {Episode, ScriptResult} from "../types.js" */
import { get } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { number, reward } from "../format.js";
import { attempt } from "../toast.js";
import { code, facts, notice } from "../widgets.js";

/** @param {ScriptResult} script */
export const ending = ({ timed_out, exit_code }) => (timed_out ? "ran out of time" : `exited with status ${exit_code}`);

/** @param {string} title @param {string | null | undefined} text */
const output = (title, text) => text && h("figure.output", {}, h("figcaption", {}, title), h("pre", {}, text));

/** @param {string} name @param {ScriptResult | null} script */
function scriptView(name, script) {
  if (!script) return null;
  return [
    h("strong", {}, `The ${name} ${ending(script)}`),
    script.stdout === null && h("small", {}, "Its output has made room for newer episodes'."),
    output("Standard output", script.stdout),
    output("Standard error", script.stderr),
  ];
}

/** @param {Episode} episode */
function episodeView({ parent, ...episode }) {
  return [
    episode.invalid_reason && notice("warn", `Invalid (${episode.invalid_cause}): ${episode.invalid_reason}`),
    facts([
      ["Desktop", code(episode.desktop)],
      ["Began", parent ? `after step ${parent.step} of episode ${parent.episode}` : "afresh"],
      ["Steps", number(episode.steps)],
      ["Reward", reward(episode.reward)],
    ]),
    scriptView("command", episode.command),
    episode.settled === false && notice("warn", "The desktop had not come to rest when it was scored."),
    output("Left out of the clean copy", episode.left_out?.join("\n")),
    scriptView("checker", episode.checker),
  ];
}

/** @param {number} id */
export function openEpisode(id) {
  return attempt(async () => {
    const episode = await get(`/v1/episodes/${id}`);
    openDialog({ title: `Episode ${id}`, isWide: true, body: () => episodeView(episode) });
  });
}
