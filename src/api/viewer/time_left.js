// How long the desktop and the link have left, and why they ended, in words.
/** @import {GetViewerAnswer as Grant} from "../../console/types.js" */
/** @typedef {{text: string, tone: "" | "warn" | "bad"}} Countdown */

const WARN_AT_S = 300;
const ALARM_AT_S = 60;

/** @type {[RegExp, string][]} */
const CLOSED_REASONS = [
  [/^closed by client/, "It was closed on request."],
  [/^lease: ttl/, "Its lifetime ran out."],
  [/^lease: idle/, "It was idle for too long. Watching does not count as use."],
  [/^lease: pause_ttl/, "It was paused for too long."],
];

/** In its two largest units, and without the seconds until they matter. @param {number} seconds */
function duration(seconds) {
  const whole = seconds < WARN_AT_S ? seconds : seconds - (seconds % 60);
  const parts = [whole / 86_400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60].map(Math.floor);
  const first = parts.findIndex(Boolean);
  const shown = ["d", "h", "min", "s"].flatMap((unit, i) => (parts[i] && i <= first + 1 ? `${parts[i]} ${unit}` : []));
  return shown.join(" ") || "0 s";
}

/** @param {string} what @param {string} at @param {number} now @returns {Countdown} */
function countdown(what, at, now, condition = "") {
  const seconds = Math.max(0, Math.floor((Date.parse(at) - now) / 1000));
  const tone = seconds < ALARM_AT_S ? "bad" : seconds < WARN_AT_S ? "warn" : "";
  return { text: `${what} in ${duration(seconds)}${condition}`, tone };
}

/** The end of its lifetime, of its idle time if that comes first, and of the link. @param {Grant} grant @param {boolean} isPaused @param {number} now */
export function countdowns({ desktop_expires_at: closes_at, idle_at, on_idle, expires_at }, isPaused, now) {
  const idlesFirst = idle_at && closes_at && Date.parse(idle_at) < Date.parse(closes_at) && !isPaused;
  return {
    lease: closes_at ? countdown("Desktop closes", closes_at, now, isPaused ? " unless resumed" : "") : null,
    idle: idlesFirst ? countdown(on_idle === "pause" ? "Pauses" : "Closes", idle_at, now, " if idle") : null,
    expiry: countdown("Link expires", expires_at, now),
  };
}

/** deskd's messages start in lower case. @param {string} text */
export const sentence = (text) =>
  text.replace(/^(?!deskd\b)[a-z]/, (first) => first.toUpperCase()).replace(/\.?$/, ".");

/** @param {string} reason a `closed_reason` */
export const whyClosed = (reason) => CLOSED_REASONS.find(([form]) => form.test(reason))?.[1] ?? sentence(reason);
