// Kinds of quantity: how each is shown, put into a form without loss, and read back from what was typed.
import { bytes, duration, money, number } from "./format.js";

/**
 * @typedef {object} Unit
 * @property {(value: number) => string} show
 * @property {(value: number) => string} write
 * @property {(text: string) => number} parse gives NaN for what it cannot read
 * @property {string} example
 */

const DECIMAL = String.raw`(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)`;

/** @param {string} text @param {Record<string, number>} scales by suffix */
function parseScaled(text, scales) {
  const [, digits, suffix = ""] = new RegExp(`^${DECIMAL}\\s*([a-z]*)$`).exec(text.toLowerCase()) ?? [];
  const exact = Number(digits?.replaceAll(",", "")) * Number(scales[suffix]);
  // Rounding may undo a float's error or drop part of a byte, but not make 1.5 desktops 2, or a tiny cap 0.
  return exact >= 1000 || Math.abs(exact - Math.round(exact)) < 1e-6 ? Math.round(exact) : NaN;
}

/** In the largest of `scales` that divides it. @param {number} value @param {Record<string, number>} scales */
function writeScaled(value, scales) {
  const [suffix, scale] = Object.entries(scales).findLast(([, each]) => value > 0 && value % each === 0) ?? ["", 1];
  return `${value / scale} ${suffix}`.trim();
}

const SECONDS = { s: 1, min: 60, h: 3600, d: 86_400 };
const BYTES = { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };
const BYTES_TYPED = {
  "": 1,
  b: 1,
  kib: 2 ** 10,
  mib: 2 ** 20,
  gib: 2 ** 30,
  tib: 2 ** 40,
  kb: 1e3,
  mb: 1e6,
  gb: 1e9,
  tb: 1e12,
};

/** @type {Unit} */
export const COUNT = {
  show: number,
  write: String,
  parse: (text) => parseScaled(text, { "": 1 }),
  example: "a whole number",
};

/** @type {Unit} */
export const DURATION = {
  show: duration,
  write: (value) => writeScaled(value, SECONDS),
  parse: (text) =>
    text.split(/(?<=[a-z])\s*(?=\d)/i).reduce((sum, part) => sum + parseScaled(part, { ...SECONDS, "": 1, m: 60 }), 0),
  example: "a time such as 90 s, 30 min or 2 h",
};

/** @type {Unit} */
export const SIZE = {
  show: bytes,
  write: (value) => writeScaled(value, BYTES),
  parse: (text) => parseScaled(text, BYTES_TYPED),
  example: "a size such as 500 MiB or 20 GiB",
};

/** @param {number} places of a dollar that the API counts in @returns {Unit} */
function dollars(places) {
  /** @param {number} value */
  const write = (value) => (value / 10 ** places).toFixed(places).replace(/(\.\d\d\d*?)0+$/, "$1");
  return {
    show: places === 6 ? money : (value) => `$${write(value)}`,
    write,
    parse: (text) => parseScaled(text.replace(/^\$\s*/, ""), { "": 10 ** places }),
    example: "an amount in dollars, such as 12.50",
  };
}

export const MICROS = dollars(6);
export const NANOS = dollars(9);
