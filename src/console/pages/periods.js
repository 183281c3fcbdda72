// The spans that usage is shown for. Days turn at 00:00 UTC, as the ledger's do.
import { now } from "../api.js";

const DAY_MS = 86_400_000;

/** @type {Record<string, string>} */
export const PERIOD_NAMES = {
  month: "This month",
  "last-month": "Last month",
  "1d": "Today",
  "7d": "Last 7 days",
  "30d": "Last 30 days",
  "90d": "Last 90 days",
};

/** `to` is exclusive. @param {string} period one of PERIOD_NAMES */
export function boundsOf(period) {
  const today = new Date(now());
  const [year, month, day] = [today.getUTCFullYear(), today.getUTCMonth(), today.getUTCDate()];
  const back = period === "last-month" ? 1 : 0;
  const [from, to] = parseInt(period)
    ? [Date.UTC(year, month, day + 1 - parseInt(period)), Date.UTC(year, month, day + 1)]
    : [Date.UTC(year, month - back), Date.UTC(year, month - back + 1)];
  return { from: new Date(from).toISOString(), to: new Date(to).toISOString() };
}

/** Each as YYYY-MM-DD. @param {string} period */
export function daysOf(period) {
  const { from, to } = boundsOf(period);
  const length = (Date.parse(to) - Date.parse(from)) / DAY_MS;
  return Array.from({ length }, (_, index) => new Date(Date.parse(from) + index * DAY_MS).toISOString().slice(0, 10));
}

/** @param {string} day */
export function dayName(day) {
  return new Date(day).toLocaleDateString("en-US", { month: "short", day: "numeric", timeZone: "UTC" });
}
