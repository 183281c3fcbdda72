// A form's fields, and readers that refuse what was typed wrongly. A field has the name that the API gives it.
/** @import {Attributes, View} from "./dom.js" */
/** @import {Unit} from "./units.js" */
import { Problem } from "./api.js";
import { h } from "./dom.js";

/** @param {string} label @param {View} control @param {View} [hint] */
function field(label, control, hint) {
  return h("label.field", {}, h("span", {}, label), control, hint && h("small", {}, hint));
}

/** @param {string} label @param {string} name @param {Attributes} [attributes] @param {View} [hint] */
export function input(label, name, attributes, hint) {
  return field(label, h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes }), hint);
}

/** @param {string} label @param {string} name @param {string} placeholder @param {View} [hint] @param {View} [text] */
export function textarea(label, name, placeholder, hint, text) {
  return field(label, h("textarea", { name, placeholder, rows: 2, spellcheck: "false" }, text), hint);
}

/** @param {[value: string, text: string][]} choices @param {unknown} chosen */
export function options(choices, chosen) {
  return choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
}

/** @param {string} label @param {string} name @param {[string, string][]} choices @param {unknown} chosen @param {View} [hint] */
export function select(label, name, choices, chosen, hint) {
  return field(label, h("select", { name }, options(choices, chosen)), hint);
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

/** Undefined if it was left blank. @param {FormData} form @param {string} name @param {Unit} unit */
export function readQuantity(form, name, unit) {
  const text = readText(form, name);
  const value = text === undefined ? undefined : unit.parse(text);
  if (value === undefined || Number.isSafeInteger(value)) return value;
  throw new Problem(`"${text}" is not ${unit.example}.`, "invalid_request", { field: name });
}

/** @param {FormData} form */
export function readLabels(form) {
  const lines = (readText(form, "labels") ?? "").split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => {
    const at = line.indexOf("=");
    if (at < 0)
      throw new Problem(`The label "${line.trim()}" is not NAME=VALUE.`, "invalid_request", { field: "labels" });
    return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
  });
  return /** @type {Record<string, string>} */ (Object.fromEntries(pairs));
}

/**
 * Those of the `typed` values that differ from what the form began with. The rest may be stale by now, and sending
 * them back would undo what was changed or spent while the form was open.
 * @template {object} T @param {T} typed @param {Record<string, unknown>} shown
 */
export function onlyChanged(typed, shown) {
  const changed = Object.entries(typed).filter(([name, value]) => value !== shown[name]);
  return /** @type {Partial<T>} */ (Object.fromEntries(changed));
}
