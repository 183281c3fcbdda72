// A modal form. It stays open, with all that was typed, until its request has succeeded.
/** @import {Problem} from "./api.js" */
/** @import {View} from "./dom.js" */
import { asProblem } from "./api.js";
import { h, render } from "./dom.js";
import { refresh } from "./page.js";
import { toast } from "./toast.js";
import { button, notice } from "./widgets.js";

/**
 * @typedef {object} DialogPlan
 * @property {string} title
 * @property {(dialog: Dialog) => View} body
 * @property {(dialog: Dialog) => View} [summary] stays in view while the body scrolls
 * @property {string} [verb] on the button that submits
 * @property {(form: FormData) => Promise<string>} [submit] returns what to tell the user
 * @property {(dialog: Dialog) => void} [onInput]
 * @property {boolean} [isDangerous]
 * @property {boolean} [isWide]
 */

export class Dialog {
  /** @type {Problem | null} Why the last submission failed. */
  problem = null;
  isBusy = false;
  element = document.createElement("dialog");
  #plan;

  /** @param {DialogPlan} plan */
  constructor(plan) {
    this.#plan = plan;
    this.element.classList.toggle("wide", Boolean(plan.isWide));
    this.element.setAttribute("aria-label", plan.title);
    this.element.addEventListener("close", () => this.element.remove());
  }

  get form() {
    return new FormData(this.element.querySelector("form") ?? undefined);
  }

  draw() {
    const { title, body, summary, verb, submit, isDangerous } = this.#plan;
    /** @param {Event} event */
    const onsubmit = (event) => {
      event.preventDefault();
      if (submit) this.run(() => submit(this.form));
    };
    const look = { class: isDangerous ? "danger" : "primary", "aria-disabled": this.isBusy && "true" };
    const footer = h(
      "footer",
      {},
      summary?.(this),
      this.problem && notice("bad", this.problem.message),
      h(
        "div.actions",
        {},
        button(!submit ? "Done" : isDangerous ? "Go back" : "Cancel", () => this.element.close()),
        submit && h("button.button", look, verb),
      ),
    );
    const content = [h("h2", {}, title), h("div.fields", {}, body(this)), footer];
    render(
      this.element,
      h("form", { onsubmit, oninput: () => this.change(), "aria-busy": String(this.isBusy) }, content),
    );
  }

  /** Follows input, or the `edit` that a button makes to what the body shows. @param {() => unknown} [edit] */
  change(edit) {
    edit?.();
    this.problem = null;
    for (const input of this.element.querySelectorAll("[aria-invalid]")) input.removeAttribute("aria-invalid");
    this.#plan.onInput?.(this);
    this.draw();
  }

  /** @param {string} name */
  #input(name) {
    return /** @type {HTMLInputElement | null} */ (this.element.querySelector(`[name="${CSS.escape(name)}"]`));
  }

  /** @param {string} name @param {unknown} value */
  fill(name, value) {
    const input = this.#input(name);
    if (input) input.value = String(value);
  }

  /** @param {() => Promise<string>} action */
  async run(action) {
    if (this.isBusy) return;
    this.isBusy = true;
    this.problem = null;
    this.draw();
    try {
      const message = await action();
      this.element.close();
      toast(message);
      refresh();
    } catch (error) {
      this.showProblem(error);
    }
    this.isBusy = false;
    this.draw();
  }

  /** @param {unknown} error */
  showProblem(error) {
    this.problem = asProblem(error);
    if (!this.element.open) toast(this.problem.message, true);
    const input = this.#input(this.problem.details.field ?? "");
    input?.closest("details")?.setAttribute("open", "");
    input?.setAttribute("aria-invalid", "true");
    input?.focus();
    this.draw();
  }
}

/** @param {DialogPlan} plan */
export function openDialog(plan) {
  const dialog = new Dialog(plan);
  dialog.draw();
  document.body.append(dialog.element);
  dialog.element.showModal();
  return dialog;
}

/** Asks before something that cannot be undone. @param {string} title @param {string} text @param {string} verb @param {() => Promise<string>} submit */
export function confirm(title, text, verb, submit) {
  openDialog({ title, body: () => h("p", {}, text), verb, submit, isDangerous: true });
}
