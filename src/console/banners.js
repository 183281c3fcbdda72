// What a workspace must know on every page: why nothing can start, a quota that is running out, new prices.
/** @import {Standing} from "./types.js" */
import { h } from "./dom.js";
import { percent, relative, secondsBetween } from "./format.js";
import { quotasOf } from "./limit_meters.js";
import { notice, toneOf } from "./widgets.js";

const PRICES_SEEN = "deskd.prices-seen";
const PRICES_NEWS_SECONDS = 7 * 86_400;

const limitsLink = () => h("a", { href: "#/usage/limits" }, "See limits");

/** @param {Standing} standing */
function quotaBanner(standing) {
  const [worst] = quotasOf(standing).sort((a, b) => b.share - a.share);
  if (!worst || !toneOf(worst.share)) return null;
  const use = worst.share < 1 ? `${percent(worst.share)} is used` : "all is used";
  return notice(toneOf(worst.share), `${worst.label}: ${use}${worst.note ? ` by ${worst.note}` : ""}. `, limitsLink());
}

/** Ends the banner about the prices that came into force then. @param {string | null} since */
export function notePricesSeen(since) {
  localStorage.setItem(PRICES_SEEN, since ?? "");
}

/** @param {string | null} changedAt */
function pricesBanner(changedAt) {
  if (!changedAt || changedAt === localStorage.getItem(PRICES_SEEN)) return null;
  if (secondsBetween(changedAt, null) > PRICES_NEWS_SECONDS) return null;
  return notice("", `Prices changed ${relative(changedAt)}. `, h("a", { href: "#/usage/prices" }, "See prices"));
}

/** @param {Standing} standing */
export function banners(standing) {
  const { stops, prices_changed_at } = standing;
  const isHalted = stops.some(({ cause }) => cause === "budget" || cause === "suspended");
  return [
    stops.map(({ cause, reason }) => notice("bad", reason, cause === "budget" && [" ", limitsLink()])),
    !isHalted && quotaBanner(standing),
    pricesBanner(prices_changed_at),
  ];
}

/** Whether it may change a banner. @param {{type: string, close_cause?: string}} event */
export const concernsBanners = ({ type, close_cause }) =>
  ["warning", "refused", "prices_changed", "admission_changed"].includes(type) || close_cause === "budget";
