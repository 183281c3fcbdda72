// What deskd would end or cut without refusing, in sentences, so that the user can be asked first.
/** @import {Desktop, Limits, Standing} from "./types.js" */
import { asProblem, get, getAll, now } from "./api.js";
import { count, secondsBetween } from "./format.js";
import { DURATION, MICROS, SIZE } from "./units.js";

/** deskd has no lease for ever. This is its longest. */
export const LEASE_SECONDS_MAX = 10 * 365 * 86_400;

const REACHES = ["none", "listed", "public"];

/**
 * @param {number | null | undefined} asked seconds, or null for no end
 * @param {Limits} limits @param {"max_ttl" | "max_state_ttl"} name
 */
export function cutOfLifetime(asked, limits, name) {
  const longest = limits[name];
  if (asked === undefined || typeof longest !== "number" || (asked ?? Infinity) <= longest) return [];
  if (asked !== null && limits.ttl_over_max === "refuse") return [];
  const from = asked === null || asked >= LEASE_SECONDS_MAX ? "" : ` from ${DURATION.spell(asked)}`;
  return [`The lifetime is cut${from} to ${DURATION.spell(longest)}, the longest that this workspace allows.`];
}

/** @param {Standing} standing @param {string} period */
async function spentIn({ workspace, in_force, used, spend_caps }, period) {
  const known = spend_caps.find((cap) => cap.period === period);
  if (known) return known.used_micros;
  if (period === in_force.spend_period) return used.spend_cap_micros ?? 0;
  const today = new Date(now()).toISOString().slice(0, 10);
  const from = `${period === "day" ? today : today.replace(/\d\d$/, "01")}T00:00:00Z`;
  return (await get("/v1/usage", { workspace, from })).total.amount_micros;
}

/** @param {Limits} a @param {Limits} b */
const haveSameCap = (a, b) => a.spend_cap_micros === b.spend_cap_micros && a.spend_period === b.spend_period;

/** The owners' cap and the ceiling each have a period of their own. @param {Standing} standing @param {Limits[]} sets */
async function ofSpendCap(standing, sets) {
  const { in_force, used } = standing;
  if ((used.spend_cap_micros ?? 0) >= (in_force.spend_cap_micros ?? Infinity)) return [];
  for (const { spend_cap_micros: cap, spend_period } of sets) {
    if (typeof cap !== "number") continue;
    const period = spend_period ?? "month";
    const spent = await spentIn(standing, period);
    if (spent < cap) continue;
    const live = used.max_live_computers ?? 0;
    const closes = live > 0 ? `${count(live, "running desktop")} will close at once, with all that is unsaved. ` : "";
    return [
      `${MICROS.spell(spent)} is spent ${period === "day" ? "today" : "this month"}, which reaches a cap of ${MICROS.spell(cap)}.`,
      `${closes}Runs are cancelled, and nothing can start until the cap is raised or the ${period} ends.`,
    ];
  }
  return [];
}

/** A very wide range counts as any address. @param {string} rule */
const isPublic = (rule) => rule === "*" || Number(/\/(\d+)/.exec(rule)?.[1]) < (rule.includes(".") ? 8 : 32);

/** @param {Desktop} desktop */
function reachOf({ network }) {
  return REACHES.indexOf(typeof network === "string" ? network : network.allow.some(isPublic) ? "public" : "listed");
}

/** @param {string} workspace @param {number} reach @param {number} pause the new limits, or Infinity for one not lowered */
async function ofDesktops(workspace, reach, pause) {
  const desktops = Math.min(reach, pause) < Infinity ? await getAll("/v1/desktops", { workspace }) : [];
  const offline = desktops.filter((desktop) => reachOf(desktop) > reach).length;
  const overdue = desktops.filter(({ paused_at }) => paused_at && secondsBetween(paused_at, null) >= pause).length;
  return [
    overdue > 0 && `${count(overdue, "desktop")} will close at once, having been paused for longer than that.`,
    offline > 0 &&
      `${count(offline, "desktop")} will lose all network access. Raising the limit does not give it back.`,
  ];
}

/** An owner whose rate is spent may still change limits, so a refused read must not stop that. @param {unknown} error */
const unchecked = (error) => [`deskd could not check what this ends: ${asProblem(error).message}`];

/**
 * Of a change to a workspace's own `limits` or to its `ceilings`.
 * @param {Standing} standing as it is @param {{limits?: Limits, ceilings?: Limits}} change
 */
export async function consequencesOfLimits(standing, { limits = standing.limits, ceilings = standing.ceilings }) {
  const { workspace, in_force, used } = standing;
  /** @param {Limits} set @param {keyof Limits} name */
  const rank = (set, name) => (typeof set[name] === "string" ? REACHES.indexOf(set[name]) : (set[name] ?? Infinity));
  /** @param {keyof Limits} name */
  const proposed = (name) => Math.min(rank(limits, name), rank(ceilings, name));
  /** Its new value if that is lower, or else Infinity. @param {keyof Limits} name */
  const lowered = (name) => (proposed(name) < rank(in_force, name) ? proposed(name) : Infinity);
  /** @param {keyof Limits} name @param {string} effect */
  const ifUsedUp = (name, effect) =>
    (used[name] ?? 0) >= lowered(name) && `${SIZE.show(used[name] ?? 0)} is used already, so ${effect}.`;

  const newCaps = [
    ...(haveSameCap(limits, standing.limits) ? [] : [limits]),
    ...(haveSameCap(ceilings, standing.ceilings) ? [] : [ceilings]),
  ];
  const [usual, longest] = [proposed("default_ttl"), proposed("max_ttl")];
  const isCut = usual > longest && usual < Infinity && usual !== in_force.default_ttl;
  return [
    isCut &&
      `A start gets ${DURATION.spell(longest)} and not ${DURATION.spell(usual)}, since that is the longest lifetime.`,
    ...(await ofSpendCap(standing, newCaps).catch(unchecked)),
    ...(await ofDesktops(workspace, lowered("max_network"), lowered("pause_ttl")).catch(unchecked)),
    ifUsedUp("desktop_disk_bytes", "desktops that write to their disks are frozen, and none can start"),
    ifUsedUp("network_bytes_per_month", "every desktop's connections end, and new ones are refused"),
  ].filter((text) => text !== false);
}
