// Words and units for the limits. The API says which there are: one that is missing here is shown as a plain count.
/** @import {Limits, Standing} from "./types.js" */
/** @import {Unit} from "./units.js" */
import { NO_LIMIT, quantity, select } from "./fields.js";
import { COST } from "./format.js";
import { COUNT, DURATION, MICROS, SIZE } from "./units.js";

/** @typedef {{label: string, help?: string, unit?: Unit, words?: Record<string, string>}} LimitRow */
/** @typedef {keyof Limits} LimitName */

export const PERIODS = { month: "UTC month", day: "UTC day" };

/** No limit, in a choice of words. It cannot be "none", which is a word of max_network. */
const LIFTED = "lifted";

/** @type {{[Name in LimitName]?: LimitRow}} */
const ROWS = {
  default_ttl: { label: "Default lifetime", help: "For a start that names none", unit: DURATION },
  max_ttl: { label: "Longest lifetime", help: "Of one desktop, not counting pauses", unit: DURATION },
  pause_ttl: { label: "Longest pause", help: "A desktop that stays paused this long closes", unit: DURATION },
  recording_ttl: { label: "Life of a recording", help: "From the end of its episode", unit: DURATION },
  max_state_ttl: { label: "Longest life of a state", help: "Also for a save that names none", unit: DURATION },
  ttl_over_max: {
    label: "A longer lifetime",
    help: "What happens to a start that asks for one",
    words: { cap: "Is cut", refuse: "Is refused" },
  },
  spend_cap_micros: { label: "Spend cap", help: `${COST}. Reaching it closes every running desktop`, unit: MICROS },
  spend_period: { label: "Spend period", help: "When the spend cap starts anew", words: PERIODS },
  max_vcpus: { label: "vCPUs a desktop", help: "The largest image allowed" },
  max_run_parallelism: { label: "Copies a task", help: "Also the size of a fork inside a run" },
  max_run_episodes: { label: "Episodes a run", help: "Tasks times copies" },
  max_parallel_runs: { label: "Active runs", help: "Of those that have tasks" },
  max_live_computers: { label: "Live desktops", help: "Starting ones count, and paused ones do not" },
  max_paused: { label: "Paused desktops", help: "They take storage, and no live desktop's slot" },
  max_ready: { label: "Ready copies", help: "Of all states and images together" },
  max_states: { label: "Saved states", help: "A fork takes none" },
  vcpu_seconds_per_day: {
    label: "vCPU-seconds a day",
    help: "A start reserves its whole lifetime; closing gives the rest back",
  },
  vcpu_seconds_per_month: { label: "vCPU-seconds a month", help: "Reserved in the same way" },
  starts_per_day: { label: "Starts a day", help: "Copies count" },
  day_window: {
    label: "A day is",
    help: "For the two daily quotas",
    words: { utc: "The UTC day", first_use: "24 h from first use" },
  },
  storage_bytes: {
    label: "Storage",
    help: "Of saved states, paused desktops, published images and runs' captures",
    unit: SIZE,
  },
  desktop_disk_bytes: { label: "Desktop disk", help: "What live desktops have written", unit: SIZE },
  egress_bytes_per_month: { label: "Downloads a month", help: "Of files from desktops", unit: SIZE },
  max_network: {
    label: "Widest network",
    help: "Of one desktop. Lowering it takes the network from those that have more",
    words: { none: "None", listed: "Listed hosts", public: "Any public address" },
  },
  network_bytes_per_month: { label: "Network traffic a month", help: "What desktops send and receive", unit: SIZE },
  requests_per_minute: { label: "Requests a minute", help: "To the API, this console's included" },
};

/** @param {Partial<Record<LimitName, unknown>>} limits */
export const namesOf = (limits) => /** @type {LimitName[]} */ (Object.keys(limits));

/** @param {string} name */
export const limitRow = (name) => ({ unit: COUNT, ...(ROWS[/** @type {LimitName} */ (name)] ?? { label: name }) });

/** @param {string} name @param {Limits[LimitName] | undefined} value */
export function showLimit(name, value) {
  const { unit, words } = limitRow(name);
  if (typeof value === "string") return words?.[value] ?? value;
  return typeof value === "number" ? unit.show(value) : "No limit";
}

/** A spend cap is given with its period, since a ceiling's need not be the owners'. @param {Limits} limits @param {LimitName} name */
export function showLimitOf(limits, name) {
  const text = showLimit(name, limits[name]);
  return name === "spend_cap_micros" && typeof limits[name] === "number"
    ? `${text} a ${limits.spend_period ?? "month"}`
    : text;
}

/** All that has an effect. `in_force` has only the nearer of two spend caps. @param {Standing} standing */
export const limitsInForce = ({ in_force, spend_caps }) => [
  in_force,
  spend_caps.map((cap) => [cap.period, cap.max_micros]),
];

/**
 * Its value is null for no limit.
 * @param {string} name @param {Limits[LimitName] | undefined} value
 * @param {{prefix?: string, isOverride?: boolean, hint?: string}} [options] an override that is blank is the tier's
 */
export function limitField(name, value, { prefix = "", isOverride = false, hint } = {}) {
  const { label, unit, words } = limitRow(name);
  const [blank, placeholder] = isOverride ? ["tier", "As the tier"] : [null, "No limit"];
  if (words) {
    const choices = Object.entries(isOverride ? { tier: placeholder, ...words, [LIFTED]: "No limit" } : words);
    const chosen = value === null ? LIFTED : value;
    return select(label, prefix + name, choices, chosen, hint, (word) => (word === LIFTED ? null : word));
  }
  const terms = { value: typeof value === "string" ? null : value, blank, placeholder, hint, endless: NO_LIMIT };
  return quantity(unit === MICROS ? `${label}, in dollars` : label, prefix + name, unit, terms);
}
