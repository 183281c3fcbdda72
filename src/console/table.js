/** @import {View} from "./dom.js" */
import { h } from "./dom.js";
import { currentPlace, linkWith } from "./page.js";

/**
 * @template T
 * @typedef {[name: string, cell: (row: T) => View, kind?: "number" | "buttons"]} Column
 */

/** @template T @param {T[]} rows @param {Column<T>[]} columns @param {(row: T) => string} [keyOf] */
export function table(rows, columns, keyOf) {
  const names = columns.map(([name, , kind]) => h("th", { scope: "col", class: kind }, name));
  const lines = rows.map((row) =>
    h(
      "tr",
      { key: keyOf?.(row) },
      columns.map(([name, cell, kind]) => h("td", { class: kind, "data-name": name }, cell(row))),
    ),
  );
  return h("div.table", {}, h("table", {}, h("thead", {}, h("tr", {}, names)), h("tbody", {}, lines)));
}

/** For a list that starts with its newest. @param {string | null} next */
export function pager(next) {
  const links = [
    currentPlace().query.has("after") && h("a.button", { href: linkWith({ after: null }) }, "Newest"),
    next && h("a.button", { href: linkWith({ after: next }) }, "Older"),
  ];
  return links.some(Boolean) && h("footer.actions", {}, links);
}
