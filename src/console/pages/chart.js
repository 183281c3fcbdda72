// A column chart. The table beside it has the same figures, for those who cannot see it.
import { h } from "../dom.js";

const LINES = 4;
const LABELS_MAX = 8;

/** The next of 1, 2, 5, 10, 20... @param {number} value */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((factor) => factor * power >= value) ?? 10);
}

/**
 * @param {string} title
 * @param {{label: string, value: number}[]} columns
 * @param {(value: number) => string} show
 * @param {number} leastStep between two lines, so that `show` tells them apart
 */
export function chart(title, columns, show, leastStep) {
  const highest = Math.max(...columns.map(({ value }) => value));
  const step = roundUp(Math.max(highest / LINES, leastStep));
  const labelEvery = Math.ceil(columns.length / LABELS_MAX);
  const lines = Array.from({ length: LINES + 1 }, (_, index) =>
    h("div", {}, h("span", {}, show((LINES - index) * step))),
  );
  const bars = columns.map(({ label, value }, index) =>
    h(
      "div.column",
      { class: index > columns.length / 2 && "late" },
      value > 0 && h("div.fill", { style: `height: ${(100 * value) / (LINES * step)}%` }),
      h("div.tip", {}, h("small", {}, label), h("strong", {}, show(value))),
      index % labelEvery === 0 && h("span.label", { style: `width: ${100 * labelEvery}%` }, label),
    ),
  );
  return h("div.chart", { role: "img", "aria-label": title }, h("div.lines", {}, lines), h("div.columns", {}, bars));
}
