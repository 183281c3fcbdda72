// Saved states that the database does not name.
/** @import {Aside, Workspace} from "../types.js" */
import { asProblem, call, get } from "../api.js";
import { confirm, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { readText, reasonField, select } from "../fields.js";
import { bytes } from "../format.js";
import { table } from "../table.js";
import { button, card, code, time, twoLines } from "../widgets.js";

/** @param {Aside} aside @param {Workspace[]} workspaces */
function openTakeBack({ id, name, workspace }, workspaces) {
  const choices = workspaces.map((each) => /** @type {[string, string]} */ ([each.name, each.name]));
  const isKnown = workspaces.some((each) => each.name === workspace);
  if (!isKnown) choices.unshift(["", "Choose one"]);
  openDialog({
    title: `Take back ${name ?? id}`,
    verb: "Take back",
    body: () => [select("Into workspace", "into", choices, isKnown && workspace ? workspace : ""), reasonField(false)],
    async submit(form) {
      const body = { into: readText(form, "into"), reason: readText(form, "reason") };
      await call("POST", `/v1/aside/${id}/take-back`, { body }).catch(async (error) => {
        // It has left the list if an earlier try succeeded and its answer was lost.
        if (asProblem(error).code !== "not_found") throw error;
        await get(`/v1/states/${id}`, { workspace: body.into }).catch(() => Promise.reject(error));
      });
      return `Took back ${id}`;
    },
  });
}

/** @param {Aside} aside */
function confirmDelete({ id, name }) {
  confirm(`Delete ${name ?? id}?`, "This cannot be undone.", "Delete state", async () => {
    await call("DELETE", `/v1/aside/${id}`);
    return `Deleted ${id}`;
  });
}

/** @param {Aside[]} asides @param {Workspace[]} workspaces */
export function asideCard(asides, workspaces) {
  /** @param {Aside} aside */
  const buttons = (aside) => [
    button("Take back", () => openTakeBack(aside, workspaces), { disabled: aside.problem !== null }),
    button("Delete", () => confirmDelete(aside)),
  ];
  return card(
    "Set aside",
    h("span.muted", {}, bytes(asides.reduce((sum, aside) => sum + aside.size_bytes, 0))),
    table(
      asides,
      [
        ["State", (aside) => twoLines(aside.name ?? "Unnamed", code(aside.id))],
        ["Workspace", (aside) => aside.workspace ?? "Unknown"],
        ["Saved", (aside) => aside.problem ?? (aside.saved_at && time(aside.saved_at))],
        ["Size", (aside) => bytes(aside.size_bytes), "number"],
        ["", buttons, "buttons"],
      ],
      (aside) => aside.id,
    ),
    h("footer", {}, "The database does not name these saved states, as happens after a backup is restored."),
  );
}
