// Gets input to the desktop whole, once and in order, or stops. Batches are numbered, so one can be repeated until it is
// answered; src/api/senders.h has the other half. After a gap nothing is sent until the user says so.
import { asRefusal, Refusal, sleep } from "./call.js";

/** @typedef {string | {action: string, [field: string]: unknown}} Action */
/**
 * @typedef {object} Input
 * @property {Action} action
 * @property {boolean} [holds] whether anything is down after it, if it changes that
 * @property {boolean} [isPassing] its loss would change nothing, and a later motion may take its place
 * @property {boolean} [isPress] of a button
 * @property {boolean} [startsBatch]
 */
/** @typedef {(path: string, body: object) => Promise<{id?: string, results?: {error?: string}[]}>} Post */

export const PASTE_CHARACTERS_MAX = 1_000_000;
/** Input that is later than this would surprise whoever made it. */
export const PATIENCE_MS = 10_000;

const RETRY_MS = 250;
const HEARTBEAT_MS = 1000;
const GATHER_MS_MAX = 300;
const BATCH_ACTIONS_MAX = 100;
const BATCH_CHARACTERS = 500;
const REPEAT_MAX = 100;
const TEXT_PIECES = new RegExp(`.{1,${BATCH_CHARACTERS}}`, "gsu");
const UNTYPABLE = /[^\P{Cc}\t\n]|\p{Cs}/u;

/** @param {Input} input */
const textLength = ({ action }) =>
  typeof action === "object" && action.action === "type" ? `${action.text}`.length : 0;

/** Folds `next` into `last` if it can, so that a slow desktop does not fall ever further behind. @param {Input} last @param {Input} next */
function merge(last, next) {
  const [into, from] = [last.action, next.action];
  if (typeof into === "string" || typeof from === "string" || into.action !== from.action) return false;
  const repeat = Number(into.repeat ?? 1) + 1;
  if (from.action === "mouse_move" && last.isPassing) Object.assign(last, next);
  else if (from.action === "type" && textLength(last) < BATCH_CHARACTERS) into.text = `${into.text}${from.text}`;
  else if (from.action === "key" && into.text === from.text && repeat <= REPEAT_MAX) into.repeat = repeat;
  else return false;
  return true;
}

export class Outbox {
  /** Why no input is taken, in a sentence; or "". */
  stopped = "";
  /** When the input that is on its way began to wait, or 0. */
  busySince = 0;

  #post;
  #onRefusal;
  /** @type {Input[]} */
  #waiting = [];
  /** @type {Input[]} */
  #batch = [];
  /** @type {string | undefined} */
  #sender;
  #sequence = 0;
  #holds = false;
  /** A batch of the sender's may yet arrive, so it has to be replaced. */
  #isInDoubt = false;
  #isRunning = false;
  #hasEnded = false;
  #heardAt = 0;
  #roundTripMs = 0;
  #wake = () => {};

  /** @param {Post} post @param {(refusal: Refusal) => void} onRefusal is told why anything was given up */
  constructor(post, onRefusal) {
    this.#post = post;
    this.#onRefusal = onRefusal;
  }

  get charactersLeft() {
    return [...this.#batch, ...this.#waiting].reduce((sum, input) => sum + textLength(input), 0);
  }

  /** @param {Input} input */
  add(input) {
    if (this.stopped || this.#hasEnded) return;
    const last = this.#waiting.at(-1);
    if (!last || !merge(last, input)) this.#waiting.push(input);
    if (!input.isPassing) this.busySince ||= Date.now();
    this.#run();
  }

  /** Text that cannot be typed whole stops all input, since the Enter after it may count on it. @param {string} text */
  type(text) {
    const lines = text.replace(/\r\n?/g, "\n");
    const code = UNTYPABLE.exec(lines)?.[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
    if (lines.length > PASTE_CHARACTERS_MAX) {
      this.stop(`Nothing was pasted: a paste may have ${PASTE_CHARACTERS_MAX.toLocaleString("en-US")} characters.`);
    } else if (code) {
      this.stop(`Nothing was pasted: the text has the character U+${code}, which no key types.`);
    } else {
      for (const [piece] of lines.matchAll(TEXT_PIECES)) this.add({ action: { action: "type", text: piece } });
    }
  }

  /** Drops what has not arrived, and takes no more until `goOn`. @param {string} why */
  stop(why) {
    this.stopped ||= why;
    this.#drop();
    this.#run();
  }

  goOn() {
    this.stopped = "";
  }

  /** For good. Returns whether any input may have been lost. */
  end() {
    const hasLost = Boolean(this.stopped || this.busySince);
    this.#hasEnded = true;
    this.#drop();
    return hasLost;
  }

  /** Says that deskd is there, and has a reason to be slow. */
  excuseDelay() {
    this.#heardAt = Date.now();
  }

  #drop() {
    this.#isInDoubt = Boolean(this.#sender);
    this.#waiting = [];
    this.#batch = [];
    this.#holds = false;
    this.busySince = 0;
  }

  async #run() {
    this.#wake();
    if (this.#isRunning) return;
    this.#isRunning = true;
    while (!this.#hasEnded && (this.#waiting.length > 0 || this.#holds || this.#isInDoubt)) {
      try {
        if (!this.#sender || this.#isInDoubt) await this.#openSender();
        else if (this.#waiting.length > 0) await this.#sendBatch();
        else await this.#keepHolding();
      } catch (error) {
        this.#giveUp(asRefusal(error));
        await sleep(HEARTBEAT_MS);
      }
    }
    this.#isRunning = false;
  }

  /** @param {Refusal} refusal */
  #giveUp(refusal) {
    if (this.#holds || this.busySince) this.stopped ||= refusal.message;
    this.#drop();
    this.#onRefusal(refusal);
  }

  /** Repeats a request until it is answered. Gives null once it `isWanted` no more. @param {string} path @param {object} body @param {() => boolean} isWanted */
  async #insist(path, body, isWanted) {
    this.#heardAt = Date.now();
    while (!this.#hasEnded && isWanted()) {
      const began = Date.now();
      try {
        const answer = await this.#post(path, body);
        this.#roundTripMs = Date.now() - began;
        return isWanted() ? answer : null;
      } catch (error) {
        const { code } = asRefusal(error);
        if (code === "rate_limited") this.excuseDelay();
        else if (isWanted() && (code !== "unreachable" || Date.now() - this.#heardAt >= PATIENCE_MS)) throw error;
      }
      await sleep(RETRY_MS);
    }
    return null;
  }

  async #openSender() {
    const answer = await this.#insist("/senders", { replaces: this.#sender }, () => true);
    this.#sender = answer?.id;
    this.#sequence = 0;
    this.#isInDoubt = false;
  }

  /** @param {Action[]} actions */
  async #send(actions) {
    const body = { sender: this.#sender, sequence: this.#sequence, holds: this.#holds, actions };
    const answer = await this.#insist("/actions", body, () => !this.#isInDoubt);
    const message = answer?.results?.at(-1)?.error;
    if (message) throw new Refusal({ code: "desktop_failed", message });
  }

  async #sendBatch() {
    // Were a press to go alone over a slow link, a click would become a long press and a double click two clicks.
    if (this.#waiting.some((input) => input.isPress)) await sleep(Math.min(3 * this.#roundTripMs, GATHER_MS_MAX));
    let characters = 0;
    const end = this.#waiting.findIndex((input, index) => {
      const isFull = index === BATCH_ACTIONS_MAX || characters >= BATCH_CHARACTERS;
      characters += textLength(input);
      return isFull || (index > 0 && input.startsBatch);
    });
    this.#batch = this.#waiting.splice(0, end < 0 ? Infinity : end);
    this.#holds = this.#batch.findLast((input) => input.holds !== undefined)?.holds ?? this.#holds;
    this.#sequence++;
    await this.#send(this.#batch.map((input) => input.action));
    this.#batch = [];
    if (this.#waiting.every((input) => input.isPassing)) this.busySince = 0;
  }

  /** deskd lets go of a button whose sender falls silent. A repeat of the last number plays nothing. */
  async #keepHolding() {
    await Promise.race([sleep(HEARTBEAT_MS), new Promise((resolve) => (this.#wake = () => resolve(null)))]);
    if (this.#waiting.length === 0) await this.#send([]);
  }
}
