/** @import {Entered} from "../api.js" */
/** @import {Page} from "../page.js" */
/** @import {CreateKeyRequest, Key} from "../types.js" */
import { call, get, getAll } from "../api.js";
import { confirm, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { input, readQuantity, readText, row, select } from "../fields.js";
import { limitField, limitRow, readLimit, showLimit } from "../limit_table.js";
import { isOperator } from "../session.js";
import { table } from "../table.js";
import { attempt, toast } from "../toast.js";
import { DURATION } from "../units.js";
import { badge, button, card, chips, code, empty, heading, newButton, time, twoLines } from "../widgets.js";

const WORKSPACE_ROLES = { member: "Member: uses desktops and runs", owner: "Owner: also limits and keys" };
const HOST_ROLES = { operator: "Operator: the whole host", metrics: "Metrics: Prometheus only" };

/** @param {string} secret */
function showSecret(secret) {
  const copy = async () => {
    await navigator.clipboard.writeText(secret);
    toast("Copied");
  };
  openDialog({
    title: "Your new key",
    body: () => [
      h("p", {}, "Copy it now: it is shown only once. deskctl reads it from ", code("DESKD_KEY"), "."),
      // A page that is not served from localhost or over HTTPS has no clipboard.
      h(
        "div.secret",
        {},
        h("pre", {}, secret),
        isSecureContext && button("Copy", () => copy().catch(() => toast("Select the key and copy it by hand.", true))),
      ),
    ],
  });
}

function openNewKey() {
  return attempt(async () => {
    // The console's own key shows which limits a key can have.
    const { key } = await get("/v1/limits");
    openKeyDialog(Object.keys(key?.limits ?? {}));
  });
}

/** @param {string[]} limitNames */
function openKeyDialog(limitNames) {
  openDialog({
    title: "New key",
    verb: "Create key",
    body: () => [
      row(
        input("Name", "name", { placeholder: "Who or what uses it" }),
        input("Expires after", "ttl", { placeholder: "Never, or such as 30 d" }),
      ),
      select("Role", "role", Object.entries({ ...WORKSPACE_ROLES, ...(isOperator() && HOST_ROLES) }), "member"),
      h(
        "details",
        {},
        h("summary", {}, "Limits of its own"),
        h(
          "div.pairs",
          {},
          limitNames.map((name) => limitField(name, null, { prefix: "limits." })),
        ),
      ),
    ],
    async submit(form) {
      const limits = limitNames
        .map((name) => [name, readLimit(form, name, "limits.")])
        .filter(([, value]) => value !== undefined);
      /** @type {Entered<CreateKeyRequest>} */
      const body = {
        name: readText(form, "name"),
        role: readText(form, "role"),
        ttl: readQuantity(form, "ttl", DURATION),
        limits: limits.length > 0 ? Object.fromEntries(limits) : undefined,
      };
      const key = await call("POST", "/v1/keys", { body });
      showSecret(key.secret ?? "");
      return `Created ${key.id}`;
    },
  });
}

/** @param {Key} key */
function confirmRevoke({ id, name }) {
  confirm(
    `Revoke ${name ?? id}?`,
    "Whatever uses it is refused from now on, and its consoles are signed out.",
    "Revoke key",
    async () => {
      await call("DELETE", `/v1/keys/${id}`);
      return `Revoked ${id}`;
    },
  );
}

/** @param {Key} key */
function ownLimits({ limits }) {
  const set = Object.entries(limits).filter(([, value]) => value !== null);
  return chips(Object.fromEntries(set.map(([name, value]) => [limitRow(name).label, showLimit(name, value)])));
}

/** @param {Key[]} keys */
function keyTable(keys) {
  return table(
    keys.toReversed(),
    [
      ["Key", (key) => twoLines(key.name ?? "Unnamed", code(key.id))],
      ["Role", (key) => badge(key.role === "member" ? "" : "accent", key.role)],
      ["Own limits", ownLimits],
      ["Created", (key) => time(key.created_at)],
      ["Expires", (key) => (key.expires_at ? time(key.expires_at) : "Never")],
      ["", (key) => button("Revoke", () => confirmRevoke(key)), "buttons"],
    ],
    (key) => key.id,
  );
}

/** @type {Page<Key[]>} */
export const keysPage = {
  title: "Keys",
  events: ["changed"],
  everyMs: 60_000,
  load: () => getAll("/v1/keys"),
  view(all) {
    const { keys, consoles } = Object.groupBy(all, (key) => (key.is_console ? "consoles" : "keys"));
    return [
      heading("Keys", "Who may use this workspace through the API.", newButton("New key", openNewKey)),
      keys
        ? h("div.card", {}, keyTable(keys))
        : empty(
            "key",
            "No keys yet",
            "Give each person and program its own, and see its usage apart.",
            button("Create a key", openNewKey),
          ),
      consoles && card("Consoles that are signed in", null, keyTable(consoles)),
    ];
  },
};
