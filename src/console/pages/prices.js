// What things cost now, and what they did before.
/** @import {Page} from "../page.js" */
/** @import {ListPriceVersionsAnswer, Prices} from "../types.js" */
import { get } from "../api.js";
import { notePricesSeen } from "../banners.js";
import { h } from "../dom.js";
import { COST } from "../format.js";
import { PAGE_SIZE } from "../page.js";
import { pager, table } from "../table.js";
import { MICROS, NANOS } from "../units.js";
import { card, heading, stat, time } from "../widgets.js";
import { usageTabs } from "./usage.js";

/** Exact, since a change may be in the last place. @param {Prices} prices */
const rates = (prices) => ({
  desktop: MICROS.spell(prices.standard_desktop_hour_micros),
  stored: MICROS.spell(prices.state_hour_micros),
  vcpu: NANOS.spell(prices.vcpu_second_nanos),
  memory: NANOS.spell(prices.gib_second_nanos),
  flat: MICROS.spell(prices.desktop_hour_micros),
});

/** @param {Prices} prices */
function inForce(prices) {
  const { desktop, stored, vcpu, memory, flat } = rates(prices);
  return h(
    "div.stats",
    {},
    stat("Standard desktop hour", desktop, "4 vCPU and 4 GiB"),
    stat("State hour", stored, "also of a paused desktop or a published image"),
    stat("vCPU-second", vcpu, prices.desktop_hour_micros > 0 && `and ${flat} for each desktop hour`),
    stat("GiB-second", memory, "of a desktop's memory"),
  );
}

/** @param {ListPriceVersionsAnswer} versions */
function history({ items, next }) {
  return card(
    "Versions",
    h("span.muted", {}, "A change never alters what was used before it"),
    table(items, [
      ["Version", ({ version }) => version],
      ["Since", ({ effective_at }) => effective_at && time(effective_at)],
      ["Standard desktop hour", (prices) => rates(prices).desktop, "number"],
      ["State hour", (prices) => rates(prices).stored, "number"],
      ["vCPU-second", (prices) => rates(prices).vcpu, "number"],
      ["GiB-second", (prices) => rates(prices).memory, "number"],
      ["Flat part of an hour", (prices) => prices.desktop_hour_micros > 0 && rates(prices).flat, "number"],
    ]),
    pager(next),
  );
}

/** @type {Page<{prices: Prices, versions: ListPriceVersionsAnswer}>} */
export const pricesPage = {
  title: "Prices",
  events: ["prices_changed"],
  async load(query) {
    const [prices, versions] = await Promise.all([
      get("/v1/prices"),
      get("/v1/price-versions", { order: "newest", limit: PAGE_SIZE, after: query.get("after") }),
    ]);
    notePricesSeen(prices.effective_at);
    return { prices, versions };
  },
  view: ({ prices, versions }) => [
    heading("Usage", `The operator sets these prices, which give the ${COST.toLowerCase()}.`),
    usageTabs(),
    inForce(prices),
    history(versions),
  ],
};
