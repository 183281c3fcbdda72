// The operator's choice of workspace. A closed list changes at each arrow key or letter, and a switch reloads the
// page, so one that is made with the keys waits for Enter.
/** @import {Workspace} from "./types.js" */
import { h } from "./dom.js";
import { redraw } from "./page.js";
import { chooseWorkspace, isOperator, session } from "./session.js";

let isKeyDown = false;
/** @type {string | null} Reached with the keys, and not yet switched to. */
let pending = null;

/** @param {string | null} name */
function propose(name) {
  pending = name === session.workspace ? null : name;
  redraw();
}

/** @param {string} name */
function switchTo(name) {
  chooseWorkspace(name);
  // A run or a cursor in the address belongs to the workspace that was left.
  history.replaceState(null, "", location.hash.replace(/(\/show|\/episode)?\?.*/, "") || "#/desktops");
  location.reload();
}

/** @param {Event} event */
function onkeydown(event) {
  const { key, altKey } = /** @type {KeyboardEvent} */ (event);
  // These open the list, where a choice is final.
  isKeyDown = !altKey && ![" ", "Enter", "F4"].includes(key);
  if (key === "Escape") propose(null);
  if (key !== "Enter" || !pending) return;
  event.preventDefault();
  switchTo(pending);
}

/** @param {Event} event */
function onchange(event) {
  const { value } = /** @type {HTMLSelectElement} */ (event.target);
  if (isKeyDown) propose(value);
  else switchTo(value);
}

/** @param {Workspace[]} workspaces */
export function workspacePicker(workspaces) {
  if (!isOperator()) return h("div.workspace", {}, h("small", {}, "Workspace"), h("strong", {}, session.workspace));
  const names = workspaces.length ? workspaces.map(({ name }) => name) : [session.workspace];
  const shown = pending ?? session.workspace;
  const release = () => void (isKeyDown = false);
  const events = { onchange, onkeydown, onkeyup: release, onpointerdown: release, onblur: () => propose(null) };
  return h(
    "label.workspace",
    {},
    h("small", { "aria-live": "polite" }, pending ? "Press Enter to switch" : "Workspace"),
    h(
      "select",
      { "aria-label": "Workspace", ...events },
      names.map((name) => h("option", { key: name, selected: name === shown }, name)),
    ),
  );
}
