// Requests to deskd, with the session's key and workspace.
/** @import {List, Refusal} from "./types.js" */
import { backOff, countRequest } from "./pace.js";
import { endSession, isOperator, session } from "./session.js";

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */
/** @typedef {{query?: Query, body?: unknown, headers?: Record<string, string>, signal?: AbortSignal}} Options */

/** In a query, asks for what spans the host if the caller is the operator. */
export const WHOLE_HOST = { workspace: null };

const PAGE_SIZE_MAX = 1000;
const DATE_HEADER_ERROR_MS = 3000;

let clockOffsetMs = 0;

/** A refusal by deskd, or a fault that is told in the same way. */
export class Problem extends Error {
  /** @param {string} message @param {string} [code] @param {Refusal["details"]} [details] */
  constructor(message, code = "invalid_request", details = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

/** Any other exception is a bug, and is not to be hidden. @param {unknown} error */
export function asProblem(error) {
  if (error instanceof Problem) return error;
  throw error;
}

/** The host's time, since leases end by its clock. */
export const now = () => Date.now() + clockOffsetMs;

/** Relative to the page, so that it holds behind a proxy that adds a prefix. @param {string} path */
export const urlOf = (path) => new URL(`..${path}`, location.href);

/** @returns {never} */
function unreachable() {
  throw new Problem("Cannot reach deskd. Check that it is running.", "unreachable");
}

/** @param {Response} response */
async function problemOf(response) {
  /** @type {Refusal} */
  const { message, code, details } = await response.json().catch(unreachable);
  if (!code) unreachable();
  if (code === "rate_limited") backOff(Number(response.headers.get("Retry-After")) || 1);
  return new Problem(message, code, details);
}

/** Returns a successful response, or throws a Problem. @param {string} method @param {string} path @param {Options} options */
export async function request(method, path, { query, body, headers, signal } = {}) {
  const url = urlOf(path);
  for (const [name, value] of Object.entries({ workspace: isOperator() ? session.workspace : null, ...query })) {
    if (value !== null && value !== undefined) url.searchParams.set(name, String(value));
  }
  const init = { method, signal, headers: new Headers(headers), body: JSON.stringify(body) };
  if (body) init.headers.set("Content-Type", "application/json");
  if (session.secret) init.headers.set("Authorization", `Bearer ${session.secret}`);

  countRequest();
  const response = await fetch(url, { ...init, cache: "no-store" }).catch(() => {
    if (!signal?.aborted) unreachable();
    throw new Problem("Stopped waiting. A start that had already begun goes on.", "abandoned");
  });
  const offsetMs = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  clockOffsetMs = Math.abs(offsetMs) > DATE_HEADER_ERROR_MS ? offsetMs : 0;
  if (response.ok) return response;

  const problem = await problemOf(response);
  if (response.status === 401 && session.caller.role) endSession("This session has expired, or its key was revoked.");
  throw problem;
}

/** @template T @param {string} method @param {string} path @param {Options} [options] @returns {Promise<T>} */
export async function call(method, path, options) {
  return (await request(method, path, options)).json().catch(unreachable);
}

/** @template T @param {string} path @param {Query} [query] @returns {Promise<T>} */
export function get(path, query) {
  return call("GET", path, { query });
}

/** @param {string} path @param {Query} [query] */
export async function getBlob(path, query) {
  return (await request("GET", path, { query })).blob().catch(unreachable);
}

/** @template T @param {string} path @param {Query} [query] @returns {Promise<T[]>} */
export async function getAll(path, query) {
  /** @type {List<T>} */
  let page = await get(path, { ...query, limit: PAGE_SIZE_MAX });
  const items = page.items;
  while (page.next) {
    page = await get(path, { ...query, limit: PAGE_SIZE_MAX, after: page.next });
    items.push(...page.items);
  }
  return items;
}

/** Headers that let a request be sent again, after its answer was lost, without its being done twice. */
export function onlyOnce() {
  return { "Idempotency-Key": `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}` };
}
