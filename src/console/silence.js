// A browser waits for minutes on a connection that has hung. This gives up sooner, and tells when an answer is late.

const LATE_MS = 5000;

/** @type {Set<SilenceWatch>} */
const late = new Set();

/** Whether something on show is waiting for an answer that should have come by now. */
export const isAnswerLate = () => late.size > 0;

/** Follows one request. Its `signal` aborts once nothing has come for `maxMs`. */
export class SilenceWatch {
  #silent = new AbortController();
  signal = this.#silent.signal;
  /** @type {number[]} */
  #timers = [];
  #maxMs;
  #isDueAtOnce;

  /** @param {number} maxMs may be Infinity @param {boolean} isDueAtOnce false for an answer that is rightly quiet */
  constructor(maxMs, isDueAtOnce) {
    this.#maxMs = maxMs;
    this.#isDueAtOnce = isDueAtOnce;
    this.#restart();
  }

  #restart() {
    this.stop();
    if (this.#isDueAtOnce) this.#timers.push(setTimeout(() => late.add(this), LATE_MS));
    if (this.#maxMs < Infinity) this.#timers.push(setTimeout(() => this.#silent.abort(), this.#maxMs));
  }

  stop() {
    this.#timers.splice(0).forEach(clearTimeout);
    late.delete(this);
  }

  /** The same response, watched until its body ends. A long one that keeps coming is not cut. @param {Response} response */
  follow(response) {
    this.#restart();
    const { readable, writable } = new TransformStream({
      transform: (chunk, output) => {
        this.#restart();
        output.enqueue(chunk);
      },
    });
    // Whoever reads the body gets its error.
    (response.body ?? new Blob().stream())
      .pipeTo(writable)
      .catch(() => {})
      .then(() => this.stop());
    return new Response(readable, response);
  }
}
