// Says whether what is on show is live, and for how long this sign-in can keep it so.
/** @import {Problem} from "./api.js" */
import { h } from "./dom.js";
import { relative, secondsBetween } from "./format.js";
import { session } from "./session.js";
import { isAnswerLate } from "./silence.js";
import { code, notice } from "./widgets.js";

const END_WARNING_SECONDS = 600;

/**
 * @param {string | null | undefined} whyLost of the event stream; undefined until its first try
 * @param {Problem | undefined} problem of the page's latest read
 */
export function connectionStatus(whyLost, problem) {
  const status = (/** @type {string} */ tone, /** @type {string} */ text) =>
    h("small.connection", { class: tone }, text);
  if (whyLost || problem?.code === "unreachable") return status("warn", "Reconnecting");
  if (whyLost === undefined) return status("warn", "Connecting");
  const isHeldUp = isAnswerLate() || problem?.code === "rate_limited" || problem?.code === "unavailable";
  return isHeldUp ? status("warn", "Waiting") : status("good", "Live");
}

/** What goes above a page. @param {string | null | undefined} whyStale */
export function connectionNotice(whyStale) {
  const endsAt = session.caller.expires_at;
  if (whyStale) return notice("warn", `This page may be out of date: ${whyStale}`);
  if (!endsAt || secondsBetween(null, endsAt) > END_WARNING_SECONDS) return null;
  const text = `This sign-in ends ${relative(endsAt)}, and a dialog that is open then closes. For a new link, run `;
  return notice("warn", text, code("deskctl console"));
}
