// One field of an audit entry in a person's words and units. An audit is a record, so no figure in it is rounded.
/** @import {Change} from "../types.js" */
import { number } from "../format.js";
import { limitRow } from "../limit_table.js";
import { COUNT, MICROS, NANOS } from "../units.js";

/** Of the fields that are not limits, where the name's own words will not do. @type {Record<string, string>} */
const LABELS = {
  vcpu_second_nanos: "vCPU second",
  gib_second_nanos: "GiB second",
  parent: "Signed in with",
  suspended_reason: "Suspended for",
};

/** @param {string} field */
function labelOf(field) {
  const label = LABELS[field] ?? limitRow(field).label;
  if (label !== field) return label;
  const words = field.replace(/_(micros|at)$/, "").replaceAll("_", " ");
  return words.replace(/^./, (letter) => letter.toUpperCase());
}

/** @param {string} field @param {number} value */
function exactly(field, value) {
  const money = field.endsWith("_micros") ? MICROS : field.endsWith("_nanos") && NANOS;
  if (money) return `${value < 0 ? "-" : ""}$${money.write(Math.abs(value))}`;
  const { unit } = limitRow(field);
  return unit === COUNT ? number(value) : unit.write(value);
}

/** @param {string} field @param {unknown} value */
function showValue(field, value) {
  if (typeof value === "number") return exactly(field, value);
  if (typeof value !== "string") return String(value ?? "none");
  return field.endsWith("_at") ? new Date(value).toLocaleString() : (limitRow(field).words?.[value] ?? value);
}

/** @param {string} path such as "max_ttl" or "ceilings.max_ttl" @param {Change} change */
export function describeChange(path, change) {
  const field = path.replace(/.*\./, "");
  const label = labelOf(field) + (/^(ceilings|overrides)\./.test(path) ? ` (${path.split("s.")[0]})` : "");
  return {
    label,
    before: change.old === null ? null : showValue(field, change.old),
    after: showValue(field, change.new),
  };
}
