// What one recorded step did: its pointer drawn over the screen, and its request and result.
/** @import {Gesture, Step} from "../types.js" */
import { h } from "../dom.js";
import { bytes } from "../format.js";
import { picture } from "../pictures.js";
import { notice } from "../widgets.js";
import { ending, output } from "./script_output.js";
import { actionsOf, describeAction, describeGesture, describeStep } from "./step_words.js";

const RINGS_ACROSS = 36;

/** @param {Gesture} gesture @param {number} radius */
function arrow({ x, y, to_x, to_y }, radius) {
  const angle = Math.atan2(to_y - y, to_x - x);
  /** @param {number} turn */
  const barb = (turn) => `${to_x - radius * Math.cos(angle + turn)} ${to_y - radius * Math.sin(angle + turn)}`;
  return h("path", { d: `M${x} ${y}L${to_x} ${to_y}M${barb(0.5)}L${to_x} ${to_y}L${barb(-0.5)}` });
}

/** The picture is fitted into its frame in the same way, so this holds at any size of either. @param {Step} step */
export function pointerMarks({ screen, pointer }) {
  if (!screen || pointer.length === 0) return null;
  const radius = screen.width / RINGS_ACROSS / 2;
  const marks = pointer.map((gesture, index) => {
    const { type, x, y } = gesture;
    // On the side that is away from the screen's edges.
    const label = {
      x: x + radius * (x < screen.width / 2 ? 1.6 : -1.6),
      y: y + radius * (y < screen.height / 2 ? 1.6 : -1.2),
      "font-size": radius * 1.3,
    };
    return h(
      "g",
      { class: type },
      type === "drag" && arrow(gesture, radius),
      h("circle.ring", { cx: x, cy: y, r: radius }),
      h("circle.dot", { cx: x, cy: y, r: radius / 7 }),
      pointer.length > 1 && h("text", label, index + 1),
    );
  });
  return h("svg.marks", { viewBox: `0 0 ${screen.width} ${screen.height}`, "aria-hidden": "true" }, marks);
}

/** @param {Step} step */
function actionList(step) {
  const results = step.result?.results;
  const lines = actionsOf(step).map((action, index) => {
    const result = results?.[index];
    return h(
      "li",
      {},
      h("code", {}, describeAction(action)),
      results && !result && h("small", {}, " was not played"),
      result?.error && h("span.failure", {}, ` failed: ${result.error}`),
      result?.screenshot && h("div.frame", {}, picture(result.screenshot, "aside", "What this action gave")),
    );
  });
  return h("ul", {}, lines);
}

/** @param {Step} step */
function outcome({ result, request }) {
  if (!result) return "It has no result: it is still running, or the recording ended first.";
  if (result.size_bytes !== undefined) return `${bytes(result.size_bytes)} arrived. A recording does not keep them.`;
  if (result.settled === false && request.screenshot !== false) return "The desktop had not come to rest after it.";
  if (result.exit_code === undefined) return null;
  if (result.exit_code === null) return "It went on in the background.";
  return `It ${ending(result)}.${result.truncated ? " Only the end of its output is kept." : ""}`;
}

/** @param {Step} step */
export function stepDetails(step) {
  const { kind, pointer, result, request } = step;
  const gestures = pointer.map((gesture) => h("li", {}, describeGesture(gesture)));
  const remark = outcome(step);
  return [
    h(
      "div.played",
      {},
      kind === "actions" ? actionList(step) : h("code", {}, describeStep(step)),
      gestures.length > 0 && h(gestures.length > 1 ? "ol.muted" : "ul.muted", { "aria-label": "Pointer" }, gestures),
    ),
    result?.error && notice("bad", result.error.message),
    remark && h("p", {}, remark),
    output("Standard output", result?.stdout),
    output("Standard error", result?.stderr),
    h("details.output", {}, h("summary", {}, "The request"), h("pre", {}, JSON.stringify(request, null, 2))),
  ];
}
