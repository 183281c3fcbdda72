// Line drawings on a grid of 16, in the colour of the text.
import { h } from "./dom.js";

const PATHS = {
  alert: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.1",
  chart: "M2 14h12M4 11V8M8 11V3M12 11V6",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 5v3l2 1.5",
  close: "m4 4 8 8M12 4l-8 8",
  desktop: "M2 3h12v8H2zM5.5 14h5M8 11v3",
  download: "M8 2v8M5 7.5l3 3 3-3M2.5 11.5V14h11v-2.5",
  first: "M4 3.5v9M12 3.5 7.5 8l4.5 4.5",
  fork: "M5.5 5.5H14V14H5.5zM10.5 3V2H2v8.5h1",
  globe: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M2 8h12M8 2c-3.2 3.3-3.2 8.7 0 12M8 2c3.2 3.3 3.2 8.7 0 12",
  host: "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.75h.1M4.5 11.25h.1",
  image: "M8 2 14 5.2 8 8.4 2 5.2zM2 8.2l6 3.2 6-3.2M2 11l6 3.2 6-3.2",
  key: "M5 8a3 3 0 1 0 0 6 3 3 0 0 0 0-6M7.2 8.8 13.5 2.5M11.5 4.5l2 2",
  keyboard: "M1.5 4h13v8h-13zM4.5 6.5h.1M8 6.5h.1M11.5 6.5h.1M5.5 9.5h5",
  last: "M12 3.5v9M4 3.5 8.5 8 4 12.5",
  leave: "M6 2.5H2.5v11H6M6.5 8H14M11 5l3 3-3 3",
  link: "M6.5 9.5l3-3M7.5 4.5l1-1a2.8 2.8 0 0 1 4 4l-1 1M8.5 11.5l-1 1a2.8 2.8 0 0 1-4-4l1-1",
  list: "M5.5 4H14M5.5 8H14M5.5 12H14M2.2 4h.1M2.2 8h.1M2.2 12h.1",
  next: "M6 3.5 10.5 8 6 12.5",
  open: "M9.5 2.5h4v4M13.5 2.5l-6 6M12 9.5v4H2.5V4h4",
  pause: "M5.5 3v10M10.5 3v10",
  plus: "M8 3v10M3 8h10",
  previous: "M10 3.5 5.5 8l4.5 4.5",
  run: "M4 2.5v11L13 8z",
  save: "M4 2h8v12l-4-3-4 3z",
  team: "M2.5 2.5h4v4h-4zM9.5 2.5h4v4h-4zM2.5 9.5h4v4h-4zM9.5 9.5h4v4h-4z",
  theme: "M13.5 9.5A5.8 5.8 0 1 1 6.5 2.5a5 5 0 0 0 7 7",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  return h("svg.icon", { viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
}
