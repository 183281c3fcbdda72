// The console shares its key's rates with the programs that do the work. So what the user did not just ask for waits
// its turn: it takes a quarter of the rate at most, nothing while the tab is hidden, and nothing during a Retry-After.

const SHARE = 1 / 4;
const GAP_MIN_MS = 250;
const REQUESTS_OWED_MAX = 4;

let gapMs = GAP_MIN_MS;
let freeAt = 0;
let line = Promise.resolve();

/** @param {number} ms @returns {Promise<void>} */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** @param {number} requests may be Infinity */
export function setRatePerMinute(requests) {
  const formerGapMs = gapMs;
  gapMs = Math.max(GAP_MIN_MS, 60_000 / (Math.max(requests, 1) * SHARE));
  // What was owed at a slower rate, which can be minutes, is void once that is raised.
  if (gapMs < formerGapMs) freeAt = 0;
}

export function countRequest() {
  const now = performance.now();
  freeAt = Math.max(freeAt, Math.min(Math.max(freeAt, now) + gapMs, now + REQUESTS_OWED_MAX * gapMs));
}

/** @param {number} seconds */
export function backOff(seconds) {
  freeAt = Math.max(freeAt, performance.now() + 1000 * seconds + gapMs);
}

async function untilFree() {
  // The caller ahead counts its requests first.
  await sleep(0);
  while (document.hidden || performance.now() < freeAt) {
    if (!document.hidden) await sleep(Math.min(freeAt - performance.now(), GAP_MIN_MS));
    else await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/** Resolves, in the order of asking, when a request in the background may go. */
export function turn() {
  line = line.then(untilFree);
  return line;
}
