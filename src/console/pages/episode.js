// One episode, and why it got its reward: its steps, what its scripts wrote, and how its siblings did.
/** @import {Page} from "../page.js" */
/** @import {Episode, Step} from "../types.js" */
/** @import {Relatives} from "./relatives.js" */
import { call, get, getAll } from "../api.js";
import { confirm } from "../dialog.js";
import { h } from "../dom.js";
import { bytes, count, duration, secondsBetween } from "../format.js";
import { linkToEpisode, linkToRun } from "../page.js";
import { forgetPictures } from "../pictures.js";
import { badge, button, code, heading, notice, time } from "../widgets.js";
import { EPISODE_EVENTS } from "./episodes.js";
import { loadForks, loadSiblings, relativesView } from "./relatives.js";
import { replay, stepName } from "./replay.js";
import { episodeStatus } from "./run_parts.js";
import { output, scriptCard } from "./script_output.js";

/** @type {{id: number, version: string, steps: Step[]} | null} They can be large, so each is read only until it ends. */
let kept = null;

/** One that was not recorded may still have steps from its parent. @param {Episode} episode */
async function loadSteps({ id, recording, parent }) {
  if (!recording && !parent) return [];
  const version = JSON.stringify(recording);
  if (kept?.id === id && kept.version === version) return kept.steps;
  const known = kept?.id === id && recording?.steps ? kept.steps : [];
  const running = known.findIndex(({ result }) => !result);
  const ended = running < 0 ? known : known.slice(0, running);
  const last = ended.at(-1);
  const after = last && `${last.episode}.${last.number}`;
  const steps = [...ended, ...(await getAll(`/v1/episodes/${String(id)}/steps`, { inherited: true, after }))];
  kept = { id, version, steps };
  return steps;
}

/** @param {Episode} episode */
function whereabouts({ run, task, desktop, parent, started_at, ended_at, steps }) {
  return [
    h("a", { href: "#/runs/episodes" }, "Episodes"),
    " / ",
    code(desktop),
    run && [" · ", h("a", { href: linkToRun(run) }, task ? `task: ${task}` : run)],
    parent && [
      " · from ",
      h(
        "a",
        { href: linkToEpisode(parent.episode, stepName(parent.episode, parent.step)) },
        `episode ${parent.episode}`,
      ),
      parent.step > 0 ? ` after step ${parent.step}` : " at its start",
    ],
    ` · ${count(steps, "step")} in ${duration(secondsBetween(started_at, ended_at))}`,
    ended_at && [" · ended ", time(ended_at)],
  ];
}

/** Here it has all its digits. @param {Episode} episode */
function exactReward({ reward }) {
  return reward !== null && h("div.reward", {}, h("small", {}, "Reward"), h("strong", {}, reward));
}

/** @param {Episode} episode */
function verdictNotices({ valid, reward, retried, invalid_cause, invalid_reason, settled }) {
  const again = retried ? " Its run tried again, and does not count it." : "";
  return [
    invalid_reason && notice("warn", `Invalid (${invalid_cause}): ${invalid_reason}.${again}`),
    valid && reward === null && notice("", "Its desktop was reset or closed before it was scored."),
    settled === false && notice("warn", "The desktop had not come to rest when it was scored."),
  ];
}

/** Says why steps are missing, if any are. @param {Episode} episode */
function recordingNotice({ recording, steps }) {
  if (!recording)
    return notice(
      "",
      'This episode was not recorded. To keep every step and screen, choose "Record" when you start a desktop or a run.',
    );
  if (recording.status === "cut")
    return notice(
      "warn",
      `The recording was cut after ${recording.steps} of ${count(steps, "step")}: ${recording.reason}.`,
    );
  if (recording.reason) return notice("warn", `The recording was interrupted: ${recording.reason}.`);
  if (recording.status === "complete" && steps === 0 && !recording.final_screenshot)
    return notice("", "The recording is empty: the episode had no step, and no checker ran.");
  if (recording.status === "deleted") return notice("", "The recording was deleted.");
  return recording.status === "expired" && notice("", "The recording has expired.");
}

/** @param {Episode} episode @param {Step[]} steps */
function inheritanceNotice({ parent, recording }, steps) {
  const lacking = parent ? parent.step - steps.filter(({ episode }) => episode === parent.episode).length : 0;
  const text = `The recording lacks ${count(lacking, "step")} that episode ${parent?.episode} took before the fork.`;
  return Boolean(recording?.steps) && lacking > 0 && notice("", text);
}

/** @param {Episode} episode */
function askToDelete({ id, ended_at }) {
  const text = `Its steps and screens go, for its forks too. ${ended_at ? "Its reward and its checker's output stay." : "It is recorded no further."}`;
  confirm(`Delete the recording of episode ${id}?`, text, "Delete recording", async () => {
    await call("DELETE", `/v1/episodes/${String(id)}/steps`);
    forgetPictures();
    return `Deleted the recording of episode ${id}`;
  });
}

/** @param {Episode} episode */
function recordingFooter(episode) {
  const { recording } = episode;
  if (!recording || ["deleted", "expired"].includes(recording.status)) return null;
  const expiry = recording.expires_at && [" and expires ", time(recording.expires_at)];
  return h(
    "div.actions",
    {},
    h("p.spacer", {}, `The recording takes ${bytes(recording.bytes)}`, expiry, "."),
    button("Delete recording", () => askToDelete(episode)),
  );
}

/** @param {Episode} episode */
function scripts({ command, checker, left_out, reward }) {
  const cards = [
    command && scriptCard("The task's command", command),
    checker && scriptCard("Checker", checker, output("Left out of the clean copy", left_out?.join("\n"))),
  ];
  return [
    cards.some(Boolean) && h("div.halves", {}, cards),
    reward !== null && !checker && h("p", {}, "No checker ran: the client gave the reward itself."),
  ];
}

/** @type {Page<{episode: Episode, steps: Step[], siblings: Relatives | null, forks: Relatives}>} */
export const episodePage = {
  title: "Episode",
  events: [...EPISODE_EVENTS, "recording_cut"],
  everyMs: 10_000,
  async load(query) {
    const episode = await get(`/v1/episodes/${encodeURIComponent(query.get("id") || "-")}`);
    const [steps, siblings, forks] = await Promise.all([loadSteps(episode), loadSiblings(episode), loadForks(episode)]);
    return { episode, steps, siblings, forks };
  },
  view: ({ episode, steps, siblings, forks }, query) => [
    heading(
      [`Episode ${episode.id}`, episodeStatus(episode), episode.extra && badge("", "extra")],
      whereabouts(episode),
      exactReward(episode),
    ),
    verdictNotices(episode),
    recordingNotice(episode),
    inheritanceNotice(episode, steps),
    replay(episode, steps, query),
    scripts(episode),
    relativesView(episode, siblings, forks),
    recordingFooter(episode),
  ],
};
