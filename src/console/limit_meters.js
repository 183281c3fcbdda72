// How much of each limit is used.
/** @import {Limits, Standing} from "./types.js" */
import { h } from "./dom.js";
import { COST, relative } from "./format.js";
import { limitRow, namesOf } from "./limit_table.js";
import { MICROS } from "./units.js";
import { meter, shareOf } from "./widgets.js";

/** One for each limit that is set and has a use, the workspace's and then the key's. @param {Standing} standing */
export function metersOf(standing) {
  /** @param {Partial<Limits>} limits @param {Record<string, number>} uses @param {string} whose */
  const readings = (limits, uses, whose) =>
    namesOf(uses).flatMap((name) => {
      const [used = 0, max] = [uses[name], limits[name]];
      if (typeof max !== "number" || name === "spend_cap_micros") return [];
      const { label, unit } = limitRow(name);
      return {
        label: label + whose,
        text: `${unit.show(used)} of ${unit.show(max)}`,
        share: shareOf(used, max),
        note: "",
        resetsAt: standing.resets_at[name],
      };
    });
  const { in_force, used, key, spend_caps } = standing;
  const caps = spend_caps.map(({ period, used_micros, max_micros, resets_at }) => ({
    label: spend_caps.length > 1 ? `Spend cap a ${period}` : "Spend cap",
    text: `${MICROS.show(used_micros)} of ${MICROS.show(max_micros)}`,
    share: shareOf(used_micros, max_micros),
    note: COST.toLowerCase(),
    resetsAt: resets_at,
  }));
  return [...caps, ...readings(in_force, used, ""), ...(key ? readings(key.limits, key.used, ", your key") : [])];
}

/** Those that refill with time. @param {Standing} standing */
export const quotasOf = (standing) => metersOf(standing).filter(({ resetsAt }) => resetsAt);

/** @param {ReturnType<typeof metersOf>} readings */
export function limitMeters(readings) {
  const meters = readings.map(({ note, resetsAt, ...reading }) => {
    const detail = [note, resetsAt && `resets ${relative(resetsAt)}`].filter(Boolean).join(", ");
    return meter({ ...reading, detail });
  });
  return meters.length > 0 && h("div.stats.meters", {}, meters);
}
