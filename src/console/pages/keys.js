/** @import {Entered} from "../api.js" */
/** @import {Once} from "../once.js" */
/** @import {Page} from "../page.js" */
/** @import {CreateKeyRequest, Key} from "../types.js" */
import { asProblem, call, get, getAll, Problem } from "../api.js";
import { confirm, openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { input, NEVER, quantity, readQuantity, readText, row, select } from "../fields.js";
import { count } from "../format.js";
import { limitField, limitRow, showLimit } from "../limit_table.js";
import { AlreadyDone } from "../once.js";
import { secretBox } from "../secret.js";
import { isOperator, session } from "../session.js";
import { table } from "../table.js";
import { attempt } from "../toast.js";
import { DURATION } from "../units.js";
import { badge, button, card, chips, code, empty, heading, newButton, time, twoLines } from "../widgets.js";

const WORKSPACE_ROLES = { member: "Member: uses desktops and runs", owner: "Owner: also limits and keys" };
const HOST_ROLES = { operator: "Operator: the whole host", metrics: "Metrics: Prometheus only" };

/** @param {string} secret @param {string[]} replaced the ids of keys that were made for it and revoked */
function showSecret(secret, replaced) {
  openDialog({
    title: "Your new key",
    body: () => [
      h("p", {}, "Copy it now: it is shown only once. deskctl reads it from ", code("DESKD_KEY"), "."),
      secretBox(secret),
      replaced.map((id) =>
        h("small", {}, "An earlier try made ", code(id), ", but the answer with its secret was lost. It is revoked."),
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

/** Makes a key whose secret arrives. deskd keeps no secret, so a key whose answer was lost is revoked and replaced. */
class KeyMaker {
  /** @type {string[]} */
  replaced = [];
  /** @type {string | undefined} */
  #unseen;

  async #revokeUnseen() {
    if (!this.#unseen) return;
    await call("DELETE", `/v1/keys/${this.#unseen}`, { body: { reason: "Its secret never arrived" } }).catch(
      (error) => {
        if (asProblem(error).code !== "not_found") throw error;
      },
    );
    this.replaced.push(this.#unseen);
    this.#unseen = undefined;
  }

  /** @param {Once} once @param {Entered<CreateKeyRequest>} body */
  async make(once, body) {
    // A browser repeats a request by itself when a connection breaks, so even a first answer may have no secret.
    for (let tries = 0; tries < 2; tries++) {
      await this.#revokeUnseen();
      const { id, secret } = await once.call("POST", "/v1/keys", { body }).catch((error) => {
        if (error instanceof AlreadyDone) return /** @type {Key} */ (error.answer);
        throw error;
      });
      if (secret) return { id, secret };
      this.#unseen = id;
    }
    await this.#revokeUnseen();
    throw new Problem("The answers from deskd keep getting lost, so no key was kept. Try again.");
  }
}

/** @param {string[]} limitNames */
function openKeyDialog(limitNames) {
  const maker = new KeyMaker();
  openDialog({
    title: "New key",
    verb: "Create key",
    body: () => [
      row(
        input("Name", "name", { placeholder: "Who or what uses it" }),
        quantity("Expires after", "ttl", DURATION, {
          placeholder: "Never, or such as 30 days",
          least: 1,
          endless: NEVER,
        }),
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
    made: (/** @type {Key} */ { id }) => `It made the key ${id}, whose secret cannot be shown again. Revoke it.`,
    async submit(form, { once }) {
      const limits = limitNames
        .map((name) => [name, form.read(`limits.${name}`)])
        .filter(([, value]) => value !== null);
      /** @type {Entered<CreateKeyRequest>} */
      const body = {
        name: readText(form, "name"),
        role: readText(form, "role"),
        ttl: readQuantity(form, "ttl"),
        limits: limits.length > 0 ? Object.fromEntries(limits) : undefined,
      };
      const key = await maker.make(once, body);
      showSecret(key.secret, maker.replaced);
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
