// A new run, from tasks typed here or from a task file.
/** @import {Entered} from "../api.js" */
/** @import {Dialog} from "../dialog.js" */
/** @import {Form} from "../form.js" */
/** @import {Run, RunRequest, TaskRequest} from "../types.js" */
import { asProblem, callUnchecked, getAll, Problem } from "../api.js";
import { h } from "../dom.js";
import { input, quantity, readQuantity, readText, recordField, row, select, textarea } from "../fields.js";
import { count } from "../format.js";
import { icon } from "../icons.js";
import { linkToRun } from "../page.js";
import { openQuotedDialog } from "../quoted_dialog.js";
import { attempt } from "../toast.js";
import { COUNT } from "../units.js";
import { button, iconButton } from "../widgets.js";
import { lifetimeField } from "./lifetime.js";
import { deviceNote, networkFields, readNetwork } from "./network_fields.js";

const FILE_BYTES_MAX = 1024 * 1024;

/**
 * deskd reads the file's very bytes, so that it means the same here as in deskctl.
 * @param {File} file @returns {Promise<RunRequest>}
 */
async function readTaskFile(file) {
  if (file.size > FILE_BYTES_MAX) throw new Problem("it is over 1 MiB, the most that a run can be.");
  return callUnchecked("POST", "/v1/task-file", { query: { file_name: file.name }, body: file });
}

/** @param {Form} form @param {number} index @returns {Entered<TaskRequest>} */
function readTask(form, index) {
  /** @param {string} name */
  const text = (name) => readText(form, `tasks[${index}].${name}`);
  const [kind = "image", source] = text("source")?.split(":") ?? [];
  const command = text("verify");
  const files = text("verify.files")?.match(/\S(.*\S)?/g);
  return {
    name: text("name") ?? `task-${index + 1}`,
    [kind]: source,
    setup: text("setup"),
    command: text("command"),
    verify: files ? { command, files } : command,
    ttl: readQuantity(form, `tasks[${index}].ttl`),
    network: readNetwork(form, `tasks[${index}].network`),
  };
}

class RunForm {
  /** What tells the typed tasks apart while some are removed. */
  #keys = [0];
  /** @type {{name: string, run?: RunRequest, problem?: Problem} | null} It has neither while it is being read. */
  #file = null;
  #sources;

  /** @param {[string, string][]} sources */
  constructor(sources) {
    this.#sources = sources;
  }

  /** @param {Dialog} dialog @param {number} key @param {number} index */
  #task(dialog, key, index) {
    const prefix = `tasks[${index}].`;
    const remove = () => dialog.change(() => this.#keys.splice(index, 1));
    return h(
      "fieldset",
      { key, "aria-label": `Task ${index + 1}` },
      row(
        input("Task", `${prefix}name`, { placeholder: `task-${index + 1}` }),
        select("Starts from", `${prefix}source`, this.#sources, "image:default"),
        lifetimeField(`${prefix}ttl`, "Default"),
        this.#keys.length > 1 && iconButton("close", "Remove this task", remove),
      ),
      networkFields(`${prefix}network`, "none"),
      textarea("Setup", `${prefix}setup`, "Runs once, before the copies are made"),
      textarea("Command", `${prefix}command`, "Runs in each copy. Without one, your workers claim the copies"),
      textarea("Verify", `${prefix}verify`, "Runs as root. Its last line is the reward"),
      textarea(
        "Files to check",
        `${prefix}verify.files`,
        "One a line. Verify then runs in a clean copy with only these",
      ),
    );
  }

  /** @param {Dialog} dialog @param {HTMLInputElement} picker */
  async #load(dialog, picker) {
    const [picked] = picker.files ?? [];
    if (!picked) return;
    const file = { name: picked.name };
    dialog.change(() => (this.#file = file));
    const outcome = await readTaskFile(picked).then(
      (run) => ({ run }),
      (error) => ({ problem: asProblem(error) }),
    );
    // The same file can then be picked again, once it is mended.
    picker.value = "";
    dialog.change(() => Object.assign(file, outcome));
  }

  #fileStatus() {
    if (!this.#file) return null;
    const { name, run, problem } = this.#file;
    const status = run ? `${count(run.tasks?.length ?? 0, "task")} from ` : problem ? "No tasks from " : "Reading ";
    return h("p", {}, status, h("strong", {}, name));
  }

  /** @param {Dialog} dialog */
  view(dialog) {
    const file = this.#file;
    /** @param {Event} event */
    const onchange = (event) => this.#load(dialog, /** @type {HTMLInputElement} */ (event.target));
    const add = () => dialog.change(() => this.#keys.push(Math.max(...this.#keys) + 1));
    const unload = () => dialog.change(() => (this.#file = null));
    return [
      row(
        input("Name", "name", { required: !file, placeholder: file?.run?.name }),
        quantity("Copies of each task", "copies", COUNT, { placeholder: String(file?.run?.copies ?? 1), least: 1 }),
        h("label.button.picker", {}, "Load a task file", h("input", { type: "file", accept: ".json", onchange })),
      ),
      recordField(file?.run?.record),
      h(
        "div.tasks",
        { hidden: Boolean(file) },
        this.#keys.map((key, index) => this.#task(dialog, key, index)),
      ),
      this.#fileStatus(),
      h("div.actions", {}, file ? button("Type tasks instead", unload) : button([icon("plus"), "Add a task"], add)),
    ];
  }

  /** A file that was picked is never passed over for the typed tasks. @param {Form} form @returns {Entered<RunRequest>} */
  #readTasks(form) {
    if (!this.#file) return { tasks: this.#keys.map((_, index) => readTask(form, index)) };
    const { name, run, problem } = this.#file;
    if (run) return run;
    throw new Problem(`"${name}": ${problem?.message ?? "it is still being read."}`);
  }

  /** What is typed wins over the file. @param {Form} form */
  read(form) {
    const run = this.#readTasks(form);
    const name = readText(form, "name") ?? run.name;
    const copies = readQuantity(form, "copies") ?? run.copies;
    return { path: "/v1/runs", request: { ...run, name, copies, record: form.has("record") } };
  }
}

export function openNewRun() {
  return attempt(async () => {
    const [images, states] = await Promise.all([getAll("/v1/images"), getAll("/v1/states")]);
    const form = new RunForm([
      ...images.map(
        (image) => /** @type {[string, string]} */ ([`image:${image.name}`, `Image ${image.name}${deviceNote(image)}`]),
      ),
      ...states.map(({ id, name }) => /** @type {[string, string]} */ ([`state:${id}`, `State ${name ?? id}`])),
    ]);
    openQuotedDialog({
      title: "New run",
      verb: "Start run",
      isWide: true,
      body: (dialog) => form.view(dialog),
      read: (data) => form.read(data),
      made: (/** @type {Run} */ run) => `The run ${run.id} is running.`,
      onStarted(/** @type {Run} */ run) {
        location.hash = linkToRun(run.id);
        return `Started ${run.id}`;
      },
    });
  });
}
