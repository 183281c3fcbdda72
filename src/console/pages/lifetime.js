// How long a desktop has left, and what happens when it is idle.
/** @import {Desktop} from "../types.js" */
import { input, readQuantity, readText, row, select } from "../fields.js";
import { secondsBetween } from "../format.js";
import { DURATION } from "../units.js";

/** @type {[string, string][]} */
const ON_IDLE = [
  ["close", "Close it"],
  ["pause", "Pause it"],
];

/** How long it may still run. While it is paused, `expires_at` is the end of the pause. @param {Desktop} desktop */
export function secondsLeft({ ttl, created_at, paused_at, paused_seconds }) {
  return ttl + paused_seconds - secondsBetween(created_at, paused_at);
}

/** @param {Desktop} [desktop] whose terms are shown */
export function idleFields(desktop) {
  const value = desktop && DURATION.write(desktop.idle_timeout);
  return row(
    input("Idle after", "idle_timeout", { value, placeholder: value ?? "30 min" }),
    select("When idle", "on_idle", ON_IDLE, desktop?.on_idle ?? "close"),
  );
}

/** @param {FormData} form */
export function readIdle(form) {
  return { idle_timeout: readQuantity(form, "idle_timeout", DURATION), on_idle: readText(form, "on_idle") };
}
