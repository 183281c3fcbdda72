// A form's fields, and readers that refuse what was typed wrongly. A field has the name that the API gives it.
/** @import {Attributes, Tag, View} from "./dom.js" */
/** @import {Field, Form} from "./form.js" */
/** @import {Unit} from "./units.js" */
import { Problem } from "./api.js";
import { h } from "./dom.js";
import { isEndless, whyUnreadable } from "./units.js";

/** @typedef {{value: number | null, meaning: string}} Endless What "never", "none" and their like stand for. */

/** @type {Endless} */
export const NO_LIMIT = { value: null, meaning: "no limit" };
/** @type {Endless} */
export const NEVER = { value: null, meaning: "never" };

const PLAIN_TEXT = { autocomplete: "off", spellcheck: "false" };

/** @param {Field} about @param {Tag} control @param {View} [hint] @returns {Tag} */
function field(about, control, hint) {
  const view = h("label.field", {}, h("span", {}, about.label), control, hint && h("small", {}, hint));
  return { ...view, field: about };
}

/** @param {string} label @param {string} name @param {Attributes} [attributes] @param {View} [hint] */
export function input(label, name, attributes, hint) {
  return field({ label, name }, h("input", { name, ...PLAIN_TEXT, ...attributes }), hint);
}

/**
 * A number that is typed in a unit. The dialog shows how it was read.
 * @param {string} label @param {string} name @param {Unit} unit
 * @param {object} [terms]
 * @param {number | null} [terms.value]
 * @param {string} [terms.placeholder]
 * @param {View} [terms.hint]
 * @param {number | string | null} [terms.blank] the value if it is left blank
 * @param {number} [terms.least]
 * @param {Endless} [terms.endless]
 */
export function quantity(label, name, unit, { value, placeholder, hint, blank, least = 0, endless } = {}) {
  /** @param {string} text */
  const parse = (text) => {
    const parsed = unit.parse(text);
    if (Number.isSafeInteger(parsed) && parsed >= least) return parsed;
    const why = parsed < least ? `"${text}" is less than ${unit.spell(least)}.` : whyUnreadable(text, unit);
    throw new Problem(why, "invalid_request", { field: name });
  };
  /** @type {Field} */
  const about = {
    label,
    name,
    read: (text) => (!text ? blank : endless && isEndless(text) ? endless.value : parse(text)),
    spell: (text) => (endless && isEndless(text) ? endless.meaning : unit.spell(parse(text))),
  };
  const isSet = value !== undefined && value !== blank;
  const text = isSet && (value === null || value === endless?.value ? endless?.meaning : unit.write(value));
  return field(about, h("input", { name, ...PLAIN_TEXT, value: text, placeholder }), hint);
}

/** @param {string} label @param {string} name @param {string} placeholder @param {View} [hint] @param {View} [text] */
export function textarea(label, name, placeholder, hint, text) {
  return field({ label, name }, h("textarea", { name, placeholder, rows: 2, spellcheck: "false" }, text), hint);
}

/** @param {[value: string, text: string][]} choices @param {unknown} chosen */
export function options(choices, chosen) {
  return choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
}

/**
 * @param {string} label @param {string} name @param {[string, string][]} choices @param {unknown} chosen
 * @param {View} [hint] @param {Field["read"]} [read]
 */
export function select(label, name, choices, chosen, hint, read) {
  return field({ label, name, read }, h("select", { name }, options(choices, chosen)), hint);
}

/** @param {string} label @param {string} name @param {boolean | null} [checked] until the user chooses */
export const checkbox = (label, name, checked) =>
  h("label.check", {}, h("input", { type: "checkbox", name, checked }), label);

/** @param {boolean | null} [checked] */
export const recordField = (checked) =>
  checkbox("Record every step and screen, to replay them later", "record", checked);

/** @param {View[]} fields */
export const row = (...fields) => h("div.row", {}, fields);

/** @param {boolean} required */
export function reasonField(required) {
  return input("Reason", "reason", { required, placeholder: !required && "Optional" }, "Kept in the audit.");
}

/** Undefined if it was left blank. @param {FormData} form @param {string} name */
export const readText = (form, name) => String(form.get(name) ?? "").trim() || undefined;

/** Of a field that `quantity` made. @param {Form} form @param {string} name */
export const readQuantity = (form, name) => /** @type {number | null | undefined} */ (form.read(name));

/** @param {FormData} form */
export function readLabels(form) {
  const lines = (readText(form, "labels") ?? "").split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => {
    const at = line.indexOf("=");
    if (at < 0) throw new Problem(`"${line.trim()}" is not NAME=VALUE.`, "invalid_request", { field: "labels" });
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
  return /** @type {Record<string, string>} */ (Object.fromEntries(pairs));
}
