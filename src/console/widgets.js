// The parts that pages are made of.
/** @import {Attributes, View} from "./dom.js" */
/** @import {IconName} from "./icons.js" */
import { h } from "./dom.js";
import { percent, relative, sentence } from "./format.js";
import { icon } from "./icons.js";
import { currentPlace } from "./page.js";

/** @typedef {"" | "good" | "warn" | "bad" | "accent"} Tone */

const WARN_AT = 0.7;
const ALARM_AT = 0.9;

/** @param {View} label @param {() => unknown} onclick @param {Attributes} [attributes] */
export const button = (label, onclick, attributes) =>
  h("button.button", { type: "button", onclick, ...attributes }, label);

/** @param {IconName} name @param {string} label @param {() => unknown} onclick @param {Attributes} [attributes] */
export function iconButton(name, label, onclick, attributes) {
  return button(icon(name), onclick, { class: "quiet", title: label, "aria-label": label, ...attributes });
}

/** A page's main action. @param {string} label @param {() => unknown} onclick */
export function newButton(label, onclick) {
  return button([icon("plus"), label], onclick, { class: "primary", "aria-keyshortcuts": "n" });
}

/** @param {View} title @param {View} summary @param {View[]} actions */
export function heading(title, summary, ...actions) {
  const words = h("div", {}, h("h1", {}, title), h("p", {}, summary));
  return h("header.heading", {}, words, h("div.actions", {}, actions));
}

/** @param {Record<string, string>} names by path */
export function tabs(names) {
  const links = Object.entries(names).map(([path, name]) =>
    h("a", { href: `#${path}`, "aria-current": path === currentPlace().path && "page" }, name),
  );
  return h("nav.tabs", { "aria-label": "Pages" }, links);
}

/** @param {View} title @param {View} actions @param {View[]} content */
export function card(title, actions, ...content) {
  return h("section.card", {}, h("header", {}, h("h2", {}, title), h("div.actions", {}, actions)), content);
}

/** @param {IconName} name @param {string} title @param {string} text @param {View} [action] */
export function empty(name, title, text, action) {
  return h("div.empty", {}, icon(name), h("h2", {}, title), h("p", {}, sentence(text)), action);
}

/** @param {Tone} tone @param {string} text @param {View[]} more */
export function notice(tone, text, ...more) {
  return h("div.notice", { class: tone, role: "alert" }, tone && icon("alert"), h("div", {}, sentence(text), more));
}

/** @param {Tone} tone @param {string} text */
export const badge = (tone, text) => h("span.badge", { class: tone }, text);

/** @param {View} text */
export const code = (text) => h("code", {}, text);

/** @param {string} at */
export const time = (at) => h("time", { datetime: at, title: new Date(at).toLocaleString() }, relative(at));

/** @param {View} first @param {View} second */
export const twoLines = (first, second) =>
  h("div.two-lines", {}, h("div", {}, first), second && h("small", {}, second));

/** @param {Record<string, string>} labels */
export function chips(labels) {
  const all = Object.entries(labels).map(([name, value]) =>
    h("span.chip", { title: `${name}=${value}` }, h("span", {}, name), h("bdi", {}, value)),
  );
  return all.length > 0 && h("div.chips", {}, all);
}

/** @param {[string, View][]} pairs */
export function facts(pairs) {
  return h(
    "dl.facts",
    {},
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @param {string} label @param {View} value @param {View} [detail] */
export function stat(label, value, detail) {
  return h("div.stat.card", {}, h("span", {}, label), h("strong", {}, value), detail && h("small", {}, detail));
}

/** @param {number} used @param {number} max */
export const shareOf = (used, max) => (max > 0 ? used / max : 1);

/** @param {number} share @returns {Tone} */
export const toneOf = (share) => (share >= ALARM_AT ? "bad" : share >= WARN_AT ? "warn" : "");

/** @param {string} label @param {number} share @param {Tone} [tone] */
export function bar(label, share, tone = "") {
  const width = Math.min(100, Math.max(0, 100 * share));
  const attributes = { class: tone, role: "meter", "aria-label": label, "aria-valuenow": Math.floor(width) };
  return h("div.bar", attributes, h("div", { style: `width: ${width}%` }));
}

/** @param {{label: string, text: string, share: number, detail?: View}} reading */
export function meter({ label, text, share, detail }) {
  const tone = toneOf(share);
  return h(
    "div.stat.meter.card",
    { key: label, class: tone },
    h("span", {}, label, badge(tone, percent(share))),
    h("strong", {}, text),
    bar(label, share, tone),
    detail && h("small", {}, detail),
  );
}
