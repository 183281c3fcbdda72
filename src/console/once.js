// Requests that make something, sent so that a lost answer never makes it twice.
//
// All tries share one Idempotency-Key until one is known to have succeeded, so deskd carries out at most one of them.
// If the request was edited after a try whose answer was lost, deskd is first asked what became of that try.
/** @import {Entered, Options, PartOf} from "./api.js" */
/** @import {Route} from "./types.js" */
import { asProblem, callUnchecked, Problem } from "./api.js";

/** @typedef {{method: string, path: string, body: unknown}} Try */

const newKey = () => `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

/** A try from before an edit had succeeded, so the edited request was not sent. */
export class AlreadyDone extends Problem {
  /** @param {unknown} answer to that try */
  constructor(answer) {
    super("The request went through before you edited it, though its answer was lost.", "already_done");
    this.answer = answer;
  }
}

export class Once {
  #key = newKey();
  /** @type {Map<string, Try>} Those that have had no answer, by their JSON. */
  #lost = new Map();
  #signal;

  /** @param {AbortSignal} [signal] hangs up on a try, which takes a start that waits for room out of the queue */
  constructor(signal) {
    this.#signal = signal;
  }

  /** That of the next try, and of one that is on its way. */
  get key() {
    return this.#key;
  }

  /** Whether a try may have succeeded without its answer having come. */
  get isUnsettled() {
    return this.#lost.size > 0;
  }

  /** @param {Try} request @param {Options<unknown, unknown>} options */
  async #send({ method, path, body }, options) {
    const headers = { ...options.headers, "Idempotency-Key": this.#key };
    const answer = await callUnchecked(method, path, { ...options, body, headers });
    this.#key = newKey();
    this.#lost.clear();
    return answer;
  }

  /** Withdraws the tries that have had no answer. Returns the answer of one that had succeeded. @param {string} [except] */
  async settle(except) {
    for (const [id, request] of this.#lost) {
      if (id === except) continue;
      try {
        return await this.#send(request, { headers: { "Idempotency-Withdraw": "true" } });
      } catch (error) {
        // A conflict says that another of the tries has the key.
        if (!["not_found", "conflict"].includes(asProblem(error).code)) throw error;
      }
    }
  }

  /** For a path that is known only at run time. @param {string} method @param {string} path @param {Options<unknown, unknown>} options */
  async callUnchecked(method, path, options) {
    const request = { method, path, body: options.body };
    const id = JSON.stringify(request);
    const earlier = await this.settle(id);
    if (earlier) throw new AlreadyDone(earlier);

    const wasLost = this.#lost.has(id);
    this.#lost.set(id, request);
    try {
      return await this.#send(request, { ...options, signal: this.#signal });
    } catch (error) {
      const { code } = asProblem(error);
      if (!wasLost && code !== "unreachable" && code !== "abandoned") this.#lost.delete(id);
      if (code !== "unreachable") throw error;
      throw new Problem(
        "No answer came from deskd, so this may have been done. Trying again will not do it twice.",
        code,
      );
    }
  }

  /**
   * @template {Route["method"]} M
   * @template {Extract<Route, {method: M}>["path"]} P
   * @param {M} method @param {P} path @param {Options<never, Entered<PartOf<M, P, "body">>>} options
   * @returns {Promise<PartOf<M, P, "answer">>}
   */
  call(method, path, options) {
    return this.callUnchecked(method, path, options);
  }
}
