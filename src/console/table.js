/** @import {View} from "./dom.js" */
import { h } from "./dom.js";
import { currentPlace, linkWith } from "./page.js";

/**
 * @template T
 * @typedef {[name: string, cell: (row: T) => View, kind?: "number" | "buttons"]} Column
 */

/**
 * Leaves out a column whose every cell is false or null.
 * @template T @param {T[]} rows @param {Column<T>[]} columns @param {(row: T) => string} [keyOf]
 */
export function table(rows, columns, keyOf) {
  const shown = columns
    .map(([name, cell, kind]) => ({ name, kind, cells: rows.map((row) => cell(row)) }))
    .filter(({ cells }) => cells.some((cell) => cell !== false && cell !== null));
  const names = shown.map(({ name, kind }) => h("th", { scope: "col", class: kind }, name));
  const lines = rows.map((row, index) => {
    const line = shown.map(({ name, kind, cells }) =>
      h("td", { key: name, class: kind, "data-name": name }, cells[index]),
    );
    return h("tr", { key: keyOf?.(row) }, line);
  });
  return h("div.table", {}, h("table", {}, h("thead", {}, h("tr", {}, names)), h("tbody", {}, lines)));
}

/** The links are under the list, and the next page is read from its top. @param {Event} event */
const scrollToList = ({ target }) => /** @type {Element} */ (target).closest(".card")?.scrollIntoView();

/** For a list that starts with its newest. @param {string | null} next */
export function pager(next) {
  /** @param {string} key @param {string | null} after */
  const link = (key, after) => h("a.button", { key, href: linkWith({ after }), onclick: scrollToList }, key);
  const links = [currentPlace().query.has("after") && link("Newest", null), next && link("Older", next)];
  return links.some(Boolean) && h("footer.actions", {}, links);
}
