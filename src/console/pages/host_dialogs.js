/** @import {Entered} from "../api.js" */
/** @import {Prices, SetSwitchesRequest, Switches} from "../types.js" */
import { call } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { input, onlyChanged, readQuantity, readText, reasonField, row, select } from "../fields.js";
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
  const capLook = { value: cap !== null && MICROS.write(cap), placeholder: "No limit" };
  openDialog({
    title: "Switches",
    verb: "Apply",
    body: () => [
      select("New starts", "admission", Object.entries(ADMISSIONS), admission),
      row(
        input("Host spend cap, in dollars", "host_spend_cap_micros", capLook, `${COST}.`),
        select("For each", "host_spend_period", Object.entries(PERIODS), host_spend_period),
      ),
      reasonField(true),
    ],
    async submit(form) {
      /** @type {Entered<SetSwitchesRequest>} */
      const body = {
        ...Object.fromEntries(form),
        host_spend_cap_micros: readQuantity(form, "host_spend_cap_micros", MICROS) ?? null,
      };
      await call("PATCH", "/v1/switches", { body: onlyChanged(body, switches) });
      return "Changed the switches";
    },
  });
}

/** @param {Prices} prices */
export function openPrices(prices) {
  openDialog({
    title: "Prices",
    verb: "Apply",
    body: () => [
      h(
        "p",
        {},
        `In dollars of ${COST.toLowerCase()}, from now on. Change the host hour, or the desktop rates that follow from it.`,
      ),
      h(
        "div.pairs",
        {},
        RATES.map(([name, label, unit]) => input(label, name, { value: unit.write(prices[name]), required: true })),
      ),
      reasonField(false),
    ],
    async submit(form) {
      const typed = RATES.map(([name, , unit]) => /** @type {const} */ ([name, readQuantity(form, name, unit)]));
      const changed = onlyChanged(Object.fromEntries(typed), prices);
      if (Object.keys(changed).length === 0) return "No price was changed";
      const { version } = await call("PATCH", "/v1/prices", { body: { ...changed, reason: readText(form, "reason") } });
      return `Price version ${version} is in force`;
    },
  });
}
