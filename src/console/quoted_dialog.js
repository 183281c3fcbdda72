// A dialog that starts something. It shows the estimate as the form changes and, if the start is or would be refused,
// the smaller ones that would pass.
/** @import {Entered} from "./api.js" */
/** @import {Dialog} from "./dialog.js" */
/** @import {View} from "./dom.js" */
/** @import {Choice, Quote, QuoteRequest} from "./types.js" */
import { asProblem, call, callUnchecked, onlyOnce, Problem } from "./api.js";
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { COST, count, duration, money, number } from "./format.js";
import { button, notice } from "./widgets.js";

/** @typedef {{path: string, request: Entered<QuoteRequest>}} Start */

const TYPING_PAUSE_MS = 500;

/** @param {QuoteRequest} request */
function describe({ image, count: desktops, copies, ttl, tasks }) {
  const longest = ttl ?? Math.max(0, ...(tasks ?? []).map((task) => task.ttl ?? 0));
  const what = tasks ? `${count(copies ?? 1, "copy", "copies")} of each task` : count(desktops ?? 1, "desktop");
  return `Start ${what}${image ? ` from ${image}` : ""}${longest ? ` for ${duration(longest)}` : ""}`;
}

/** @param {Choice[]} choices @param {(choice: Choice) => void} take */
function choiceList(choices, take) {
  const buttons = choices.map((choice) =>
    button([describe(choice.request), " ", h("span", {}, `up to ${money(choice.estimate_micros)}`)], () =>
      take(choice),
    ),
  );
  return buttons.length > 0 && h("div.choices", {}, h("small", {}, "These would pass now:"), buttons);
}

/** @param {Quote | null} quote */
function estimate(quote) {
  const detail = quote
    ? `${number(quote.vcpu_seconds)} vCPU-seconds, if every lease runs to its end`
    : "No estimate yet";
  const words = h("div", {}, h("span", {}, COST), h("small", {}, detail));
  return h(
    "div.estimate",
    { "aria-live": "polite" },
    words,
    quote && h("strong", {}, `up to ${money(quote.estimate_micros)}`),
  );
}

/**
 * @template Answer
 * @param {object} plan
 * @param {string} plan.title
 * @param {string} plan.verb
 * @param {boolean} [plan.isWide]
 * @param {(dialog: Dialog) => View} plan.body
 * @param {(form: FormData) => Start} plan.read
 * @param {(answer: Answer) => string} plan.onStarted returns what to tell the user
 */
export function openQuotedDialog({ body, read, onStarted, ...plan }) {
  const headers = onlyOnce();
  /** @type {Quote | Problem | null} */
  let latest = null;
  let edits = 0;
  // Closing the dialog takes a start that waits for room out of the queue.
  const closing = new AbortController();

  /** @param {Start} start */
  const send = async ({ path, request }) =>
    onStarted(await callUnchecked("POST", path, { body: request, headers, signal: closing.signal }));

  /** @param {Dialog} dialog */
  const fetchQuote = async (dialog) => call("POST", "/v1/quote", { body: read(dialog.form).request });

  /** @param {Dialog} dialog @param {number} pauseMs */
  function askAfter(dialog, pauseMs) {
    const edit = ++edits;
    setTimeout(async () => {
      if (edit !== edits || !dialog.element.open) return;
      const answer = await fetchQuote(dialog).catch(asProblem);
      if (edit !== edits) return;
      latest = answer;
      dialog.draw();
    }, pauseMs);
  }

  /** @param {Dialog} dialog */
  function outlook(dialog) {
    const quote = latest instanceof Problem ? null : latest;
    const objection = latest instanceof Problem ? latest : quote?.refusal;
    const choices = dialog.problem?.details.choices ?? quote?.choices ?? [];
    return h(
      "div.outlook",
      {},
      estimate(quote),
      objection && !dialog.problem && notice("warn", objection.message),
      choiceList(choices, (choice) => dialog.run(() => send(choice))),
    );
  }

  const opened = openDialog({
    ...plan,
    body,
    summary: outlook,
    submit: async (form) => send(read(form)),
    onInput: (dialog) => askAfter(dialog, TYPING_PAUSE_MS),
  });
  opened.element.addEventListener("close", () => closing.abort());
  askAfter(opened, 0);
}
