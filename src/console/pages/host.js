// The operator's view of the whole machine.
/** @import {Page} from "../page.js" */
/** @import {Aside, DesktopBound, Usage, Health, Host, Prices, Switches, Workspace} from "../types.js" */
import { get, getAll, WHOLE_HOST } from "../api.js";
import { h } from "../dom.js";
import { COST, count, hours, mebibytes, money, number, relative } from "../format.js";
import { showLimit } from "../limit_table.js";
import { session } from "../session.js";
import { table } from "../table.js";
import { NANOS } from "../units.js";
import { badge, bar, button, card, facts, heading, meter, notice, shareOf, stat, toneOf } from "../widgets.js";
import { asideCard } from "./aside.js";
import { ADMISSIONS, openPrices, openSwitches } from "./host_dialogs.js";

/** @typedef {{health: Health, own: DesktopBound, host: Host, switches: Switches, prices: Prices, workspaces: Workspace[], usage: Usage, asides: Aside[]}} Overview */

/** @type {Record<string, string>} */
const SWITCH_NAMES = { admission: "the switch for new starts", host_spend_cap_micros: "the host spend cap" };

/** @param {string} label @param {number} used @param {number} max @param {(value: number) => string} show @param {string} detail */
function gauge(label, used, max, show, detail) {
  return meter({ label, text: `${show(used)} of ${show(max)}`, share: shareOf(used, max), detail });
}

/** @param {Overview} overview */
function capacity({ health, host }) {
  const { desktops, setting } = health.host_bound;
  const memoryUsed = host.memory_total_mib - host.memory_available_mib;
  const frozen = health.frozen > 0 ? ` (${number(health.frozen)} frozen for lack of disk)` : "";
  return h(
    "div.stats.meters",
    {},
    gauge(
      "Desktops",
      health.capacity.live,
      desktops,
      number,
      `live in all workspaces${frozen}, bounded by ${SWITCH_NAMES[setting] ?? setting}`,
    ),
    gauge("Paused desktops", health.paused.live, health.paused.max, number, "in all workspaces, bounded by max_paused"),
    gauge(
      "Saved states",
      health.states.live,
      health.states.max,
      number,
      `${mebibytes(host.disk_available_mib)} of disk is free`,
    ),
    gauge("Published images", host.published, host.max_published, number, "in all workspaces"),
    gauge("Memory", memoryUsed, host.memory_total_mib, mebibytes, "of the whole machine"),
    stat("Queue", number(health.waiting), "starts waiting for room"),
  );
}

/** The other rates are keys of deskd.conf, and go by their names there. @param {{setting: string, max: number}} rate */
const rateName = ({ setting, max }) =>
  setting === "requests_per_minute" ? `limit of ${count(max, "request")} a minute` : `${setting} of ${number(max)}`;

/** The settings that allow less than max_desktops, or that have slowed clients. @param {Overview} overview */
function settingNotices({ health: { capacity: hostCapacity, host_bound: host, rate_refusals }, own }) {
  const most = number(hostCapacity.max);
  const fewer = `The host has room for ${count(host.desktops, "desktop")}, though max_desktops is ${most}`;
  const whose = own.level === "key" ? "Your key" : `The workspace "${session.workspace}"`;
  return [
    host.desktops < hostCapacity.max && notice("warn", `${fewer}. For more, ${host.fix}.`),
    own.level !== "host" &&
      own.desktops < host.desktops &&
      notice("", `${whose} may have ${count(own.desktops, "desktop")}. For more, ${own.fix}.`),
    rate_refusals.map((each) =>
      notice(
        "warn",
        `A ${each.level}'s ${rateName(each)} has refused ${count(each.count, "request")} in ` +
          `"${each.workspace}", the last ${relative(each.last_at)}. To allow more, ${each.fix}.`,
      ),
    ),
  ];
}

/** Those that are idle and have cost nothing are left out. @param {Overview} overview */
function busyWorkspaces({ workspaces, usage }) {
  const sums = new Map(usage.items.map((item) => [item.workspace, item]));
  const rows = workspaces
    .filter(({ name, waiting }) => waiting > 0 || sums.has(name))
    .map((workspace) => ({ desktop_seconds: 0, amount_micros: 0, ...sums.get(workspace.name), ...workspace }))
    .sort((a, b) => b.amount_micros - a.amount_micros);
  const total = usage.total.amount_micros;
  const content = table(rows, [
    ["Workspace", (row) => row.name],
    ["Live now", (row) => row.used.max_live_computers, "number"],
    ["Waiting", (row) => row.waiting, "number"],
    ["Desktop-hours", (row) => hours(row.desktop_seconds / 3600), "number"],
    [
      COST,
      (row) => h("div.with-bar", {}, bar("Share", total > 0 ? row.amount_micros / total : 0), money(row.amount_micros)),
      "number",
    ],
  ]);
  const sum = h("span.muted", {}, `${money(total)} in ${COST.toLowerCase()}`);
  return card(
    "This month by workspace",
    sum,
    rows.length > 0 ? content : h("footer", {}, "No workspace has used anything yet."),
  );
}

/** @param {Switches} switches */
function switchesCard(switches) {
  const { admission, admission_reason: reason, host_spend_cap_micros: cap, host_spend_period: period } = switches;
  const used = switches.used.host_spend_cap_micros ?? 0;
  return card(
    "Switches",
    button("Edit", () => openSwitches(switches), { "aria-label": "Edit switches" }),
    facts([
      ["New starts", badge(admission === "all" ? "good" : "bad", ADMISSIONS[admission] ?? admission)],
      [`Host spend cap a ${period}`, showLimit("spend_cap_micros", cap)],
      [
        `${COST} and reserved`,
        cap === null
          ? money(used)
          : h("div.with-bar", {}, bar("Host spend cap", shareOf(used, cap), toneOf(shareOf(used, cap))), money(used)),
      ],
    ]),
    h("footer", {}, "Both stop new starts and close nothing.", reason && ` Workspaces are told: "${reason}"`),
  );
}

/** @param {Prices} prices */
function pricesCard(prices) {
  return card(
    "Prices",
    button("Edit", () => openPrices(prices), { "aria-label": "Edit prices" }),
    facts([
      ["Host hour", money(prices.host_hour_micros)],
      ["Standard desktop hour", money(prices.standard_desktop_hour_micros)],
      ["State hour", money(prices.state_hour_micros)],
      ["vCPU-second", NANOS.show(prices.vcpu_second_nanos)],
      ["GiB-second", NANOS.show(prices.gib_second_nanos)],
    ]),
    h("footer", {}, `Version ${prices.version}. These give the ${COST.toLowerCase()}.`),
  );
}

/** @type {Page<Overview>} */
export const hostPage = {
  title: "Host",
  spansHost: true,
  events: [
    "started",
    "saved",
    "published",
    "frozen",
    "thawed",
    "paused",
    "resumed",
    "closed",
    "queued",
    "refused",
    "changed",
    "warning",
  ],
  everyMs: 10_000,
  async load() {
    const [health, { caller_bound: own }, host, switches, prices, workspaces, usage, asides] = await Promise.all([
      get("/v1/health", WHOLE_HOST),
      get("/v1/health"),
      get("/v1/host"),
      get("/v1/switches"),
      get("/v1/prices"),
      getAll("/v1/workspaces"),
      get("/v1/usage", { group_by: ["workspace"], ...WHOLE_HOST }),
      getAll("/v1/aside"),
    ]);
    return { health, own, host, switches, prices, workspaces, usage, asides };
  },
  view: (overview) => [
    heading(
      "Host",
      `deskd ${overview.health.version}, ${overview.health.accel === "kvm" ? "on KVM" : "emulating its processors"}.`,
    ),
    overview.health.problem && notice("bad", overview.health.problem),
    settingNotices(overview),
    capacity(overview),
    overview.asides.length > 0 && asideCard(overview.asides, overview.workspaces),
    busyWorkspaces(overview),
    h("div.halves", {}, switchesCard(overview.switches), pricesCard(overview.prices)),
  ],
};
