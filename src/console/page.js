// What a page is, and how pages link to each other. All that a page is asked to show is in the address, after "#".
/** @import {View} from "./dom.js" */

/**
 * @template T
 * @typedef {object} Page
 * @property {string} title
 * @property {(query: URLSearchParams) => Promise<T>} load
 * @property {(data: T, query: URLSearchParams) => View} view is called every second, so it may show the time
 * @property {string[]} events the types that make its data stale
 * @property {number} [everyMs] how often it is read without an event
 * @property {boolean} [spansHost] whether it shows more than the chosen workspace
 */

export const PAGE_SIZE = 50;

const ADDRESS_REST_MS = 200;

export function currentPlace() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path || "/desktops", query: new URLSearchParams(query) };
}

/** A link to this page with some of its parameters changed. @param {Record<string, string | null>} changes */
export function linkWith(changes) {
  const { path, query } = currentPlace();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) query.delete(name);
    else query.set(name, value);
  }
  return query.size ? `#${path}?${query}` : `#${path}`;
}

/** @param {string} id */
export const linkToRun = (id) => `#/runs/show?id=${encodeURIComponent(id)}`;

/** @param {number} id @param {string} [step] */
export const linkToEpisode = (id, step) => `#/runs/episode?id=${id}${step ? `&step=${step}` : ""}`;

/** @param {Record<string, string | number>} filter */
export const linkToEpisodes = (filter) =>
  `#/runs/episodes?${new URLSearchParams(Object.entries(filter).map(([name, value]) => [name, String(value)]))}`;

let addressTimer = 0;

/**
 * Sets a parameter of the view's `query` that needs no new data, and makes no entry in the history. The address follows
 * once the user rests, since browsers refuse changes to it at the rate at which a key repeats.
 * @param {URLSearchParams} query @param {string} name @param {string} value
 */
export function changeView(query, name, value) {
  query.set(name, value);
  redraw();
  const { hash } = location;
  const follow = () => location.hash === hash && history.replaceState(null, "", `#${currentPlace().path}?${query}`);
  clearTimeout(addressTimer);
  addressTimer = setTimeout(follow, ADDRESS_REST_MS);
}

/** Has what is on show drawn now, and not only at the next second. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

/** Has what is on show read again, after the user changed something. */
export function refresh() {
  dispatchEvent(new Event("refresh"));
}
