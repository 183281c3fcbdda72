/** @import {Desktop, Image, State} from "../types.js" */
import { call, get } from "../api.js";
import { cutOfLifetime } from "../consequences.js";
import { ask, confirm, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { isSame, UNCHANGED } from "../edit_dialog.js";
import { input, quantity, readQuantity, readText, select } from "../fields.js";
import { duration } from "../format.js";
import { redraw, refresh } from "../page.js";
import { attempt, toast } from "../toast.js";
import { DURATION } from "../units.js";
import { idleFields, secondsLeft } from "./lifetime.js";

/** @param {Desktop} desktop @param {"pause" | "resume"} verb */
export async function pauseOrResume(desktop, verb) {
  // No event tells that it has begun, so the card shows it from the click on, and asks for no more thumbnails.
  desktop.status = verb === "pause" ? "pausing" : "resuming";
  redraw();
  await attempt(async () => {
    await call("POST", `/v1/desktops/${desktop.id}/${verb}`);
    toast(`${verb === "pause" ? "Paused" : "Resumed"} ${desktop.id}`);
  });
  refresh();
}

/** @param {Desktop} desktop */
export function openSave({ id }) {
  openDialog({
    title: `Save ${id}`,
    verb: "Save",
    body: () => [
      h("p", {}, "Keeps its memory, processes, screen and disk as a state. The desktop runs on."),
      input("Name", "name", { placeholder: "Optional" }),
      quantity("Keep for", "ttl", DURATION, {
        placeholder: "As long as allowed",
        hint: "Such as 12 h or 30 days.",
        least: 1,
        endless: { value: null, meaning: "no end" },
      }),
    ],
    made: (/** @type {State} */ state) => `It is saved as ${state.name ?? state.id}.`,
    async submit(form, { once }) {
      const body = { name: readText(form, "name"), ttl: readQuantity(form, "ttl") };
      const cut = cutOfLifetime(body.ttl, (await get("/v1/limits")).in_force, "max_state_ttl");
      if (!(await ask("Keep it for less time?", cut, "Save anyway"))) return null;
      const state = await once.call("POST", `/v1/desktops/${id}/save`, { body });
      return `Saved as ${state.id}${state.ttl ? ` for ${duration(state.ttl)}` : ""}`;
    },
  });
}

/** @param {Desktop[]} desktops those to choose from, of which there is at least one */
export function openPublish(desktops) {
  const only = desktops.length === 1 ? desktops[0]?.id : undefined;
  const choices = desktops.map(({ id, image }) => /** @type {[string, string]} */ ([id, `${id} (image ${image})`]));
  const hint = "Lower-case letters, digits and ._-. For this workspace it replaces any image of that name.";
  openDialog({
    title: `Publish ${only ?? "a desktop"}`,
    verb: "Publish",
    body: () => [
      h("p", {}, "Makes an image that begins as the desktop is now, with its programs open. The desktop runs on."),
      !only && select("Desktop", "desktop", choices, null),
      input("Name", "name", { required: true }, hint),
    ],
    made: (/** @type {Image} */ image) => `It is published as ${image.name}.`,
    async submit(form, { once }) {
      const id = only ?? String(form.get("desktop"));
      const image = await once.call("POST", `/v1/desktops/${id}/publish`, { body: { name: readText(form, "name") } });
      return `Published as ${image.name}`;
    },
  });
}

/** @param {Desktop} desktop */
const termsOf = ({ ttl, idle_timeout, on_idle }) => [ttl, idle_timeout, on_idle];

/** @param {Desktop} desktop */
export function openExtend(desktop) {
  const { id, ttl } = desktop;
  const hint = `Its lifetime is ${duration(ttl)} now, not counting pauses. Blank adds nothing.`;
  openDialog({
    title: `Extend ${id}`,
    verb: "Extend",
    body: () => [quantity("Add", "extend_by", DURATION, { value: 1800, hint }), idleFields(desktop)],
    made: (/** @type {Desktop} */ after) => `Desktop ${id} has ${duration(secondsLeft(after))} left.`,
    async submit(form, { once }) {
      const body = { ...form.changes(), extend_by: readQuantity(form, "extend_by") || undefined };
      const [before, { in_force }] = await Promise.all([
        get(`/v1/desktops/${id}`, { touch: false }),
        get("/v1/limits"),
      ]);
      // A lifetime that was granted under a higher limit is not shortened.
      const limits = { ...in_force, max_ttl: Math.max(in_force.max_ttl ?? Infinity, before.ttl) };
      const cut = cutOfLifetime(body.extend_by && before.ttl + body.extend_by, limits, "max_ttl");
      if (!(await ask("Extend it by less?", cut, "Extend anyway"))) return null;
      const isRetry = once.isUnsettled;
      const after = await once.call("PATCH", `/v1/desktops/${id}`, { body });
      const left = `desktop ${id} has ${duration(secondsLeft(after))} left`;
      return !isRetry && isSame(termsOf(before), termsOf(after)) ? `${UNCHANGED}: ${left}` : left;
    },
  });
}

/** @param {Desktop} desktop */
export function confirmClose({ id }) {
  confirm(`Close ${id}?`, "All that is on it is lost. Its copies and saved states stay.", "Close desktop", async () => {
    await call("DELETE", `/v1/desktops/${id}`);
    return `Closed ${id}`;
  });
}
