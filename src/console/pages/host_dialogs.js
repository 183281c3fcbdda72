/** @import {Prices, Switches} from "../types.js" */
import { call, get } from "../api.js";
import { h } from "../dom.js";
import { openEdit } from "../edit_dialog.js";
import { NO_LIMIT, quantity, reasonField, row, select } from "../fields.js";
import { COST } from "../format.js";
import { PERIODS } from "../limit_table.js";
import { MICROS, NANOS } from "../units.js";

/** @type {Record<string, string>} */
export const ADMISSIONS = { all: "Open to all", internal: "Internal tier only", none: "Stopped" };

const RATES = /** @type {const} */ ([
  ["host_hour_micros", "Host hour", MICROS],
  ["state_hour_micros", "State hour", MICROS],
  ["vcpu_second_nanos", "vCPU-second", NANOS],
  ["gib_second_nanos", "GiB-second", NANOS],
  ["desktop_hour_micros", "Flat part of a desktop hour", MICROS],
]);

/** @param {Switches} switches */
export function openSwitches(switches) {
  const { admission, host_spend_cap_micros: cap, host_spend_period } = switches;
  const capTerms = { value: cap, blank: null, placeholder: "No limit", endless: NO_LIMIT, hint: `${COST}.` };
  openEdit({
    title: "Switches",
    body: () => [
      select(
        "New starts",
        "admission",
        Object.entries(ADMISSIONS),
        admission,
        "Those that it stops are told your reason.",
      ),
      row(
        quantity("Host spend cap, in dollars", "host_spend_cap_micros", MICROS, capTerms),
        select("For each", "host_spend_period", Object.entries(PERIODS), host_spend_period),
      ),
      reasonField(true),
    ],
    load: () => get("/v1/switches"),
    send: (body) => call("PATCH", "/v1/switches", { body }),
    inForce: (now) => [now.admission, now.host_spend_cap_micros, now.host_spend_period],
    changed: () => "Changed the switches",
  });
}

/** @param {Prices} prices */
export function openPrices(prices) {
  openEdit({
    title: "Prices",
    body: () => [
      h(
        "p",
        {},
        `In dollars of ${COST.toLowerCase()}, from now on. Change the host hour, or the desktop rates that follow from it.`,
      ),
      h(
        "div.pairs",
        {},
        RATES.map(([name, label, unit]) =>
          quantity(label, name, unit, { value: prices[name], placeholder: "As it is" }),
        ),
      ),
      reasonField(false),
    ],
    load: () => get("/v1/prices"),
    send: (body) => call("PATCH", "/v1/prices", { body }),
    inForce: (now) => RATES.map(([name]) => now[name]),
    changed: ({ version }) => `Changed the prices: version ${version} is in force`,
  });
}
