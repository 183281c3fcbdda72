/** @import {LimitName} from "../limit_table.js" */
/** @import {Page} from "../page.js" */
/** @import {Standing} from "../types.js" */
import { call, get } from "../api.js";
import { consequencesOfLimits } from "../consequences.js";
import { h } from "../dom.js";
import { isSame, openEdit } from "../edit_dialog.js";
import { reasonField } from "../fields.js";
import { COST, money, NOTHING } from "../format.js";
import { limitMeters, metersOf } from "../limit_meters.js";
import { limitField, limitRow, limitsInForce, namesOf, showLimit, showLimitOf } from "../limit_table.js";
import { mayManage } from "../session.js";
import { table } from "../table.js";
import { button, card, heading, notice, twoLines } from "../widgets.js";
import { usageTabs } from "./usage.js";

/** Whether the owners' spend cap holds beside a ceiling of another period. @param {LimitName} name @param {Standing} standing */
const bothHold = (name, { spend_caps }) => name.startsWith("spend_") && spend_caps.length > 1;

/** @param {LimitName} name @param {Standing} standing */
const showInForce = (name, standing) =>
  showLimitOf(bothHold(name, standing) ? standing.limits : standing.in_force, name);

/** @param {LimitName} name @param {Standing} standing */
function showUsed(name, standing) {
  const own = standing.spend_caps.find(({ is_ceiling }) => !is_ceiling);
  return showLimit(name, bothHold(name, standing) ? own?.used_micros : standing.used[name]);
}

/** @param {LimitName} name @param {Standing} standing */
function openLimit(name, standing) {
  const { limits, ceilings, used } = standing;
  const { label, help, words } = limitRow(name);
  const hint = [
    !words && "Blank is no limit.",
    name in used && `In use: ${showUsed(name, standing)}.`,
    ceilings[name] !== null && `The ceiling is ${showLimitOf(ceilings, name)}.`,
  ];
  openEdit({
    title: "Change a limit",
    body: () => [
      help && h("p", {}, `${help}.`),
      limitField(name, limits[name], { hint: hint.filter(Boolean).join(" ") }),
      reasonField(false),
    ],
    load: () => get("/v1/limits"),
    foresee: (changes, now) => consequencesOfLimits(now, { limits: { ...now.limits, ...changes } }),
    send: (body) => call("PATCH", "/v1/limits", { body }),
    inForce: limitsInForce,
    changed: (after) => `Changed. ${label}: ${showInForce(name, after)}`,
    inVain: (after, before) =>
      !isSame(after.limits, before.limits) &&
      `Saved, but the ceiling still holds. ${label}: ${showInForce(name, after)}`,
  });
}

/** @param {Standing} standing */
function limitTable(standing) {
  const { limits, ceilings, in_force, used } = standing;
  /** @param {LimitName} name */
  const inForce = (name) => {
    const text = in_force[name] === null ? h("span.muted", {}, "No limit") : showInForce(name, standing);
    if (bothHold(name, standing)) return twoLines(text, "the ceiling holds too");
    return twoLines(text, in_force[name] !== limits[name] && "the ceiling holds");
  };
  /** @param {LimitName} name */
  const edit = (name) =>
    mayManage() && button("Edit", () => openLimit(name, standing), { "aria-label": `Edit ${limitRow(name).label}` });
  return table(namesOf(limits), [
    ["Limit", (name) => twoLines(limitRow(name).label, limitRow(name).help)],
    ["Used", (name) => (name in used ? showUsed(name, standing) : NOTHING), "number"],
    ["In force", inForce, "number"],
    ["Ceiling", (name) => (ceilings[name] === null ? NOTHING : showLimitOf(ceilings, name)), "number"],
    ["", edit, "buttons"],
  ]);
}

/** @type {Page<Standing>} */
export const limitsPage = {
  title: "Limits",
  events: [
    "started",
    "saved",
    "published",
    "paused",
    "resumed",
    "closed",
    "changed",
    "warning",
    "run_started",
    "run_ended",
  ],
  load: () => get("/v1/limits"),
  view: (standing) => [
    heading(
      "Usage",
      mayManage() ? "A change to a limit applies at once." : "Only this workspace's owners can change its limits.",
    ),
    usageTabs(),
    limitMeters(metersOf(standing)),
    standing.credit_micros > 0 &&
      notice(
        "",
        `A credit of ${money(standing.credit_micros)} in ${COST.toLowerCase()} covers use past the vCPU-second quotas.`,
      ),
    card(
      "Limits",
      h("span.muted", {}, `Ceilings come from the tier "${standing.tier}" and the operator`),
      limitTable(standing),
    ),
  ],
};
