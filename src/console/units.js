// Kinds of quantity: how each is shown, put into a form without loss, and read back from what was typed.
// deskctl reads the same text in the same way: tests/unit/quantities.json holds both to that.
import { bytes, duration, money, number } from "./format.js";

/**
 * @typedef {object} Unit
 * @property {(value: number) => string} show briefly, and so perhaps rounded
 * @property {(value: number) => string} write exactly, for a field
 * @property {(value: number) => string} spell exactly, to tell what was understood
 * @property {(text: string) => number} parse gives NaN for what it cannot read
 * @property {string} example
 */

/** A comma only ever groups thousands, so neither "0,075" nor "1,5" is a number. */
const WHOLE = String.raw`[1-9]\d{0,2}(?:,\d{3})+|\d+`;
const DECIMAL = String.raw`(?:${WHOLE})(?:\.\d+)?|\.\d+`;

/** @param {string} pattern @param {string} text @returns {(string | undefined)[]} its groups, if all the text fits it */
const groupsOf = (pattern, text) => new RegExp(`^(?:${pattern})$`).exec(text.trim().toLowerCase())?.slice(1) ?? [];

/**
 * `decimal` times `worth`, in whole numbers throughout. NaN if that leaves a fraction, unless it may be dropped.
 * @param {string | undefined} decimal @param {number | undefined} worth
 */
function times(decimal, worth, dropsFraction = false) {
  if (!decimal || !worth) return NaN;
  const [whole, places = ""] = decimal.replaceAll(",", "").split(".");
  const [product, divisor] = [BigInt(whole + places) * BigInt(worth), 10n ** BigInt(places.length)];
  return dropsFraction || product % divisor === 0n ? Number(product / divisor) : NaN;
}

const TIME_UNITS = [
  { seconds: 604_800, names: ["w", "wk", "wks", "week", "weeks"] },
  { seconds: 86_400, names: ["d", "day", "days"] },
  { seconds: 3600, names: ["h", "hr", "hrs", "hour", "hours"] },
  { seconds: 60, names: ["min", "m", "mins", "minute", "minutes"] },
  { seconds: 1, names: ["s", "sec", "secs", "second", "seconds"] },
];

/** Units come largest first. A last number without one is in the next smaller, as in "1h30". @param {string} text */
function parseDuration(text) {
  let total = 0;
  let previous = -1;
  for (const part of text.split(/(?<=[a-z]) *(?=\d)/i)) {
    const [decimal, name] = groupsOf(`(${DECIMAL}) *([a-z]*)`, part);
    const implied = previous < 0 ? TIME_UNITS.length - 1 : previous + 1;
    const index = name ? TIME_UNITS.findIndex(({ names }) => names.includes(name)) : implied;
    const seconds = times(decimal, TIME_UNITS[index]?.seconds);
    if (index <= previous || (!name && seconds >= (TIME_UNITS[previous]?.seconds ?? Infinity))) return NaN;
    total += seconds;
    previous = index;
  }
  return total;
}

/** In days and less. @param {number} value */
function writeDuration(value) {
  const parts = TIME_UNITS.slice(1).flatMap(({ seconds, names }) => {
    const amount = Math.floor(value / seconds);
    value %= seconds;
    return amount ? `${amount} ${names[0]}` : [];
  });
  return parts.join(" ") || "0 s";
}

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

/** "G", "GB" and "GiB" are all 1024³. @param {string} text */
function parseSize(text) {
  const [decimal, prefix] = groupsOf(`(${DECIMAL}) *(?:([kmgt])i?b?|b|bytes?)?`, text);
  const worth = prefix ? 1024 ** ("kmgt".indexOf(prefix) + 1) : 1;
  // 1.1 GiB is no whole number of bytes, but a tiny size must not become 0.
  return times(decimal, worth, worth > 1 && times(decimal, worth, true) > 0);
}

/** In the largest unit that divides it. @param {number} value */
function writeSize(value) {
  const power = value > 0 ? SIZE_UNITS.findLastIndex((_, index) => value % 1024 ** index === 0) : 0;
  return `${value / 1024 ** power} ${SIZE_UNITS[power]}`;
}

/** @type {Unit} */
export const COUNT = {
  show: number,
  write: String,
  spell: number,
  parse: (text) => times(groupsOf(`(${WHOLE})`, text)[0], 1),
  example: "a whole number",
};

/** @type {Unit} */
export const DURATION = {
  show: duration,
  write: writeDuration,
  spell: writeDuration,
  parse: parseDuration,
  example: "a time in whole seconds, such as 90 s, 10 minutes or 1 h 30 min",
};

/** @type {Unit} */
export const SIZE = {
  show: bytes,
  write: writeSize,
  spell: (value) => (value < 1024 ? bytes(value) : `${bytes(value)} (${number(value)} bytes)`),
  parse: parseSize,
  example: "a size such as 500 MiB or 20 GiB",
};

/** @param {number} places of a dollar that the API counts in @returns {Unit} */
function dollars(places) {
  /** @param {number} value */
  const write = (value) => (value / 10 ** places).toFixed(places).replace(/(\.\d\d\d*?)0+$/, "$1");
  /** @param {number} value */
  const spell = (value) => `$${write(value).replace(/\d+/, (whole) => number(Number(whole)))}`;
  return {
    show: places === 6 ? money : spell,
    write,
    spell,
    parse: (text) => times(groupsOf(`(?:\\$ *)?(${DECIMAL})`, text)[0], 10 ** places),
    example: `an amount in dollars such as 12.50, with at most ${places} decimals`,
  };
}

export const MICROS = dollars(6);
export const NANOS = dollars(9);

/** Whether it is one of the words that stand for no end or no limit. @param {string} text */
export const isEndless = (text) => /^(never|none|forever|unlimited|no limit)$/i.test(text.trim());

/** Says why `unit` cannot read `text`. @param {string} text @param {Unit} unit */
export function whyUnreadable(text, unit) {
  if (unit.parse(text) > Number.MAX_SAFE_INTEGER) return `"${text}" is too large.`;
  const withPoint = unit.parse(text.replace(",", "."));
  if (Number.isNaN(withPoint)) return `"${text}" is not ${unit.example}.`;
  return `"${text}" is ambiguous. For ${unit.spell(withPoint)}, type a point and not a comma.`;
}
