// A dialog that starts something. It shows the estimate as the form changes and, if the start is or would be refused,
// the smaller ones that would pass.
/** @import {Entered} from "./api.js" */
/** @import {Dialog} from "./dialog.js" */
/** @import {View} from "./dom.js" */
/** @import {Form} from "./form.js" */
/** @import {Choice, Limits, Quote, QuoteRequest} from "./types.js" */
import { asProblem, call, get, Problem } from "./api.js";
import { cutOfLifetime, LEASE_SECONDS_MAX } from "./consequences.js";
import { ask, openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { COST, count, duration, money, number } from "./format.js";
import { followWait } from "./waiting.js";
import { button, notice } from "./widgets.js";

/** @typedef {{path: string, request: Entered<QuoteRequest>}} Start */

const TYPING_PAUSE_MS = 500;

/** Undefined if it asks for none. @param {Entered<QuoteRequest>} request */
const longestLifetime = ({ ttl, tasks }) =>
  ttl ?? (Math.max(0, ...(tasks ?? []).map((task) => task?.ttl ?? 0)) || undefined);

/** @param {QuoteRequest} request */
function describe(request) {
  const { image, count: desktops, copies, tasks } = request;
  const what = tasks ? `${count(copies ?? 1, "copy", "copies")} of each task` : count(desktops ?? 1, "desktop");
  const longest = longestLifetime(request);
  const howLong = longest && ` for ${longest < LEASE_SECONDS_MAX ? duration(longest) : "as long as allowed"}`;
  return `Start ${what}${image ? ` from ${image}` : ""}${howLong ?? ""}`;
}

/** @param {Choice[]} choices @param {(choice: Choice) => void} take */
function choiceList(choices, take) {
  const buttons = choices.map((choice) =>
    button([describe(choice.request), " ", h("span", {}, `up to ${money(choice.estimate_micros)}`)], () =>
      take(choice),
    ),
  );
  return buttons.length > 0 && h("div.choices", { key: "choices" }, h("small", {}, "These would pass now:"), buttons);
}

/** @param {Quote | undefined} quote */
function estimate(quote) {
  const detail = quote
    ? `${number(quote.vcpu_seconds)} vCPU-seconds, if every lease runs to its end`
    : "No estimate yet";
  const words = h("div", {}, h("span", {}, COST), h("small", {}, detail));
  return h(
    "div.estimate",
    { key: "estimate", "aria-live": "polite" },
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
 * @param {(form: Form) => Start} plan.read
 * @param {(answer: Answer) => string} plan.made
 * @param {(answer: Answer) => string} plan.onStarted returns what to tell the user
 */
export function openQuotedDialog({ body, read, onStarted, ...plan }) {
  /** @type {{quote?: Quote, cut: string[]}} */
  let latest = { cut: [] };
  /** @type {Limits | undefined} Read once for the warning while the user types, and again before a start. */
  let limits;
  let [edits, quotedEdits] = [0, 0];
  /** @type {string | null} What the start that was sent is waiting for. */
  let waitingFor = null;

  const loadLimits = async () => (await get("/v1/limits")).in_force;

  /** @param {Dialog} dialog @param {Start} start */
  async function send(dialog, { path, request }) {
    const asked = longestLifetime(request);
    const cut = asked ? cutOfLifetime(asked, await loadLimits(), "max_ttl") : [];
    if (!(await ask("Start with a shorter lifetime?", cut, "Start anyway"))) return null;
    const answer = dialog.once.callUnchecked("POST", path, { body: request });
    /** @param {string | null} reason */
    const showWait = (reason) => {
      waitingFor = reason;
      if (reason) dialog.objection = null;
      dialog.draw();
    };
    return onStarted(await (request.wait ? followWait(answer, dialog.once.key, showWait) : answer));
  }

  /** @param {Dialog} dialog */
  async function fetchOutlook(dialog) {
    const { request } = read(dialog.form);
    const quote = await call("POST", "/v1/quote", { body: request });
    const asked = longestLifetime(request);
    if (asked) limits ??= await loadLimits();
    return { quote, cut: limits ? cutOfLifetime(asked, limits, "max_ttl") : [] };
  }

  /** @param {Dialog} dialog */
  async function renew(dialog) {
    const edit = edits;
    const outcome = await fetchOutlook(dialog).catch(asProblem);
    if (edit !== edits) return;
    quotedEdits = edit;
    latest = outcome instanceof Problem ? { cut: [] } : outcome;
    const refusal = outcome instanceof Problem ? outcome : outcome.quote.refusal;
    dialog.objection = refusal ? new Problem(refusal.message, refusal.code, refusal.details) : null;
    dialog.draw();
    // The outlook may have grown over the field that is being typed in.
    dialog.element.querySelector(".field:focus-within")?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Dialog} dialog */
  function onInput(dialog) {
    const edit = ++edits;
    setTimeout(() => edit === edits && dialog.element.open && renew(dialog), TYPING_PAUSE_MS);
  }

  /** A choice is a whole request, so one from before an edit lacks that edit. @param {Dialog} dialog @param {Choice} choice */
  async function take(dialog, choice) {
    if (quotedEdits === edits) return send(dialog, choice);
    const { choices } = await call("POST", "/v1/quote", { body: read(dialog.form).request });
    const same = choices.find(({ request }) => describe(request) === describe(choice.request));
    if (same) return send(dialog, same);
    await renew(dialog);
    throw new Problem("Nothing was started: that choice was from before your last edit.");
  }

  /** @param {Dialog} dialog */
  function outlook(dialog) {
    const choices = dialog.problem?.details.choices ?? latest.quote?.choices ?? [];
    return h(
      "div.outlook",
      { key: "outlook" },
      latest.cut.map((text) => notice("warn", text)),
      waitingFor
        ? notice("", `Waiting for ${waitingFor}. Cancel takes it out of the queue.`)
        : choiceList(choices, (choice) => dialog.run(() => take(dialog, choice))),
      estimate(latest.quote),
    );
  }

  renew(
    openDialog({ ...plan, body, summary: outlook, submit: async (form, dialog) => send(dialog, read(form)), onInput }),
  );
}
