/** @import {Page} from "../page.js" */
/** @import {Desktop, ListQueueAnswer} from "../types.js" */
import { getAll } from "../api.js";
import { h } from "../dom.js";
import { bytes, COST, count, money, number, roughDuration, secondsBetween, size } from "../format.js";
import { icon } from "../icons.js";
import { thumbnail } from "../thumbnails.js";
import { loadQueue, queueCard } from "../waiting.js";
import { badge, bar, button, chips, code, empty, facts, iconButton, notice, toneOf } from "../widgets.js";
import { confirmClose, openExtend, openPublish, openSave, pauseOrResume } from "./desktop_actions.js";
import { secondsLeft } from "./lifetime.js";
import { networkName } from "./network_fields.js";
import { episodeLink, loadCosts, origin, resourcesHeading } from "./resources.js";
import { openShare, openViewer } from "./share.js";
import { openCreate, openFork } from "./start_dialogs.js";

const PAUSE_CAUSES = { client: "on request", idle: "because it was idle", shutdown: "when the host shut down" };

/** By whichever ends it first: its lifetime, or lack of use. @param {Desktop} desktop */
function timeLeft(desktop) {
  const { last_used_at, ttl, idle_timeout, on_idle, paused_at } = desktop;
  const left = secondsLeft(desktop);
  const idleLeft = idle_timeout - secondsBetween(last_used_at, null);
  const spent = 1 - left / ttl;
  // The idle time of a desktop with a long command in progress seems to have run out, but has not begun.
  const idlesFirst = !paused_at && idleLeft > 0 && idleLeft < left - 1;
  const idle =
    idlesFirst && h("small", {}, ` (${on_idle === "pause" ? "pauses in " : ""}${roughDuration(idleLeft)} if idle)`);
  return { text: [roughDuration(left), idle], bar: bar("Lifetime used", spent, toneOf(spent)) };
}

/** @param {Desktop} desktop */
function pauseNotice({ paused_at, pause_cause, expires_at }) {
  if (!paused_at || !pause_cause) return null;
  const left = roughDuration(secondsBetween(null, expires_at));
  return h(
    "span.pause",
    {},
    icon("pause"),
    h("strong", {}, `Paused ${PAUSE_CAUSES[pause_cause]}`),
    `Closes in ${left} unless resumed`,
  );
}

/** @param {Desktop} desktop */
function networkLink({ id, network, network_bytes }) {
  const link = { href: `#/desktops/network?id=${id}`, title: "Its rules and connections" };
  return [h("a", link, networkName(network)), network_bytes > 0 && h("small", {}, ` (${bytes(network_bytes)})`)];
}

/** @param {Desktop} desktop @param {number} micros */
function desktopCard(desktop, micros) {
  const { id, status, frozen_reason } = desktop;
  const disabled = status !== "running";
  const isPaused = status === "paused";
  const left = timeLeft(desktop);
  const watch = { onclick: () => openViewer(desktop, false), disabled, title: "Watch", "aria-label": `Watch ${id}` };
  return h(
    "article.desktop.card",
    { key: id, "data-id": id, "aria-label": id },
    h("div.picture", {}, h("button.screen", watch, icon("desktop"), thumbnail(desktop)), pauseNotice(desktop)),
    left.bar,
    h(
      "div.about",
      {},
      h("h2", {}, code(id), frozen_reason ? badge("bad", "frozen") : badge(disabled ? "accent" : "good", status)),
      frozen_reason && notice("bad", `${frozen_reason}.`),
      h("p", {}, size(desktop), " · ", origin(desktop)),
      chips(desktop.labels),
      facts([
        ["Time left", left.text],
        ["Disk", bytes(desktop.disk_bytes)],
        ["Network", networkLink(desktop)],
        ["Episode", episodeLink(desktop)],
        [COST, money(micros)],
      ]),
    ),
    h(
      "footer.actions",
      {},
      isPaused
        ? button([icon("run"), "Resume"], () => pauseOrResume(desktop, "resume"), { key: "resume" })
        : button([icon("open"), "Open"], () => openViewer(desktop, true), {
            key: "open",
            disabled,
            title: "Use its mouse and keyboard",
          }),
      button([icon("fork"), "Fork"], () => openFork("desktop", desktop), { disabled }),
      h("span.spacer"),
      !isPaused && iconButton("pause", "Pause", () => pauseOrResume(desktop, "pause"), { key: "pause", disabled }),
      iconButton("link", "Share", () => openShare(desktop), { disabled: disabled && !isPaused }),
      iconButton("save", "Save", () => openSave(desktop), { disabled }),
      iconButton("image", "Publish", () => openPublish([desktop]), { disabled }),
      iconButton("clock", "Extend", () => openExtend(desktop), { disabled: disabled && !isPaused }),
      iconButton("close", "Close", () => confirmClose(desktop)),
    ),
  );
}

/** @param {Desktop[]} desktops */
function census(desktops) {
  const paused = desktops.filter(({ status }) => status === "paused").length;
  return count(desktops.length - paused, "live desktop") + (paused > 0 ? ` and ${number(paused)} paused` : "");
}

/** @type {Page<{desktops: Desktop[], queue: ListQueueAnswer, costs: Awaited<ReturnType<typeof loadCosts>>}>} */
export const desktopsPage = {
  title: "Desktops",
  events: [
    "started",
    "closed",
    "reset",
    "frozen",
    "thawed",
    "paused",
    "resumed",
    "network_changed",
    "queued",
    "refused",
  ],
  everyMs: 10_000,
  async load() {
    const [desktops, queue] = await Promise.all([getAll("/v1/desktops"), loadQueue()]);
    return { desktops, queue, costs: await loadCosts(desktops) };
  },
  view: ({ desktops, queue, costs }) => [
    resourcesHeading(`${census(desktops)}. Looking at one does not keep it alive.`),
    queueCard(queue),
    desktops.length > 0
      ? h(
          "div.desktops",
          {},
          desktops.map((desktop) => desktopCard(desktop, costs.get(desktop.id) ?? 0)),
        )
      : empty(
          "desktop",
          "No live desktops",
          "Those started here, with deskctl or through the API appear at once.",
          button("Start a desktop", () => openCreate()),
        ),
  ],
};
