/** @import {Page} from "../page.js" */
/** @import {Workspace} from "../types.js" */
import { getAll } from "../api.js";
import { h } from "../dom.js";
import { COST, count, money } from "../format.js";
import { table } from "../table.js";
import { badge, button, heading, newButton, twoLines } from "../widgets.js";
import { openNewWorkspace, openSuspension, openTerms } from "./workspace_dialogs.js";

/** @param {Workspace} workspace */
function status({ suspended_reason }) {
  const mark = suspended_reason ? badge("bad", "suspended") : badge("good", "active");
  return h("div.reason", {}, mark, h("span", {}, suspended_reason));
}

/** @param {Workspace} workspace */
function tier({ tier: name, overrides }) {
  const own = Object.keys(overrides).length;
  return twoLines(name, own > 0 && `${count(own, "ceiling")} of its own`);
}

/** @param {Workspace} workspace */
function buttons(workspace) {
  const verb = workspace.suspended_reason ? "Resume" : "Suspend";
  return [
    button("Edit", () => openTerms(workspace), { "aria-label": `Edit ${workspace.name}` }),
    button(verb, () => openSuspension(workspace), { "aria-label": `${verb} ${workspace.name}` }),
  ];
}

/** @type {Page<Workspace[]>} */
export const workspacesPage = {
  title: "Workspaces",
  spansHost: true,
  events: ["started", "paused", "resumed", "closed", "queued", "changed"],
  load: () => getAll("/v1/workspaces"),
  view: (workspaces) => [
    heading(
      "Workspaces",
      "Each owns its desktops, keys and limits. Cost is that of its current spend period.",
      newButton("New workspace", openNewWorkspace),
    ),
    h(
      "div.card",
      {},
      table(
        workspaces,
        [
          ["Workspace", (workspace) => h("strong", {}, workspace.name)],
          ["Status", status],
          ["Tier", tier],
          ["Weight", (workspace) => workspace.weight, "number"],
          ["Live", (workspace) => workspace.used.max_live_computers, "number"],
          ["Paused", (workspace) => workspace.used.max_paused, "number"],
          ["Waiting", (workspace) => workspace.waiting, "number"],
          [COST, (workspace) => money(workspace.used.spend_cap_micros ?? 0), "number"],
          ["", buttons, "buttons"],
        ],
        (workspace) => workspace.name,
      ),
    ),
  ],
};
