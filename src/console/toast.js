// Short messages in the corner, for what happens outside a dialog.
import { asProblem } from "./api.js";
import { elementById } from "./dom.js";
import { sentence } from "./format.js";

const SHOWN_MS = 4000;
const PROBLEM_SHOWN_MS = 10_000;

/** @param {string} text @param {boolean} [isProblem] */
export function toast(text, isProblem = false) {
  const element = document.createElement("div");
  element.className = isProblem ? "toast bad" : "toast";
  element.textContent = sentence(text);
  elementById("toasts").append(element);
  setTimeout(() => element.remove(), isProblem ? PROBLEM_SHOWN_MS : SHOWN_MS);
}

/** Tells the user if `action` is refused. @param {() => Promise<unknown>} action */
export function attempt(action) {
  return action().catch((error) => toast(asProblem(error).message, true));
}
