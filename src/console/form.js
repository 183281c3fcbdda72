// What a dialog's fields hold: their values, which of them were changed, and which one a refusal is about.
/** @import {Problem} from "./api.js" */
/** @import {Tag, View} from "./dom.js" */

/**
 * @typedef {object} Field
 * @property {string} name the one that the API gives it
 * @property {string} label
 * @property {(text: string) => string | number | null | undefined} [read] gets trimmed text. It may throw a Problem
 * @property {(text: string) => string} [spell] says what `read` makes of text that is not blank, or throws as it does
 */

/** The fields that a refusal by one of these limits is about. @type {Record<string, string[]>} */
const BOUNDED = {
  max_ttl: ["ttl", "extend_by"],
  max_state_ttl: ["ttl"],
  max_ready: ["ready"],
  max_network: ["network"],
};

/**
 * A copy of `view` in which `change` has replaced each field that is not hidden.
 * @param {View} view @param {(tag: Tag, field: Field) => Tag} change @returns {View}
 */
export function mapFields(view, change) {
  if (Array.isArray(view)) return view.map((each) => mapFields(each, change));
  if (!view || typeof view !== "object" || !("tag" in view) || view.attributes.hidden) return view;
  if (view.field) return change(view, view.field);
  return { ...view, children: view.children.map((child) => mapFields(child, change)) };
}

export class Form extends FormData {
  /** @type {Map<string, Field>} */
  #fields = new Map();
  #opening;

  /** @param {View} view @param {FormData} typed @param {FormData} opening what it held when it opened */
  constructor(view, typed, opening) {
    super();
    typed.forEach((value, name) => this.append(name, value));
    mapFields(view, (tag, field) => (this.#fields.set(field.name, field), tag));
    this.#opening = opening;
  }

  /** @param {string} name @param {FormData} [from] */
  read(name, from = this) {
    const text = String(from.get(name) ?? "").trim();
    const read = this.#fields.get(name)?.read;
    return read ? read(text) : text || null;
  }

  /** Whether it holds other text than it began with. @param {string} name */
  isTyped = (name) => this.get(name) !== this.#opening.get(name);

  /**
   * The values that differ from those that it began with, by name. The rest may be stale by now, and sending them back
   * would undo what was changed or spent while the form was open.
   * @returns {Record<string, any>}
   */
  changes() {
    const typed = [...this.#fields.keys()].filter(this.isTyped).map((name) => ({ name, value: this.read(name) }));
    const changed = typed.filter(({ name, value }) => value !== undefined && value !== this.read(name, this.#opening));
    return Object.fromEntries(changed.map(({ name, value }) => [name, value]));
  }

  /** The field that `problem` is about, if any, and its message in the form's own words. @param {Problem} problem */
  locate({ message, details: { field: path, limit = "" } }) {
    // deskd may name a part of a field, such as one item of a list.
    const parts = path?.split(/(?=[.[])/) ?? [];
    const wholes = parts.map((_, dropped) => parts.slice(0, parts.length - dropped).join(""));
    const [field] = [...wholes, limit, ...(BOUNDED[limit] ?? [])].flatMap((name) => this.#fields.get(name) ?? []);
    if (!field) return { message };
    const label = field.label.replace(/, in \w+$/, "");
    const worded = message.replace(`"${path}"`, `"${label}"`);
    const isNamed = worded.toLowerCase().includes(label.toLowerCase());
    return { name: field.name, message: isNamed ? worded : `${label}: ${worded}` };
  }
}
