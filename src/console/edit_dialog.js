// A dialog that changes something which others may be changing too. It sends only the fields that the user changed,
// asks first if that would end anything, and says "Changed" only if something in force did change.
/** @import {View} from "./dom.js" */
/** @import {Form} from "./form.js" */
import { ask, openDialog } from "./dialog.js";

/** @typedef {Record<string, any>} Changes by the names of the fields */

/**
 * @template State
 * @typedef {object} EditPlan
 * @property {string} title
 * @property {boolean} [isWide]
 * @property {() => View} body
 * @property {() => Promise<State>} load reads it as it is now
 * @property {(changes: Changes, now: State) => Promise<string[]>} [foresee] what the changes would end, in sentences
 * @property {(changes: Changes, now: State, form: Form) => Promise<State>} send
 * @property {(state: State) => unknown} inForce the part that has an effect
 * @property {(after: State) => string} changed tells the user that this part changed
 * @property {(after: State, before: State) => string | false} [inVain] tells why it did not, unless it was so already
 */

export const UNCHANGED = "Nothing was changed";

/** @param {unknown} a @param {unknown} b */
export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/**
 * Returns what to tell the user, or null if they thought better of it.
 * @template State @param {EditPlan<State>} plan @param {Form} form
 */
async function apply({ load, foresee, send, inForce, changed, inVain }, form) {
  const changes = form.changes();
  if (Object.keys(changes).every((name) => name === "reason")) return UNCHANGED;
  const before = await load();
  if (!(await ask("Apply this change?", (await foresee?.(changes, before)) ?? [], "Apply anyway"))) return null;
  const after = await send(changes, before, form);
  if (!isSame(inForce(before), inForce(after))) return changed(after);
  return inVain?.(after, before) || `${UNCHANGED}: it was so already`;
}

/** @template State @param {EditPlan<State>} plan */
export function openEdit(plan) {
  const { title, isWide, body } = plan;
  openDialog({ title, isWide, body, verb: "Apply", submit: (form) => apply(plan, form) });
}
