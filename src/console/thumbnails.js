// Paints the screens of the desktops that are in view, the stalest first. Looking is not use, so none is kept alive.
/** @import {Desktop, ScreenshotQuery} from "./types.js" */
import { getBlob } from "./api.js";
import { h } from "./dom.js";
import { sleep, turn } from "./pace.js";
import { session } from "./session.js";

const WIDTH_MAX = 1280;
const FRESH_FOR_MS = 3000;
const IDLE_MS = 250;

/** @type {WeakMap<HTMLCanvasElement, number>} */
const paintedAt = new WeakMap();

/** @param {Desktop} desktop */
export const thumbnail = ({ id, status }) => h("canvas", { key: id, "data-desktop": status === "running" && id });

/** @param {HTMLCanvasElement} canvas */
const ageMs = (canvas) => Date.now() - (paintedAt.get(canvas) ?? 0);

/** @param {HTMLCanvasElement} canvas */
function isDue(canvas) {
  const { top, bottom } = canvas.getBoundingClientRect();
  return canvas.dataset.desktop && bottom > 0 && top < innerHeight && ageMs(canvas) > FRESH_FOR_MS;
}

const stalest = () => [...document.querySelectorAll("canvas")].filter(isDue).sort((a, b) => ageMs(b) - ageMs(a))[0];

/** @param {HTMLCanvasElement} canvas */
async function paint(canvas) {
  paintedAt.set(canvas, Date.now());
  const width = Math.min(Math.round(canvas.clientWidth * devicePixelRatio), WIDTH_MAX);
  /** @type {ScreenshotQuery} */
  const query = { format: "jpeg", width, touch: false };
  // If the desktop has closed or is busy, its last picture stays and the page tells the rest.
  const picture = await getBlob(`/v1/desktops/${canvas.dataset.desktop}/screenshot`, query)
    .then(createImageBitmap)
    .catch(() => null);
  if (!picture) return;
  canvas.width = picture.width;
  canvas.height = picture.height;
  canvas.getContext("2d")?.drawImage(picture, 0, 0);
  picture.close();
}

export async function keepThumbnailsFresh() {
  while (!session.ended.aborted) {
    await turn();
    const canvas = stalest();
    // One desktop that is slow to answer must not hold up the others for long.
    await (canvas ? Promise.race([paint(canvas), sleep(FRESH_FOR_MS)]) : sleep(IDLE_MS));
  }
}
