/** @import {Desktop, SaveDesktopRequest} from "../types.js" */
import { call, get, onlyOnce, urlOf } from "../api.js";
import { confirm, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { input, onlyChanged, readQuantity, readText, select } from "../fields.js";
import { duration } from "../format.js";
import { redraw, refresh } from "../page.js";
import { attempt, toast } from "../toast.js";
import { DURATION } from "../units.js";
import { idleFields, readIdle, secondsLeft } from "./lifetime.js";

/** @param {Desktop} desktop @param {boolean} control */
export function openViewer({ id }, control) {
  return attempt(async () => {
    const body = { control, name: "Opened from a console", reuse: true };
    const { token } = await call("POST", `/v1/desktops/${id}/grants`, { query: { touch: false }, body });
    // Without "noopener" the new tab would get a copy of this one's key.
    open(urlOf(`/v1/view/${token}`), "_blank", "noopener");
  });
}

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
  const headers = onlyOnce();
  openDialog({
    title: `Save ${id}`,
    verb: "Save",
    body: () => [
      h("p", {}, "Keeps its memory, processes, screen and disk as a state. The desktop runs on."),
      input("Name", "name", { placeholder: "Optional" }),
      input("Keep for", "ttl", { placeholder: "As long as allowed" }, "Such as 12 h or 7 d."),
    ],
    async submit(form) {
      /** @type {SaveDesktopRequest} */
      const body = { name: readText(form, "name"), ttl: readQuantity(form, "ttl", DURATION) };
      const state = await call("POST", `/v1/desktops/${id}/save`, { body, headers });
      return `Saved as ${state.id}`;
    },
  });
}

/** @param {Desktop[]} desktops those to choose from, of which there is at least one */
export function openPublish(desktops) {
  const headers = onlyOnce();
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
    async submit(form) {
      const id = only ?? String(form.get("desktop"));
      const image = await call("POST", `/v1/desktops/${id}/publish`, {
        body: { name: readText(form, "name") },
        headers,
      });
      return `Published as ${image.name}`;
    },
  });
}

/** @param {Desktop} desktop */
export function openExtend(desktop) {
  const { id, ttl } = desktop;
  const headers = onlyOnce();
  const hint = `Its lifetime is ${duration(ttl)} now, not counting pauses. Blank adds nothing.`;
  openDialog({
    title: `Extend ${id}`,
    verb: "Extend",
    body: () => [input("Add", "extend_by", { value: "30 min" }, hint), idleFields(desktop)],
    async submit(form) {
      const body = { extend_by: readQuantity(form, "extend_by", DURATION), ...onlyChanged(readIdle(form), desktop) };
      const { in_force } = await get("/v1/limits");
      const after = await call("PATCH", `/v1/desktops/${id}`, { body, headers });
      const cut = after.ttl < (in_force.max_ttl ?? Infinity) ? "" : ", the most that the limits allow";
      return `Desktop ${id} has ${duration(secondsLeft(after))} left${cut}`;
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
