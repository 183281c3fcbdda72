// A desktop's network in words, and in a form.
/** @import {Desktop, Image} from "../types.js" */
import { h } from "../dom.js";
import { readText, select, textarea } from "../fields.js";
import { count } from "../format.js";

/** @typedef {Desktop["network"]} Network */

/** @type {[string, string][]} */
const KINDS = [
  ["none", "None"],
  ["listed", "Only the hosts that I allow"],
  ["public", "Any public address"],
];

/** @param {Network} network */
export function rulesOf(network) {
  if (typeof network === "object") return { allow: network.allow, deny: network.deny ?? [] };
  return { allow: network === "public" ? ["*"] : [], deny: [] };
}

/** @param {string[]} allow */
const kindOf = (allow) => (allow.length === 0 ? "none" : allow.join() === "*" ? "public" : "listed");

/** In a few words. @param {Network} network */
export function networkName(network) {
  const { allow, deny } = rulesOf(network);
  const listed = allow.length === 1 ? allow[0] : count(allow.length, "rule");
  const wide = allow.length === 1 ? "Public" : `Public and ${count(allow.length - 1, "rule")}`;
  const name = allow.length === 0 ? "None" : allow.includes("*") ? wide : listed;
  return deny.length > 0 ? `${name}, ${count(deny.length, "exception")}` : String(name);
}

/** For the end of an image's name in a list. @param {Image} image */
export const deviceNote = ({ has_network }) => (has_network ? "" : ", no network device");

/**
 * The style sheet hides the lists that the chosen kind has no use for.
 * @param {string} name @param {Network} network what it begins with
 * @param {boolean} [isInherited] whether to begin with a choice that leaves the field out
 */
export function networkFields(name, network, isInherited = false) {
  const { allow, deny } = rulesOf(network);
  const kind = kindOf(allow);
  const examples = "example.com\n*.example.com\n203.0.113.7:8080";
  const hint = "One name, address or range a line. A name without a port means 80 and 443.";
  return h(
    "div.network",
    {},
    isInherited
      ? select("Network", name, [["", `As this desktop: ${networkName(network)}`], ...KINDS], "")
      : select("Network", name, KINDS, kind),
    h("div.allow", {}, textarea("Allow", `${name}.allow`, examples, hint, kind === "listed" && allow.join("\n"))),
    h(
      "div.deny",
      {},
      textarea("Deny", `${name}.deny`, "Optional. These win over what is allowed", "", deny.join("\n")),
    ),
  );
}

/** Undefined if it is inherited. @param {FormData} form @param {string} name */
export function readNetwork(form, name) {
  /** @param {string} list */
  const rules = (list) => readText(form, `${name}.${list}`)?.match(/[^\s,]+/g) ?? [];
  const kind = readText(form, name);
  if (!kind || kind === "none") return kind;
  return { allow: kind === "public" ? ["*"] : rules("allow"), deny: rules("deny") };
}

/**
 * A PATCH replaces all the rules. So the user's edit, from `shown` to `typed`, is made on those that are there `now`.
 * To choose "None" is to want none, whatever was added meanwhile.
 * @param {Network} shown @param {ReturnType<typeof readNetwork>} typed @param {Network} now
 */
export function mergeNetworks(shown, typed, now) {
  if (typeof typed !== "object") return typed;
  /** @param {"allow" | "deny"} list */
  const merge = (list) => {
    const [before, current] = [rulesOf(shown)[list], rulesOf(now)[list]];
    const kept = typed[list].filter((rule) => current.includes(rule) || !before.includes(rule));
    return [...new Set([...kept, ...current.filter((rule) => !before.includes(rule))])];
  };
  return { allow: merge("allow"), deny: merge("deny") };
}
