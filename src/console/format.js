// Numbers and times as people read them.
import { now } from "./api.js";

export const COST = "Measured cost (not billed)";
export const NOTHING = "–";

/** @param {number} value @param {number} [decimals] the most */
export const number = (value, decimals = 0) => value.toLocaleString("en-US", { maximumFractionDigits: decimals });

/** @param {number} amount @param {string} one @param {string} [many] */
export const count = (amount, one, many = `${one}s`) => `${number(amount)} ${amount === 1 ? one : many}`;

/** A desktop's minute costs under a cent, so small sums get more places. @param {number} micros */
export function money(micros) {
  if (micros > 0 && micros < 50) return "<$0.0001";
  const places = micros % 10_000 !== 0 && Math.abs(micros) < 1e6 ? 4 : 2;
  return (micros / 1e6).toLocaleString("en-US", { style: "currency", currency: "USD", minimumFractionDigits: places });
}

/** @param {number} amount */
export const hours = (amount) => (amount > 0 && amount < 0.0005 ? "<0.001" : number(amount, amount < 1 ? 3 : 2));

/**
 * To the thousandth, or more finely if it is close to a whole number: 0 and 1 mean failure and success, and nothing
 * else may pass for them. Zeros at the end say that it is rounded.
 * @param {number | null} value
 */
export function reward(value) {
  if (value === null) return NOTHING;
  const gap = Math.abs(value - Math.round(value));
  if (gap === 0) return number(value + 0);
  if (Math.abs(value) < 1e-6) return String(Number(value.toPrecision(2)));
  const decimals = Math.max(3, 1 - Math.floor(Math.log10(gap)));
  const isExact = Number(value.toFixed(decimals)) === value;
  return value.toLocaleString("en-US", {
    minimumFractionDigits: isExact ? 0 : decimals,
    maximumFractionDigits: decimals,
  });
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${number(size / 1024 ** power, 1)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} size */
export const mebibytes = (size) => bytes(size * 1024 ** 2);

/** In its two largest units. @param {number} seconds */
export function duration(seconds) {
  const whole = Math.max(0, Math.round(seconds));
  const parts = [whole / 86_400, (whole / 3600) % 24, (whole / 60) % 60, whole % 60].map(Math.floor);
  const first = parts.findIndex(Boolean);
  const shown = ["d", "h", "min", "s"].flatMap((unit, i) => (parts[i] && i <= first + 1 ? `${parts[i]} ${unit}` : []));
  return shown.join(" ") || "0 s";
}

/** Without the seconds until they matter. @param {number} seconds */
export const roughDuration = (seconds) => duration(seconds < 300 ? seconds : seconds - (seconds % 60));

/** @param {number} share */
export const percent = (share) => `${Math.floor(100 * share + 1e-9)}%`;

/** @param {string | null} from @param {string | null} to null stands for now */
export const secondsBetween = (from, to) => ((to ? Date.parse(to) : now()) - (from ? Date.parse(from) : now())) / 1000;

/** @param {string} time */
export function relative(time) {
  const ago = secondsBetween(time, null);
  if (Math.abs(ago) >= 7 * 86_400) return new Date(time).toLocaleDateString("en-US", { dateStyle: "medium" });
  if (ago > -1 && ago < 60) return "just now";
  const unit = Math.abs(ago) < 60 ? 1 : Math.abs(ago) < 86_400 ? 60 : 3600;
  const text = duration(Math.round(Math.abs(ago) / unit) * unit);
  return ago > 0 ? `${text} ago` : `in ${text}`;
}

/** @param {{vcpus: number, memory_mib: number}} shape */
export const size = ({ vcpus, memory_mib }) => `${vcpus} vCPU, ${mebibytes(memory_mib)}`;

/** The API's messages start in lower case. @param {string} text */
export const sentence = (text) => text.replace(/^(?!deskd\b)[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
