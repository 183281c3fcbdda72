// One desktop's network: its rules, and the connections that were allowed and refused.
/** @import {Page} from "../page.js" */
/** @import {Connection, Desktop} from "../types.js" */
import { call, get, getAll } from "../api.js";
import { openDialog } from "../dialog.js";
import { h } from "../dom.js";
import { openEdit, UNCHANGED } from "../edit_dialog.js";
import { bytes, NOTHING, number, sentence } from "../format.js";
import { table } from "../table.js";
import { badge, button, card, code, empty, facts, heading, time } from "../widgets.js";
import { mergeNetworks, networkFields, readNetwork, rulesOf } from "./network_fields.js";

const DNS_PORT = 53;
const WEB_PORTS = [80, 443];
/** The refusals that one more rule would end. */
const FOR_WANT_OF_A_RULE = ["no_network", "no_rule", "other_port", "other_site"];

/** @typedef {Connection & {key: string, times: number}} Line */

/** @param {string} id */
const getDesktop = (id) => get(`/v1/desktops/${encodeURIComponent(id)}`, { touch: false });

/** @param {Desktop} desktop */
function openChange({ id, network }) {
  openEdit({
    title: `Network of ${id}`,
    body: () => [
      h("p", {}, "A change applies at once, and ends the connections that it no longer allows."),
      networkFields("network", network),
    ],
    load: () => getDesktop(id),
    send(_, now, form) {
      const body = { network: mergeNetworks(network, readNetwork(form, "network"), now.network) };
      return call("PATCH", `/v1/desktops/${id}`, { body });
    },
    inForce: (now) => now.network,
    changed: () => `Changed the network of ${id}`,
  });
}

/** It asks first, since new lines move the old ones under the pointer. @param {string} id @param {string} rule */
function openAllow(id, rule) {
  openDialog({
    title: "Allow this host?",
    verb: "Allow",
    body: () => [
      h("code.host", {}, rule),
      h("p", {}, "A program in the desktop chose it. The desktop will be able to send it anything that it holds."),
    ],
    async submit() {
      // The rules on show may be stale, and a PATCH replaces them all.
      const { allow, deny } = rulesOf((await getDesktop(id)).network);
      if (allow.includes(rule)) return `${UNCHANGED}: it has the rule ${rule} already`;
      await call("PATCH", `/v1/desktops/${id}`, { body: { network: { allow: [...allow, rule], deny } } });
      return `Added the rule ${rule}`;
    },
  });
}

/** The narrow rule that would have let it pass, if there is one. @param {Connection} connection */
function ruleFor({ host, port, code: refusal }) {
  // The guest chooses the host, and could ask for "*" or a range so as to have that allowed.
  if (!FOR_WANT_OF_A_RULE.includes(refusal ?? "") || !/^[\w.-]+$/.test(host) || !port) return null;
  const isName = !/^[\d.]+$/.test(host);
  return isName && (port === DNS_PORT || WEB_PORTS.includes(port)) ? host : `${host}:${port}`;
}

/** A browser asks again and again, so those with the same target and outcome share a line. @param {Connection[]} all */
function linesOf(all) {
  const groups = Map.groupBy(all, ({ host, port, code: outcome }) => `${outcome} ${port} ${host}`);
  return [...groups].map(([key, group]) => ({
    .../** @type {Connection} */ (group[0]),
    key,
    times: group.length,
    bytes_out: group.reduce((sum, each) => sum + each.bytes_out, 0),
    bytes_in: group.reduce((sum, each) => sum + each.bytes_in, 0),
  }));
}

/** @param {Line} line */
function outcomeOf({ allowed, reason }) {
  const mark = !allowed ? badge("bad", "refused") : reason ? badge("warn", "failed") : badge("good", "allowed");
  return h("div.reason", {}, mark, h("span", {}, reason && sentence(reason)));
}

/** @param {Desktop} desktop @param {Connection[]} connections */
function connectionTable({ id, network }, connections) {
  const { allow } = rulesOf(network);
  /** @param {Line} line */
  const remedy = (line) => {
    const rule = ruleFor(line);
    if (!rule || allow.includes("*")) return null;
    if (allow.includes(rule)) return h("small", {}, "Rule added");
    return button("Allow", () => openAllow(id, rule), { title: `Allow ${rule}`, "aria-label": `Allow ${rule}` });
  };
  return table(
    linesOf(connections),
    [
      ["Host", ({ host }) => h("code.host", {}, host || NOTHING)],
      ["Port", ({ port }) => (port === DNS_PORT ? "DNS" : port || NOTHING)],
      ["Outcome", outcomeOf],
      ["Latest", ({ at }) => time(at)],
      ["Times", ({ times }) => number(times), "number"],
      ["Sent", ({ bytes_out }) => (bytes_out ? bytes(bytes_out) : NOTHING), "number"],
      ["Received", ({ bytes_in }) => (bytes_in ? bytes(bytes_in) : NOTHING), "number"],
      ["", remedy, "buttons"],
    ],
    ({ key }) => key,
  );
}

/** @param {Desktop} desktop */
function rulesCard(desktop) {
  const { allow, deny } = rulesOf(desktop.network);
  /** @param {string[]} rules */
  const list = (rules) =>
    rules.length === 0
      ? "Nothing"
      : h(
          "div.chips",
          {},
          rules.map((rule) => h("bdi.chip", { title: rule }, rule === "*" ? "Any public address" : rule)),
        );
  return card(
    "Rules",
    button("Change", () => openChange(desktop)),
    facts([
      ["Allowed", list(allow)],
      ["Denied", deny.length > 0 ? list(deny) : NOTHING],
      ["Sent and received", bytes(desktop.network_bytes)],
    ]),
  );
}

/** @type {Page<{desktop: Desktop, connections: Connection[]}>} */
export const networkPage = {
  title: "Network",
  events: ["network_changed", "reset", "paused", "resumed", "closed"],
  everyMs: 3000,
  async load(query) {
    const desktop = await getDesktop(query.get("id") || "-");
    return { desktop, connections: await getAll(`/v1/desktops/${desktop.id}/connections`) };
  },
  view: ({ desktop, connections }) => [
    heading("Network", [h("a", { href: "#/desktops" }, "Desktops"), " / ", code(desktop.id)]),
    rulesCard(desktop),
    connections.length > 0
      ? card(
          "Connections",
          h("span.muted", {}, "The latest, since its start or reset"),
          connectionTable(desktop, connections),
        )
      : empty("globe", "No connections yet", "What this desktop tries to reach appears here, allowed or refused."),
  ],
};
