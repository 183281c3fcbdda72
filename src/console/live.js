// Data that is read again when an event makes it stale, and now and then for what changes without one, such as cost.
/** @import {Problem} from "./api.js" */
import { asProblem } from "./api.js";
import { sleep, turn } from "./pace.js";
import { session } from "./session.js";

const BURST_MS = 300;
const RETRY_MS = 3000;

/** @template T */
export class Live {
  /** @type {T | undefined} The last that could be read. */
  value;
  /** @type {Problem | undefined} Why the latest read failed. */
  problem;

  #load;
  #onChange;
  #everyMs;
  #timer = 0;
  #reads = 0;
  #isStale = false;
  #isCatchingUp = false;
  #isStopped = false;

  /** @param {() => Promise<T>} load @param {number} everyMs @param {() => void} onChange */
  constructor(load, everyMs, onChange) {
    this.#load = load;
    this.#everyMs = everyMs;
    this.#onChange = onChange;
    this.read();
  }

  /** Reads at once, for what the user has just done. */
  async read() {
    if (this.#isStopped || session.ended.aborted) return;
    const number = ++this.#reads;
    const outcome = await this.#load().then(
      (value) => ({ value, problem: undefined }),
      (error) => ({ problem: asProblem(error) }),
    );
    if (number !== this.#reads) return;
    Object.assign(this, outcome);
    const mayPass = ["unreachable", "unavailable", "rate_limited"].includes(this.problem?.code ?? "");
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.markStale(), mayPass ? RETRY_MS : this.#everyMs);
    this.#onChange();
  }

  /** Reads in its turn, once for a whole burst of events. */
  async markStale() {
    this.#isStale = true;
    if (this.#isCatchingUp) return;
    this.#isCatchingUp = true;
    while (this.#isStale) {
      await sleep(BURST_MS);
      await turn();
      this.#isStale = false;
      await this.read();
    }
    this.#isCatchingUp = false;
  }

  stop() {
    this.#isStopped = true;
    this.#reads++;
    clearTimeout(this.#timer);
  }
}
