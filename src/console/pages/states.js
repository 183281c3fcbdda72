/** @import {Page} from "../page.js" */
/** @import {State} from "../types.js" */
import { call, getAll } from "../api.js";
import { confirm } from "../dialog.js";
import { h } from "../dom.js";
import { bytes, COST, count, money } from "../format.js";
import { table } from "../table.js";
import { button, chips, code, empty, time, twoLines } from "../widgets.js";
import { readyButton } from "./ready.js";
import { loadCosts, resourcesHeading } from "./resources.js";
import { openFork } from "./start_dialogs.js";

/** @param {State} state */
function confirmDelete({ id, name }) {
  confirm(`Delete ${name ?? id}?`, "This cannot be undone. What was made from it stays.", "Delete state", async () => {
    await call("DELETE", `/v1/states/${id}`);
    return `Deleted ${id}`;
  });
}

/** @param {State} state */
function buttons(state) {
  return [
    button("Start", () => openFork("state", state), { disabled: state.status !== "saved" }),
    button("Delete", () => confirmDelete(state)),
  ];
}

/** @param {State} state */
function readyCopies({ id, name, ready }) {
  return readyButton(name ?? id, ready, `/v1/states/${id}`);
}

/** @type {Page<{states: State[], costs: Awaited<ReturnType<typeof loadCosts>>}>} */
export const statesPage = {
  title: "Saved states",
  events: ["saved", "closed"],
  everyMs: 60_000,
  async load() {
    const states = await getAll("/v1/states");
    return { states: states.reverse(), costs: await loadCosts(states) };
  },
  view: ({ states, costs }) => [
    resourcesHeading(`${count(states.length, "saved state")}. A state outlives its desktop and a reboot.`),
    states.length === 0
      ? empty("save", "No saved states", "Save a live desktop, and start copies of that moment whenever you like.")
      : h(
          "div.card",
          {},
          table(
            states,
            [
              ["State", (state) => twoLines(state.name ?? "Unnamed", code(state.id))],
              ["Labels", (state) => chips(state.labels)],
              ["Saved", (state) => time(state.created_at)],
              ["Expires", (state) => (state.expires_at ? time(state.expires_at) : "Never")],
              ["Ready", readyCopies, "number"],
              ["Size", (state) => bytes(state.size_bytes), "number"],
              [COST, (state) => money(costs.get(state.id) ?? 0), "number"],
              ["", buttons, "buttons"],
            ],
            (state) => state.id,
          ),
        ),
  ],
};
