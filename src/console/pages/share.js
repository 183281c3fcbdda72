// Links to a desktop's viewer: opening the console's own, and making, listing and revoking those for others.
/** @import {CreateGrantAnswer, Desktop, Grant} from "../types.js" */
import { asProblem, call, getAll, urlOf } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { input, readText, row, select } from "../fields.js";
import { secretBox } from "../secret.js";
import { session } from "../session.js";
import { table } from "../table.js";
import { attempt, toast } from "../toast.js";
import { button, notice, time, twoLines } from "../widgets.js";

const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;
const LIFETIMES = { 900: "15 min", 3600: "1 h", 14400: "4 h", 604800: "Until you sign out" };
const RIGHTS = { watch: "Watch", control: "Watch, and use the mouse and keyboard" };

/** @param {Desktop} desktop @param {boolean} control */
export function openViewer({ id }, control) {
  return attempt(async () => {
    const body = { control, name: "Opened from a console", reuse: true };
    const { token } = await call("POST", `/v1/desktops/${id}/grants`, { query: { touch: false }, body });
    // Without "noopener" the new tab would get a copy of this one's key.
    open(urlOf(`/v1/view/${token}`), "_blank", "noopener");
  });
}

/** The console's own address is known to work, but through a forwarded port it works for nobody else. @param {CreateGrantAnswer} grant */
function addressOf({ token, url }) {
  const [here, published] = [urlOf(`/v1/view/${token}`), new URL(url)];
  return LOOPBACK.test(here.hostname) && !LOOPBACK.test(published.hostname) ? published : here;
}

/** @param {CreateGrantAnswer} grant */
function showLink(grant) {
  const address = addressOf(grant);
  openDialog({
    title: "Your new link",
    body: () => [
      h(
        "p",
        {},
        `Copy it now: it is shown only once. Whoever has it can ${grant.control ? "control" : "watch"} the desktop. It ends `,
        time(grant.expires_at),
        ", or when you sign out.",
      ),
      secretBox(address.href),
      LOOPBACK.test(address.hostname) &&
        notice("warn", "It works only on the host, or for someone who forwards the same port to it."),
    ],
  });
}

/** @param {Grant[]} grants @param {(grant: Grant) => unknown} revoke */
function linkTable(grants, revoke) {
  /** @param {Grant} grant */
  const about = ({ control, key_name, key }) => `${control ? "Control" : "Watch"} · by ${key_name ?? key}`;
  return table(
    grants,
    [
      ["Working links", (grant) => twoLines(grant.name ?? grant.id, about(grant))],
      ["Last used", (grant) => (grant.last_used_at ? time(grant.last_used_at) : "Never")],
      ["Ends", (grant) => time(grant.expires_at)],
      [
        "",
        (grant) => button("Revoke", () => revoke(grant), { "aria-label": `Revoke ${grant.name ?? grant.id}` }),
        "buttons",
      ],
    ],
    (grant) => grant.id,
  );
}

/** @param {Desktop} desktop @param {Grant[]} grants */
function openShareDialog({ id }, grants) {
  /** @type {{name?: string, control: boolean} | null} A request that may have made a link, but had no answer. */
  let unanswered = null;
  /** Nobody has the address of a link whose answer was lost, so it is revoked. @param {Grant} grant */
  const isLost = (grant) =>
    grant.key === session.caller.key &&
    (grant.name ?? undefined) === unanswered?.name &&
    grant.control === unanswered?.control &&
    !grant.last_used_at &&
    !grants.some((known) => known.id === grant.id);
  /** @param {Grant} grant */
  const remove = (grant) =>
    call("DELETE", `/v1/desktops/${id}/grants/${grant.id}`).catch((error) => {
      if (asProblem(error).code !== "not_found") throw error;
    });
  /** Returns whether there was one. */
  const removeLost = async () => {
    if (!unanswered) return false;
    const lost = (await getAll(`/v1/desktops/${id}/grants`)).filter(isLost);
    await Promise.all(lost.map(remove));
    unanswered = null;
    return lost.length > 0;
  };
  /** @param {Grant} grant */
  const revoke = (grant) =>
    attempt(async () => {
      await remove(grant);
      grants = await getAll(`/v1/desktops/${id}/grants`);
      dialog.draw();
    });
  const dialog = openDialog({
    title: `Share ${id}`,
    verb: "Create link",
    isWide: true,
    body: () => [
      h("p", {}, "A link shows this desktop to whoever has it, with no key."),
      row(
        input("Name", "name", { placeholder: "Who it is for" }),
        select("Lasts", "ttl", Object.entries(LIFETIMES), "3600"),
      ),
      select("Lets them", "control", Object.entries(RIGHTS), "watch"),
      grants.length > 0 ? linkTable(grants, revoke) : h("small", {}, "This desktop has no working link."),
    ],
    async submit(form) {
      const control = form.get("control") === "control";
      const body = { name: readText(form, "name"), ttl: Number(form.get("ttl")), control };
      await removeLost();
      try {
        showLink(await call("POST", `/v1/desktops/${id}/grants`, { query: { touch: false }, body }));
      } catch (error) {
        if (asProblem(error).code === "unreachable") unanswered = body;
        throw error;
      }
      return "Created the link";
    },
  });
  dialog.closed.addEventListener("abort", async () => {
    try {
      if (await removeLost()) toast("Your request had gone through. Nobody has that link, so it was revoked.");
    } catch (error) {
      toast(`It is not known whether your request went through. ${asProblem(error).message}`, true);
    }
  });
}

/** @param {Desktop} desktop */
export function openShare(desktop) {
  return attempt(async () => openShareDialog(desktop, await getAll(`/v1/desktops/${desktop.id}/grants`)));
}
