/** @import {Page} from "../page.js" */
/** @import {Column} from "../table.js" */
/** @import {AuditEntry, ListAuditAnswer} from "../types.js" */
import { get, WHOLE_HOST } from "../api.js";
import { h } from "../dom.js";
import { COST } from "../format.js";
import { PAGE_SIZE } from "../page.js";
import { pager, table } from "../table.js";
import { code, empty, heading, time, twoLines } from "../widgets.js";
import { describeChange } from "./audit_changes.js";

/** Fields that repeat the entry's own time and subject. */
const REPEATED = new Set(["id", "workspace", "created_at", "revoked_at", "is_console"]);
const CHANGES_SHOWN = 4;

/** @param {AuditEntry} entry */
function changeList({ changes }) {
  const lines = Object.entries(changes)
    .filter(([name]) => !REPEATED.has(name))
    .map(([name, change]) => {
      const { label, before, after } = describeChange(name, change);
      return h(
        "div.change",
        {},
        h("span.muted", {}, label),
        " ",
        before && [h("del", {}, before), " → "],
        h("bdi", {}, after),
      );
    });
  const rest = lines.slice(CHANGES_SHOWN);
  return [
    lines.slice(0, CHANGES_SHOWN),
    rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), rest),
  ];
}

/** @param {AuditEntry} entry */
function who({ actor, actor_name, console }) {
  const id = actor !== "operator" && code(actor);
  const name = id ? (actor_name ?? "An unnamed key") : "The operator";
  return twoLines(h("bdi", {}, name), [id, id && console && ", ", console && "in the console"]);
}

/** @param {string} title @param {boolean} spansHost @returns {Page<ListAuditAnswer>} */
function auditOf(title, spansHost) {
  /** @type {Column<AuditEntry>[]} */
  const columns = [
    ["When", (entry) => time(entry.at)],
    [
      "What",
      (entry) =>
        twoLines(
          code(entry.action),
          [...new Set([spansHost && entry.workspace, entry.subject_name, entry.subject])].filter(Boolean).join(" · "),
        ),
    ],
    ["Who", who],
    ["Changes", changeList],
    ["Why", (entry) => entry.reason],
  ];
  return {
    title,
    spansHost,
    events: ["changed"],
    everyMs: 300_000,
    load: (query) =>
      get("/v1/audit", { order: "newest", limit: PAGE_SIZE, after: query.get("after"), ...(spansHost && WHOLE_HOST) }),
    view: ({ items, next }) => [
      heading(
        title,
        `Who changed what ${spansHost ? "on this host" : "in this workspace"}, and why. Money is ${COST.toLowerCase()}.`,
      ),
      items.length === 0
        ? empty("list", "Nothing has been changed yet", "Changes to limits, keys and terms are recorded here.")
        : h(
            "div.card",
            {},
            table(items, columns, (entry) => String(entry.id)),
            pager(next),
          ),
    ],
  };
}

export const auditPage = auditOf("Audit", false);
export const hostAuditPage = auditOf("Host audit", true);
