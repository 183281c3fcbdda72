// Follows the event stream while the tab is in view. EventSource cannot send a key, so this reads it with fetch.
/** @import {Event as HostEvent} from "./types.js" */
import { Problem, request, WHOLE_HOST } from "./api.js";
import { sleep, turn } from "./pace.js";
import { session } from "./session.js";

const RETRY_MIN_MS = 1000;
const RETRY_MAX_MS = 15_000;
/** deskd sends a heartbeat every 10 s, so a stream that is quiet for this long is dead. */
const SILENCE_MS = 15_000;

/** @param {Response} response */
async function* linesOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

/**
 * @param {(event: HostEvent) => void} onEvent
 * @param {(whyLost: string | null) => void} onConnection is given null when the stream has opened
 */
export async function followEvents(onEvent, onConnection) {
  let lastId = "";
  let retryMs = RETRY_MIN_MS;
  let shown = new AbortController();
  // A browser allows a host six connections, which hidden tabs must not use up.
  document.addEventListener("visibilitychange", () => document.hidden && shown.abort());

  while (!session.ended.aborted) {
    shown = new AbortController();
    const signal = AbortSignal.any([shown.signal, session.ended]);
    const headers = { "Last-Event-ID": lastId };
    let whyLost = "The connection to deskd is lost.";
    try {
      const options = { query: WHOLE_HOST, headers, signal, silenceMs: SILENCE_MS };
      const response = await request("GET", "/v1/events", options);
      retryMs = RETRY_MIN_MS;
      onConnection(null);
      for await (const line of linesOf(response)) {
        if (line.startsWith("id: ")) lastId = line.slice("id: ".length);
        if (line.startsWith("data: ")) onEvent(JSON.parse(line.slice("data: ".length)));
      }
    } catch (error) {
      // However the stream ended, the cure is to open it again.
      if (error instanceof Problem) whyLost = error.message;
    }
    if (!signal.aborted) {
      onConnection(whyLost);
      await sleep(retryMs);
      retryMs = Math.min(2 * retryMs, RETRY_MAX_MS);
    }
    await turn();
  }
}
