/** @import {Page} from "../page.js" */
/** @import {Usage, Standing, UsageSums} from "../types.js" */
import { get, getBlob } from "../api.js";
import { h } from "../dom.js";
import { options } from "../fields.js";
import { bytes, COST, hours, mebibytes, money, number } from "../format.js";
import { icon } from "../icons.js";
import { limitMeters, quotasOf } from "../limit_meters.js";
import { linkToRun, linkWith } from "../page.js";
import { session } from "../session.js";
import { table } from "../table.js";
import { attempt } from "../toast.js";
import { button, card, code, empty, heading, stat, tabs, twoLines } from "../widgets.js";
import { chart } from "./chart.js";
import { boundsOf, dayName, daysOf, PERIOD_NAMES } from "./periods.js";

const ROWS_MAX = 200;
const COLUMNS_MAX = 8;
const DOWNLOAD_MS = 60_000;

const GROUP_NAMES = { day: "Day", run: "Run", resource: "Resource", image: "Image", key: "Key" };

const MEASURES = {
  cost: { name: COST, of: (/** @type {UsageSums} */ sums) => sums.amount_micros, show: money, leastStep: 100 },
  desktops: hoursMeasure("Desktop-hours", (sums) => sums.desktop_seconds),
  paused: hoursMeasure("Paused hours", (sums) => sums.paused_seconds),
  states: hoursMeasure("State-hours", (sums) => sums.state_seconds),
  images: hoursMeasure("Image-hours", (sums) => sums.image_seconds),
  network: {
    name: "Network",
    of: (/** @type {UsageSums} */ sums) => sums.network_bytes / 1024 ** 2,
    show: mebibytes,
    leastStep: 0.001,
  },
};

/** @param {string} name @param {(sums: UsageSums) => number} seconds */
function hoursMeasure(name, seconds) {
  return { name, of: (/** @type {UsageSums} */ sums) => seconds(sums) / 3600, show: hours, leastStep: 0.001 };
}

export const usageTabs = () => tabs({ "/usage": "Overview", "/usage/limits": "Limits", "/usage/prices": "Prices" });

/** @template {object} T @param {T} choices @param {string | null} wanted @param {keyof T} otherwise */
function oneOf(choices, wanted, otherwise) {
  return wanted && Object.hasOwn(choices, wanted) ? /** @type {keyof T} */ (wanted) : otherwise;
}

/** @param {URLSearchParams} query */
function readChoices(query) {
  return {
    period: oneOf(PERIOD_NAMES, query.get("period"), "month"),
    group: oneOf(GROUP_NAMES, query.get("group"), "day"),
    measure: oneOf(MEASURES, query.get("measure"), "cost"),
  };
}

/**
 * @typedef {object} Report
 * @property {ReturnType<typeof readChoices>} choices
 * @property {Usage} usage
 * @property {Standing} standing
 */

/** @param {Report} report */
async function exportCsv({ choices: { period, group } }) {
  const bounds = boundsOf(period);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await getBlob("/v1/usage", { ...bounds, group_by: [group], format: "csv" }));
  link.download = `usage-${session.workspace}-${bounds.from.slice(0, 10)}-by-${group}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_MS);
}

/** @param {string} label @param {string} parameter @param {[string, string][]} choices @param {string} chosen */
function picker(label, parameter, choices, chosen) {
  /** @param {Event} event */
  const onchange = (event) =>
    (location.hash = linkWith({ [parameter]: /** @type {HTMLSelectElement} */ (event.target).value }));
  return h("select", { "aria-label": label, onchange }, options(choices, chosen));
}

/** @param {string} chosen */
function groupLinks(chosen) {
  const links = Object.entries(GROUP_NAMES).map(([group, name]) =>
    h("a", { href: linkWith({ group }), "aria-current": group === chosen && "true" }, name),
  );
  return h("nav.segments", { "aria-label": "Group by" }, links);
}

/** @param {keyof typeof GROUP_NAMES} group @param {UsageSums} item */
function nameOf(group, item) {
  const value = item[group];
  if (!value) return group === "key" ? "The operator" : `No ${group}`;
  return group === "day" ? dayName(value) : (item.run_name ?? item.key_name ?? value);
}

/** Names repeat, so the id goes with each. @param {keyof typeof GROUP_NAMES} group @param {UsageSums} item */
function subject(group, item) {
  const id = item[group];
  const name = nameOf(group, item);
  if (!id || group === "day" || group === "image") return name;
  if (name === id) return code(id);
  return twoLines(group === "run" ? h("a", { href: linkToRun(id) }, name) : name, code(id));
}

/** The latest days, or else the largest by the chosen measure, first. @param {Report} report */
function sorted({ usage, choices: { group, measure } }) {
  const { of } = MEASURES[measure];
  return usage.items.toSorted((a, b) => (group === "day" ? String(b.day).localeCompare(String(a.day)) : of(b) - of(a)));
}

/** @param {Report} report */
function usageChart(report) {
  const { period, group, measure } = report.choices;
  const { name, of, show, leastStep } = MEASURES[measure];
  const byDay = new Map(report.usage.items.map((item) => [item.day, of(item)]));
  const columns =
    group === "day"
      ? daysOf(period).map((day) => ({ label: dayName(day), value: byDay.get(day) ?? 0 }))
      : sorted(report)
          .filter(of)
          .slice(0, COLUMNS_MAX)
          .map((item) => ({ label: nameOf(group, item), value: of(item) }));
  return chart(`${name} by ${group}`, columns, show, leastStep);
}

/** @param {Report} report */
function usageTable(report) {
  const { group } = report.choices;
  const rows = sorted(report);
  return [
    table(rows.slice(0, ROWS_MAX), [
      [GROUP_NAMES[group], (item) => subject(group, item)],
      ["Desktop-hours", (item) => hours(item.desktop_seconds / 3600), "number"],
      ["Paused hours", (item) => hours(item.paused_seconds / 3600), "number"],
      ["State-hours", (item) => hours(item.state_seconds / 3600), "number"],
      ["Image-hours", (item) => hours(item.image_seconds / 3600), "number"],
      ["Network", (item) => bytes(item.network_bytes), "number"],
      [COST, (item) => money(item.amount_micros), "number"],
    ]),
    rows.length > ROWS_MAX &&
      h("footer", {}, `The largest ${ROWS_MAX} of ${number(rows.length)}. The CSV has them all.`),
  ];
}

/** @type {Page<Report>} */
export const usagePage = {
  title: "Usage",
  events: ["started", "paused", "resumed", "closed", "changed", "warning"],
  async load(query) {
    const choices = readChoices(query);
    const [usage, standing] = await Promise.all([
      get("/v1/usage", { ...boundsOf(choices.period), group_by: [choices.group] }),
      get("/v1/limits"),
    ]);
    return { choices, usage, standing };
  },
  view(report) {
    const { usage, standing, choices } = report;
    const measures = Object.entries(MEASURES);
    return [
      heading(
        "Usage",
        "What this workspace has used, up to this moment. Days are UTC.",
        picker("Period", "period", Object.entries(PERIOD_NAMES), choices.period),
        button([icon("download"), "Export CSV"], () => attempt(() => exportCsv(report))),
      ),
      usageTabs(),
      h(
        "div.stats",
        {},
        measures.map(([, { name, of, show }]) => stat(name, show(of(usage.total)))),
      ),
      limitMeters(quotasOf(standing)),
      usage.items.length === 0
        ? empty(
            "chart",
            "Nothing was used in this period",
            "Desktops, saved states and published images are metered from their first millisecond.",
          )
        : card(
            picker(
              "Measure",
              "measure",
              measures.map(([key, { name }]) => [key, name]),
              choices.measure,
            ),
            groupLinks(choices.group),
            usageChart(report),
            usageTable(report),
          ),
    ];
  },
};
