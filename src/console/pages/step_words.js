// A recorded step in a few words. Its request is as the client sent it, so actions come in any vendor's form.
/** @import {Gesture, Step} from "../types.js" */
import { count } from "../format.js";

const SUMMARY_LENGTH_MAX = 200;

/** @param {unknown} value @returns {value is Record<string, unknown>} */
const isObject = (value) => typeof value === "object" && value !== null;

/** @param {unknown} item @returns {string} */
export function describeAction(item) {
  if (!isObject(item)) return String(item).trim();
  // A call wraps its action, or several.
  const inner = [item.actions, item.action, item.input, item.args, item.arguments].find(isObject);
  if (Array.isArray(inner)) return inner.map(describeAction).join(", ");
  const fields = { ...item, ...inner };
  const name = [fields.action, fields.name, fields.type].find((each) => typeof each === "string") ?? "action";
  const keys = fields.keys ?? fields.key;
  const text = fields.text ?? fields.url ?? (Array.isArray(keys) ? keys.join("+") : keys);
  return name.replaceAll("_", " ") + (typeof text === "string" && text ? ` ${JSON.stringify(text)}` : "");
}

/** @param {Step} step @returns {unknown[]} */
export const actionsOf = ({ request }) => (Array.isArray(request.actions) ? request.actions : []);

/** @param {Step} step */
export function describeStep(step) {
  const { command, argv, path } = step.request;
  if (step.kind === "actions") return actionsOf(step).map(describeAction).join(", ") || "No action";
  if (step.kind === "file") return `Upload to ${path}`;
  if (step.operation === "openTerminal") return `Terminal${command ? `: ${command}` : ""}`;
  return `$ ${Array.isArray(argv) ? argv.join(" ") : command}`;
}

/** @param {Step} step */
export const summarizeStep = (step) => describeStep(step).slice(0, SUMMARY_LENGTH_MAX);

/** @param {Step} step */
export function hasFailed({ result }) {
  return Boolean(result?.error || result?.exit_code || result?.timed_out || result?.results?.some(({ ok }) => !ok));
}

/** @param {Gesture} gesture */
export function describeGesture({ type, button, count: times, x, y, to_x, to_y }) {
  if (type === "move") return `Move to ${x}, ${y}`;
  if (type === "scroll")
    return `Scroll ${button?.replace("wheel_", "")} ${count(times, "notch", "notches")} at ${x}, ${y}`;
  const which = `${button?.charAt(0).toUpperCase()}${button?.slice(1)}`;
  if (type === "drag") return `${which} drag from ${x}, ${y} to ${to_x}, ${to_y}`;
  return `${which} ${type}${times > 1 ? ` ×${times}` : ""} at ${x}, ${y}`;
}
