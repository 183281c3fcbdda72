// The pictures of recordings. They need the key, so they are fetched here and shown from memory.
//
// A picture that is not here yet is drawn as a placeholder that names it, and only what the document still names is
// fetched. The one that the user has stepped to goes at once. All others wait for their turn.
/** @import {Episode} from "./types.js" */
import { asProblem, callUnchecked, getBlob } from "./api.js";
import { h } from "./dom.js";
import { sentence } from "./format.js";
import { sleep, turn } from "./pace.js";
import { redraw } from "./page.js";

/** @typedef {{url?: string, absence?: string}} Held It has neither while it is on its way. */
/** @typedef {"asked" | "ahead" | "aside"} Need On show; a step away from that; or wanted once it is scrolled to. */

const HELD_MAX = 200;
// A key that is held down passes over steps faster than this, and so fetches none of their pictures.
const DWELL_MS = 120;
const RETRY_MS = 3000;

/** @type {Map<string, Held>} By source, the one that was drawn last at the end. */
const held = new Map();
/** @type {Set<boolean>} Which of the two loops run, by whether they wait for turns. */
const running = new Set();

/** A source that stands for an episode's last screen, whose path is not in lists. @param {number} id */
export const lastScreenOf = (id) => `/v1/episodes/${id}`;

/** @param {string} source @returns {Promise<Held>} */
async function download(source) {
  if (source.includes("/pictures/")) {
    const path = /** @type {`/v1/episodes/${string}/pictures/${string}`} */ (source);
    return { url: URL.createObjectURL(await getBlob(path)) };
  }
  /** @type {Episode} */
  const { recording } = await callUnchecked("GET", source);
  if (!recording?.final_screenshot)
    return { absence: recording?.status === "complete" ? "No picture" : `Recording ${recording?.status}` };
  await turn();
  return download(recording.final_screenshot);
}

/** @param {string} source */
function forget(source) {
  URL.revokeObjectURL(held.get(source)?.url ?? "");
  held.delete(source);
}

export const forgetPictures = () => [...held.keys()].forEach(forget);

/** A failure that may pass is shown for a while, and then tried again. @param {string} source */
async function load(source) {
  held.set(source, {});
  try {
    held.set(source, await download(source));
    redraw();
  } catch (error) {
    const { code, message } = asProblem(error);
    held.set(source, { absence: sentence(message) });
    redraw();
    if (code === "not_found") return;
    await sleep(RETRY_MS);
    await turn();
    forget(source);
  }
  [...held.keys()].slice(0, -HELD_MAX).forEach(forget);
}

/** @param {Element} element */
function isInView(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

/** @param {boolean} inTurn */
function nextSource(inTurn) {
  return [...document.querySelectorAll(inTurn ? ".no-picture:not(.asked)" : ".no-picture.asked")]
    .filter((element) => !element.matches(".aside") || isInView(element))
    .map((element) => element.getAttribute("data-source"))
    .find((source) => source && !held.has(source));
}

/** Until none is wanted. @param {boolean} inTurn */
async function loadWanted(inTurn) {
  if (running.has(inTurn)) return;
  running.add(inTurn);
  // The placeholder that began this has yet to be drawn.
  await sleep(0);
  for (let source; (source = nextSource(inTurn));) {
    await sleep(DWELL_MS);
    if (inTurn) await turn();
    if (nextSource(inTurn) === source) await load(source);
  }
  running.delete(inTurn);
}

/** Stands where there is nothing to show. @param {string} why */
export const noPicture = (why) => h("div.no-picture", {}, why);

/** @param {string} source a picture's path, or what lastScreenOf gives @param {Need} need @param {string} [description] */
export function picture(source, need, description = "") {
  const entry = held.get(source);
  if (entry && held.delete(source)) held.set(source, entry);
  else loadWanted(need !== "asked");
  const hidden = need === "ahead";
  if (entry?.url) return h("img", { src: entry.url, alt: description, hidden });
  const spinner = h("div.loading", { role: "progressbar", "aria-label": "Loading" });
  return h("div.no-picture", { class: need, "data-source": source, hidden }, entry?.absence ?? spinner);
}
