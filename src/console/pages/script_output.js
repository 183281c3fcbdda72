// How a command or a checker ended, and what it wrote.
/** @import {View} from "../dom.js" */
/** @import {ScriptResult} from "../types.js" */
import { h } from "../dom.js";
import { badge, card } from "../widgets.js";

/** @param {{timed_out?: boolean, exit_code?: number | null}} script */
export const ending = ({ timed_out, exit_code }) => (timed_out ? "ran out of time" : `exited with status ${exit_code}`);

/** @param {string} title @param {string | null | undefined} text */
export const output = (title, text) => text && h("figure.output", {}, h("figcaption", {}, title), h("pre", {}, text));

/** @param {string} title @param {ScriptResult} script @param {View[]} more */
export function scriptCard(title, script, ...more) {
  const { stdout, stderr, exit_code, timed_out } = script;
  return card(
    title,
    badge(exit_code === 0 && !timed_out ? "" : "warn", ending(script)),
    h(
      "div.outputs",
      {},
      !stdout &&
        !stderr &&
        h("p", {}, stdout === null ? "Its output has made room for newer episodes'." : "It wrote nothing."),
      output("Standard output", stdout),
      output("Standard error", stderr),
      more,
    ),
  );
}
