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
import { limitField, limitRow, namesOf, showLimit } from "../limit_table.js";
import { mayManage } from "../session.js";
import { table } from "../table.js";
import { button, card, heading, notice, twoLines } from "../widgets.js";
import { usageTabs } from "./usage.js";

/** @param {LimitName} name @param {Standing} standing */
function openLimit(name, { limits, ceilings, used }) {
  const { label, help, words } = limitRow(name);
  const hint = [
    !words && "Blank is no limit.",
    name in used && `In use: ${showLimit(name, used[name])}.`,
    ceilings[name] !== null && `The ceiling is ${showLimit(name, ceilings[name])}.`,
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
    inForce: (now) => now.in_force,
    changed: ({ in_force }) => `Changed. ${label}: ${showLimit(name, in_force[name])}`,
    inVain: (after, before) =>
      !isSame(after.limits, before.limits) &&
      `Saved, but the ceiling still holds. ${label}: ${showLimit(name, after.in_force[name])}`,
  });
}

/** @param {Standing} standing */
function limitTable(standing) {
  const { limits, ceilings, in_force, used } = standing;
  /** @param {LimitName} name */
  const inForce = (name) => {
    const text = in_force[name] === null ? h("span.muted", {}, "No limit") : showLimit(name, in_force[name]);
    return twoLines(text, in_force[name] !== limits[name] && "the ceiling holds");
  };
  /** @param {LimitName} name */
  const edit = (name) =>
    mayManage() && button("Edit", () => openLimit(name, standing), { "aria-label": `Edit ${limitRow(name).label}` });
  return table(namesOf(limits), [
    ["Limit", (name) => twoLines(limitRow(name).label, limitRow(name).help)],
    ["Used", (name) => (name in used ? showLimit(name, used[name]) : NOTHING), "number"],
    ["In force", inForce, "number"],
    ["Ceiling", (name) => (ceilings[name] === null ? NOTHING : showLimit(name, ceilings[name])), "number"],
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
