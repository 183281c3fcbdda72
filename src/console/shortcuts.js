// Single keys that stand for a click on whatever names them in aria-keyshortcuts.
import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { openSections } from "./routes.js";
import { facts } from "./widgets.js";

export function showShortcuts() {
  /** @type {[string, string][]} */
  const keys = [
    ["Go to a section", `1 to ${openSections().length}`],
    ["New desktop, run, key or workspace", "n"],
    ["An episode's previous or next step", "← →"],
    ["Its first or last step", "Home End"],
    ["The screen before or after the step", "b a"],
    ["Close a dialog", "Esc"],
    ["Show this list", "?"],
  ];
  openDialog({ title: "Keyboard", body: () => facts(keys.map(([name, key]) => [name, h("kbd", {}, key)])) });
}

export function takeShortcuts() {
  addEventListener("keydown", (event) => {
    const isTyping = event.target instanceof Element && event.target.matches("input, select, textarea");
    if (isTyping || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const target = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
    if (!(target instanceof HTMLElement)) return;
    event.preventDefault();
    target.click();
  });
}
