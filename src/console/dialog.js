// A modal form. It stays open, with all that was typed, until its request has succeeded or the user gives it up.
/** @import {Tag, View} from "./dom.js" */
/** @import {Field} from "./form.js" */
import { asProblem, Problem } from "./api.js";
import { h, render } from "./dom.js";
import { Form, mapFields } from "./form.js";
import { sentence } from "./format.js";
import { AlreadyDone, Once } from "./once.js";
import { refresh } from "./page.js";
import { toast } from "./toast.js";
import { button, notice } from "./widgets.js";

/**
 * @typedef {object} DialogPlan
 * @property {string} title
 * @property {(dialog: Dialog) => View} body
 * @property {(dialog: Dialog) => View} [summary] stays in view while the body scrolls
 * @property {string} [verb] on the button that submits
 * @property {(form: Form, dialog: Dialog) => Promise<string | null>} [submit] returns what to tell the user, or null to
 *   stay open
 * @property {(answer: any) => string} [made] says in a sentence what a request through `dialog.once` has made
 * @property {(dialog: Dialog) => void} [onInput]
 * @property {boolean} [isDangerous]
 * @property {boolean} [isWide]
 */

/** Says how the text of a field was read, once the user has typed it. @param {Form} form @param {Field} field */
function reading(form, { name, spell }) {
  const text = String(form.get(name) ?? "").trim();
  if (!spell || !text || !form.isTyped(name)) return null;
  try {
    return h("output.note", {}, "Read as ", h("strong", {}, spell(text)));
  } catch (error) {
    return h("output.note.warn", {}, asProblem(error).message);
  }
}

export class Dialog {
  /** @type {Problem | null} Why the last submission failed. */
  problem = null;
  /** @type {Problem | null} Why the next one would. */
  objection = null;
  isBusy = false;
  element = document.createElement("dialog");
  #plan;
  #opening = new FormData();
  #address = location.hash;
  #isEdited = false;
  #closing = new AbortController();
  once = new Once(this.closed);

  /** @param {DialogPlan} plan */
  constructor(plan) {
    this.#plan = plan;
    this.element.classList.toggle("wide", Boolean(plan.isWide));
    this.element.setAttribute("aria-label", plan.title);
    this.element.addEventListener("close", () => this.#onClosed());
  }

  /** Aborts when the dialog has closed. */
  get closed() {
    return this.#closing.signal;
  }

  get form() {
    return new Form(this.#plan.body(this), this.#typed, this.#opening);
  }

  get #typed() {
    return new FormData(this.element.querySelector("form") ?? undefined);
  }

  open() {
    this.draw();
    this.#opening = this.#typed;
    document.body.append(this.element);
    this.element.showModal();

    const signal = this.closed;
    /** @param {Event} event */
    const dismiss = (event) => {
      event.preventDefault();
      this.#dismiss();
    };
    const isOnTop = () => [...document.querySelectorAll("dialog[open]")].at(-1) === this.element;
    /** A browser lets a page refuse "cancel" only once in a row, so the key itself is taken. @param {KeyboardEvent} event */
    const onKey = (event) => {
      if (event.key === "Escape" && !event.isComposing && !event.defaultPrevented && isOnTop()) dismiss(event);
    };
    this.element.addEventListener("cancel", (event) => event.target === this.element && dismiss(event));
    addEventListener("keydown", onKey, { signal });
    addEventListener("hashchange", () => location.hash === this.#address || this.#dismiss(), { signal });
    addEventListener("beforeunload", (event) => this.#isEdited && event.preventDefault(), { signal });
  }

  /** For Escape and Back, which are easily pressed by mistake. */
  async #dismiss() {
    if (!this.element.open) return;
    if (!this.#isEdited || (await ask("Discard what you typed?", ["It cannot be brought back."], "Discard"))) {
      this.element.close();
    } else if (this.element.open) {
      location.hash = this.#address;
    }
  }

  async #onClosed() {
    this.element.remove();
    this.#closing.abort();
    const answer = await this.once.settle().catch(asProblem);
    if (!answer) return;
    if (answer instanceof Problem) toast(`It is not known whether your request went through. ${answer.message}`, true);
    else toast(`Your request had gone through. ${this.#plan.made?.(answer)}`, true);
    refresh();
  }

  /** Returns the body with a note at each field, and the notice of a problem that is about none of them. */
  #annotate() {
    const { form } = this;
    const trouble = this.problem ?? this.objection;
    const { name, message = "" } = trouble ? form.locate(trouble) : {};
    const tone = this.problem ? "bad" : "warn";
    const body = mapFields(this.#plan.body(this), (tag, field) => {
      const [label, control, ...rest] = /** @type {[Tag, Tag, ...View[]]} */ (tag.children);
      const isAtFault = field.name === name;
      const attributes = { ...control.attributes, "aria-invalid": isAtFault && tone === "bad" && "true" };
      const note = isAtFault
        ? h("div.note.notice", { class: tone, role: "alert" }, sentence(message))
        : reading(form, field);
      return { ...tag, children: [label, { ...control, attributes }, note, ...rest] };
    });
    return { body, elsewhere: trouble && !name && notice(tone, message) };
  }

  draw() {
    const { title, summary, verb, submit, isDangerous } = this.#plan;
    /** @param {Event} event */
    const onsubmit = (event) => {
      event.preventDefault();
      if (submit) this.run(() => submit(this.form, this));
    };
    const { body, elsewhere } = this.#annotate();
    const look = { class: isDangerous ? "danger" : "primary", "aria-disabled": this.isBusy && "true" };
    const footer = h(
      "footer",
      {},
      elsewhere,
      summary?.(this),
      h(
        "div.actions",
        { key: "actions" },
        button(!submit ? "Done" : isDangerous ? "Go back" : "Cancel", () => this.element.close()),
        submit && h("button.button", look, verb),
      ),
    );
    const content = [h("h2", {}, title), h("div.fields", {}, body), footer];
    render(
      this.element,
      h("form", { onsubmit, oninput: () => this.change(), "aria-busy": String(this.isBusy) }, content),
    );
  }

  /** Follows input, or the `edit` that a button makes to what the body shows. @param {() => unknown} [edit] */
  change(edit) {
    edit?.();
    this.#isEdited = Boolean(this.#plan.submit);
    this.problem = null;
    // What was wrong with a field may have been mended just now.
    if (this.objection && this.form.locate(this.objection).name) this.objection = null;
    // The notes are about what the inputs hold, and an edit may give those other names.
    if (edit) this.draw();
    this.#plan.onInput?.(this);
    this.draw();
  }

  /** @param {() => Promise<string | null>} action as a plan's `submit` */
  async run(action) {
    if (this.isBusy) return;
    this.isBusy = true;
    this.problem = null;
    this.draw();
    try {
      const message = await action();
      if (message !== null) {
        this.element.close();
        if (message) toast(message);
        refresh();
      }
    } catch (error) {
      this.showProblem(error);
    }
    this.isBusy = false;
    this.draw();
  }

  /** @param {unknown} error */
  showProblem(error) {
    this.problem = asProblem(error);
    if (error instanceof AlreadyDone) {
      error.message += ` ${this.#plan.made?.(error.answer)} Your edit was not sent: send it only if you want both.`;
      refresh();
    }
    if (!this.element.open && this.problem.code !== "abandoned") toast(this.problem.message, true);
    this.draw();
    const input = this.element.querySelector("[aria-invalid]");
    if (!(input instanceof HTMLElement)) return;
    input.closest("details")?.setAttribute("open", "");
    input.focus();
    input.parentElement?.scrollIntoView({ block: "nearest" });
  }
}

/** @param {DialogPlan} plan */
export function openDialog(plan) {
  const dialog = new Dialog(plan);
  dialog.open();
  return dialog;
}

/** Asks before something that cannot be undone. @param {string} title @param {string} text @param {string} verb @param {() => Promise<string>} submit */
export function confirm(title, text, verb, submit) {
  openDialog({ title, body: () => h("p", {}, text), verb, submit, isDangerous: true });
}

/**
 * Whether the user accepts the `consequences`, asked above any dialog that is open. With none, there is nothing to ask.
 * @param {string} title @param {string[]} consequences @param {string} verb @returns {Promise<boolean>}
 */
export async function ask(title, consequences, verb) {
  if (consequences.length === 0) return true;
  let isAccepted = false;
  const { closed } = openDialog({
    title,
    verb,
    isDangerous: true,
    body: () => consequences.map((text) => h("p", {}, text)),
    async submit() {
      isAccepted = true;
      return "";
    },
  });
  await new Promise((resolve) => closed.addEventListener("abort", resolve));
  return isAccepted;
}
