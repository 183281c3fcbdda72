// What the list of runs and the page of one share.
/** @import {Run} from "../types.js" */
/** @import {Tone} from "../widgets.js" */
import { call } from "../api.js";
import { confirm } from "../dialog.js";
import { h } from "../dom.js";
import { number } from "../format.js";
import { badge, bar, button } from "../widgets.js";

export const RUN_EVENTS = ["run_started", "run_ended", "verified", "closed"];

/** @type {Record<string, Tone>} */
const TONES = { running: "accent", finished: "good", failed: "bad" };

/** @param {Run} run */
export const runStatus = ({ status }) => badge(TONES[status] ?? "", status);

/** A run without tasks has no plan to measure against. @param {number} done @param {number} planned */
export function progress(done, planned) {
  if (planned === 0) return number(done);
  return h("div.with-bar", {}, bar("Episodes done", done / planned), `${number(done)} of ${number(planned)}`);
}

/** @param {Run} run */
export function cancelButton({ id, name, status }) {
  const cancel = async () => {
    await call("DELETE", `/v1/runs/${id}`);
    return `Cancelled ${id}`;
  };
  const ask = () =>
    confirm(`Cancel ${name || id}?`, "Its desktops close. The rewards so far are kept.", "Cancel run", cancel);
  return status === "running" && button("Cancel", ask);
}
