/** @import {Entered} from "../api.js" */
/** @import {Page} from "../page.js" */
/** @import {CreateKeyRequest, Key} from "../types.js" */
import { call, get, getAll } from "../api.js";
import { confirm, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { input, readQuantity, readText, row, select } from "../fields.js";
import { count } from "../format.js";
import { limitField, limitRow, readLimit, showLimit } from "../limit_table.js";
import { isOperator, session } from "../session.js";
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
function effectsOfRevoking({ id, is_console, running_runs }) {
  if (is_console) return "That console is signed out, and the viewer links that it made end.";
  const consoles =
    id === session.caller.key ? "its consoles are signed out, this one too" : "its consoles are signed out";
  const runs = running_runs ? `It has ${count(running_runs, "run")} in progress.` : "It has no run in progress.";
  return `Whatever uses it is refused from now on, and ${consoles}. Its runs are cancelled, which closes their desktops. ${runs}`;
}

/** @param {Key} key */
function confirmRevoke(key) {
  const name = key.name ?? key.id;
  confirm(`Revoke ${name}?`, effectsOfRevoking(key), "Revoke key", async () => {
    const { cancelled_runs } = await call("DELETE", `/v1/keys/${key.id}`);
    return cancelled_runs ? `Revoked ${name}, and cancelled ${count(cancelled_runs, "run")}` : `Revoked ${name}`;
  });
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
      [
        "",
        (key) => button("Revoke", () => confirmRevoke(key), { "aria-label": `Revoke ${key.name ?? key.id}` }),
        "buttons",
      ],
    ],
    (key) => key.id,
  );
}

/** @type {Page<Key[]>} */
export const keysPage = {
  title: "Keys",
  events: ["changed", "run_started", "run_ended"],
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
