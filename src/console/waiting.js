// Starts that wait for room, and what for.
/** @import {ListQueueAnswer, QueuedStart} from "./types.js" */
import { asProblem, get } from "./api.js";
import { h } from "./dom.js";
import { count, duration, NOTHING, secondsBetween, sentence } from "./format.js";
import { sleep, turn } from "./pace.js";
import { linkToRun } from "./page.js";
import { table } from "./table.js";
import { card, code, twoLines } from "./widgets.js";

const SHOWN_MAX = 10;
const FIRST_LOOK_MS = 300;
const LOOK_EVERY_MS = 3000;

export const loadQueue = () => get("/v1/queue", { limit: SHOWN_MAX });

/** @param {QueuedStart} start */
function describe({ source, resumes, count: desktops, run }) {
  const what = resumes ? ["Resume ", code(source)] : [`${count(desktops, "desktop")} from `, code(source)];
  return twoLines(what, run && h("a", { href: linkToRun(run) }, run));
}

/** @param {ListQueueAnswer} queue */
export function queueCard({ items, next }) {
  if (items.length === 0) return null;
  return card(
    "Waiting to start",
    h("span.muted", {}, "Waiting costs nothing"),
    table(items, [
      ["Start", describe],
      ["Waiting for", ({ waiting_reason }) => sentence(waiting_reason ?? NOTHING)],
      ["Waited", ({ queued_at }) => duration(secondsBetween(queued_at, null)), "number"],
      ["Gives up in", ({ expires_at }) => expires_at && duration(secondsBetween(null, expires_at)), "number"],
    ]),
    next && h("footer", {}, `These are the oldest ${SHOWN_MAX}. "deskctl queue" lists them all.`),
  );
}

/**
 * Until `answer` has come, tells what the start that was sent under `key` waits for, or null while it does not.
 * @template T @param {Promise<T>} answer @param {string} key @param {(reason: string | null) => void} tell
 */
export async function followWait(answer, key, tell) {
  let isAnswered = false;
  async function look() {
    for (await sleep(FIRST_LOOK_MS); !isAnswered; await sleep(LOOK_EVERY_MS).then(turn)) {
      const queue = await get("/v1/queue", { idempotency_key: key }).catch(asProblem);
      if (!isAnswered && "items" in queue) tell(queue.items[0]?.waiting_reason ?? null);
    }
  }
  look();
  try {
    return await answer;
  } finally {
    isAnswered = true;
    tell(null);
  }
}
