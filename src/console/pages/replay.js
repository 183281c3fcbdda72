// An episode's recording, a step at a time. The address has the `step` on show, and which `side` of it.
/** @import {IconName} from "../icons.js" */
/** @import {Episode, Step} from "../types.js" */
import { h } from "../dom.js";
import { duration, number, secondsBetween } from "../format.js";
import { changeView } from "../page.js";
import { noPicture, picture } from "../pictures.js";
import { badge, button, card, iconButton } from "../widgets.js";
import { pointerMarks, stepDetails } from "./step_view.js";
import { hasFailed, summarizeStep } from "./step_words.js";

/** @typedef {{name: string, step?: Step, before: string | null, after: string | null}} Stop A step, or the last screen. */

const LISTED_MAX = 200;

/** @param {number} episode @param {number} step */
export const stepName = (episode, step) => `${episode}.${step}`;

/** @param {Episode} episode @param {Step[]} steps @returns {Stop[]} */
function stopsOf({ recording }, steps) {
  const stops = steps.map((step) => ({
    name: stepName(step.episode, step.number),
    step,
    before: step.observation,
    after: step.screenshot,
  }));
  const after = recording?.final_screenshot;
  return after ? [...stops, { name: "end", before: null, after }] : stops;
}

/** @type {Element | null} */
let revealed = null;

/** Scrolls the list, and not the page, to a step that has just come on show. */
function reveal() {
  const row = document.querySelector(".steps [aria-current]");
  const list = row?.parentElement;
  if (!(row instanceof HTMLElement) || !list || row === revealed) return;
  revealed = row;
  list.scrollTop = row.offsetTop - (list.clientHeight - row.offsetHeight) / 2;
  if (list.contains(document.activeElement)) row.focus({ preventScroll: true });
}

class Replay {
  #episode;
  #query;
  #stops;
  #index;

  /** @param {Episode} episode @param {Stop[]} stops @param {URLSearchParams} query */
  constructor(episode, stops, query) {
    this.#episode = episode;
    this.#query = query;
    this.#stops = stops;
    const asked = stops.findIndex(({ name }) => name === query.get("step"));
    const firstOwn = stops.findIndex(({ step }) => !step || step.episode === episode.id);
    this.#index = [asked, firstOwn].find((index) => index >= 0) ?? stops.length - 1;
  }

  /** @param {number} index */
  #go(index) {
    const stop = this.#stops[index];
    if (stop) changeView(this.#query, "step", stop.name);
  }

  /** The side that was chosen, unless only the other has a picture. @param {Stop} stop */
  #side({ before, after }) {
    return after && (!before || this.#query.get("side") === "after") ? "after" : "before";
  }

  /** @param {Step} [step] */
  #title(step) {
    if (!step) return this.#episode.ended_at ? "The last screen" : "The latest screen";
    const isOwn = step.episode === this.#episode.id;
    return `Step ${number(step.number)} of ${isOwn ? number(this.#episode.steps) : `episode ${step.episode}`}`;
  }

  /** @param {Stop} stop */
  #controls(stop) {
    /** @param {"before" | "after"} side @param {string} label */
    const sideButton = (side, label) =>
      button(label, () => changeView(this.#query, "side", side), {
        "aria-pressed": String(side === this.#side(stop)),
        "aria-keyshortcuts": side[0],
      });
    /** @param {IconName} name @param {string} label @param {string} key @param {number} index */
    const move = (name, label, key, index) =>
      iconButton(name, label, () => this.#go(index), { "aria-keyshortcuts": key });
    return [
      stop.before && stop.after && h("div.segments", {}, sideButton("before", "Before"), sideButton("after", "After")),
      this.#stops.length > 1 && [
        move("first", "First step", "Home", 0),
        move("previous", "Previous step", "ArrowLeft", this.#index - 1),
        move("next", "Next step", "ArrowRight", this.#index + 1),
        move("last", "Last step", "End", this.#stops.length - 1),
      ],
    ];
  }

  /** @param {Step | undefined} step @param {"before" | "after"} side */
  #caption(step, side) {
    if (!step) return this.#episode.checker ? "The screen as the checker began" : "The last picture that a caller got";
    return side === "after"
      ? "The picture that this step answered with"
      : `The last picture that the ${step.by} got before this step`;
  }

  /** @param {Stop} stop */
  #screen(stop) {
    const side = this.#side(stop);
    const path = stop[side];
    const marks = stop.step && (side === "before" || !stop.before) && pointerMarks(stop.step);
    if (!path && !marks) return null;
    const near = [this.#stops[this.#index + 1], this.#stops[this.#index - 1]].map((each) => each?.[this.#side(each)]);
    const caption = this.#caption(stop.step, side);
    return h(
      "figure",
      {},
      h("div.frame", {}, path ? picture(path, "asked", caption) : noPicture("No picture was asked for"), marks),
      path && h("figcaption", {}, caption),
      near.map((each) => each && picture(each, "ahead")),
    );
  }

  /** @param {Stop} stop @param {number} index */
  #row({ name, step }, index) {
    const isCurrent = index === this.#index;
    const attributes = {
      key: name,
      type: "button",
      class: step && step.episode !== this.#episode.id && "inherited",
      tabindex: isCurrent ? 0 : -1,
      "aria-current": isCurrent && "step",
      onclick: () => this.#go(index),
    };
    if (!step) return h("button", attributes, h("small"), h("span", {}, this.#title()));
    return h(
      "button",
      attributes,
      h("small", {}, step.number),
      h("span", {}, summarizeStep(step)),
      step.by === "viewer" && badge("accent", "viewer"),
      hasFailed(step) && badge("warn", "failed"),
    );
  }

  /** A long recording is listed in parts. */
  #list() {
    const from = this.#index - (this.#index % LISTED_MAX);
    const to = from + LISTED_MAX;
    const isForked = this.#stops[0]?.step && this.#stops[0].step.episode !== this.#episode.id;
    const rows = this.#stops.slice(from, to).map((stop, offset, part) => {
      const owner = stop.step?.episode ?? this.#episode.id;
      const isFirst = offset === 0 || part[offset - 1]?.step?.episode !== owner;
      const title = owner === this.#episode.id ? "This episode" : `From episode ${owner}`;
      return [isForked && isFirst && h("h3", { key: owner }, title), this.#row(stop, from + offset)];
    });
    return h(
      "div.steps",
      { role: "group", "aria-label": "Steps" },
      from > 0 && button("Earlier steps", () => this.#go(from - 1), { key: "earlier" }),
      rows,
      to < this.#stops.length && button("Later steps", () => this.#go(to), { key: "later" }),
    );
  }

  view() {
    const stop = this.#stops[this.#index];
    if (!stop) return null;
    const { step } = stop;
    queueMicrotask(reveal);
    const since = step?.episode === this.#episode.id && secondsBetween(this.#episode.started_at, step.at);
    return card(
      [
        h("span", { "aria-live": "polite" }, this.#title(step)),
        since !== false && h("small", {}, ` at ${duration(since)}`),
      ],
      this.#controls(stop),
      h(
        "div.replay",
        {},
        h("div.stage", {}, this.#screen(stop), step && stepDetails(step)),
        this.#stops.length > 1 && this.#list(),
      ),
    );
  }
}

/** Null if there is nothing to step through. @param {Episode} episode @param {Step[]} steps @param {URLSearchParams} query */
export const replay = (episode, steps, query) => new Replay(episode, stopsOf(episode, steps), query).view();
