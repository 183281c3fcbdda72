// How long a desktop has left, and what happens when it is idle.
/** @import {Desktop} from "../types.js" */
import { LEASE_SECONDS_MAX } from "../consequences.js";
import { quantity, row, select } from "../fields.js";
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

/** @param {string} name @param {string} placeholder */
export function lifetimeField(name, placeholder) {
  const endless = { value: LEASE_SECONDS_MAX, meaning: "as long as allowed" };
  return quantity("Lifetime", name, DURATION, { placeholder, least: 1, endless });
}

/** @param {Desktop} [desktop] whose terms are shown */
export function idleFields(desktop) {
  const value = desktop?.idle_timeout;
  const endless = { value: LEASE_SECONDS_MAX, meaning: "never" };
  const placeholder = desktop ? "As it is" : "30 min";
  return row(
    quantity("Idle after", "idle_timeout", DURATION, { value, placeholder, least: 1, endless }),
    select("When idle", "on_idle", ON_IDLE, desktop?.on_idle ?? "close"),
  );
}
