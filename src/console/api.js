// Requests to deskd, with the session's key and workspace.
/** @import {Error as Refusal, ErrorDetails, Route} from "./types.js" */
import { backOff, countRequest } from "./pace.js";
import { endSession, isOperator, session } from "./session.js";
import { SilenceWatch } from "./silence.js";

/**
 * The "query", "body" or "answer" of the route with the method M and the path P. A path with an id in it has a type
 * such as `/v1/runs/${string}`, which a longer path would fit too, so the two are compared both ways.
 * @template M, P
 * @template {keyof Route} Part
 * @template {Route} [R=Route]
 * @typedef {R extends {method: M} ? ([P, R["path"]] extends [R["path"], P] ? R[Part] : never) : never} PartOf
 */
/** @typedef {Extract<Route, {method: "GET"}>["path"]} GetPath */
/**
 * A T as it is read from a form. Any field may be blank, and any word wrong: deskd names such mistakes.
 * @template T
 * @typedef {T extends string ? string : T extends object ? {[Name in keyof T]?: Entered<T[Name]>} : T} Entered
 */
/**
 * @template Query, Body
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {Body} [body]
 * @property {Record<string, string>} [headers]
 * @property {AbortSignal} [signal]
 * @property {string | null} [secret] of another key than the session's
 * @property {number} [silenceMs] how long deskd may say nothing. By default a change may take any time, as a start does
 * @property {boolean} [keepalive] whether it is sent even if the tab closes
 */

/** In a query, asks for what spans the host if the caller is the operator. */
export const WHOLE_HOST = { workspace: null };

const PAGE_SIZE_MAX = 1000;
const DATE_HEADER_ERROR_MS = 3000;
const READ_SILENCE_MS = 30_000;

let clockOffsetMs = 0;

/** A refusal by deskd, or a fault that is told in the same way. */
export class Problem extends Error {
  /** @param {string} message @param {string} [code] @param {ErrorDetails} [details] */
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
  throw new Problem("Cannot reach deskd. Check the connection, and that deskd is running.", "unreachable");
}

/** @param {Response} response */
async function problemOf(response) {
  /** @type {Refusal} */
  const { message, code, details } = await response.json().catch(unreachable);
  if (!code) unreachable();
  if (code === "rate_limited") backOff(Number(response.headers.get("Retry-After")) || 1);
  return new Problem(message, code, details);
}

/** An answer that was long on its way tells nothing of the time. @param {Response} response @param {number} sentAt */
function setClock(response, sentAt) {
  if (performance.now() - sentAt > DATE_HEADER_ERROR_MS / 2) return;
  const offsetMs = Date.parse(response.headers.get("Date") ?? "") - Date.now();
  clockOffsetMs = Math.abs(offsetMs) > DATE_HEADER_ERROR_MS ? offsetMs : 0;
}

/** Sends a request under the watch for silence. @param {URL} url @param {RequestInit} init @param {number} [silenceMs] */
async function send(url, { signal, ...init }, silenceMs) {
  const isRead = init.method === "GET" && !silenceMs;
  const watch = new SilenceWatch(silenceMs ?? (isRead ? READ_SILENCE_MS : Infinity), isRead);
  const sentAt = performance.now();
  const either = AbortSignal.any(signal ? [signal, watch.signal] : [watch.signal]);
  const response = await fetch(url, { ...init, signal: either, cache: "no-store" }).catch(() => {
    watch.stop();
    if (!signal?.aborted) unreachable();
    throw new Problem("Stopped waiting. A start that had already begun goes on.", "abandoned");
  });
  setClock(response, sentAt);
  return watch.follow(response);
}

/** Returns a successful response, or throws a Problem. @param {string} method @param {string} path @param {Options<unknown, unknown>} options */
export async function request(method, path, options = {}) {
  const { query, body, headers, signal, secret = session.secret, silenceMs, keepalive } = options;
  const url = urlOf(path);
  const parameters = Object.assign({ workspace: isOperator() ? session.workspace : null }, query);
  for (const [name, value] of Object.entries(parameters)) {
    for (const each of [value ?? []].flat()) url.searchParams.append(name, String(each));
  }
  const init = {
    method,
    signal,
    keepalive,
    headers: new Headers(headers),
    body: body instanceof Blob ? body : JSON.stringify(body),
  };
  if (body) init.headers.set("Content-Type", "application/json");
  if (secret) init.headers.set("Authorization", `Bearer ${secret}`);

  countRequest();
  const response = await send(url, init, silenceMs);
  if (response.ok) return response;

  const problem = await problemOf(response);
  const isSessions = session.caller.role && secret && secret === session.secret;
  if (response.status === 401 && isSessions) endSession("This session has expired, or its key was revoked.");
  throw problem;
}

/** For a path that is known only at run time. @param {string} method @param {string} path @param {Options<unknown, unknown>} [options] */
export async function callUnchecked(method, path, options) {
  return (await request(method, path, options)).json().catch(unreachable);
}

/**
 * @template {Route["method"]} M
 * @template {Extract<Route, {method: M}>["path"]} P
 * @param {M} method @param {P} path @param {Options<PartOf<M, P, "query">, Entered<PartOf<M, P, "body">>>} [options]
 * @returns {Promise<PartOf<M, P, "answer">>}
 */
export function call(method, path, options) {
  return callUnchecked(method, path, options);
}

/** @template {GetPath} P @param {P} path @param {PartOf<"GET", P, "query">} [query] */
export function get(path, query) {
  return call("GET", path, { query });
}

/** @template {GetPath} P @param {P} path @param {PartOf<"GET", P, "query">} [query] */
export async function getBlob(path, query) {
  return (await request("GET", path, { query })).blob().catch(unreachable);
}

/**
 * @template {GetPath} P @param {P} path @param {PartOf<"GET", P, "query">} [query]
 * @returns {Promise<Extract<PartOf<"GET", P, "answer">, {next: unknown, items: unknown}>["items"]>}
 */
export async function getAll(path, query) {
  /** @param {string} [after] */
  const getPage = (after) =>
    callUnchecked("GET", path, { query: Object.assign({ limit: PAGE_SIZE_MAX }, query, after ? { after } : {}) });
  let page = await getPage();
  const items = page.items;
  while (page.next) {
    page = await getPage(page.next);
    items.push(...page.items);
  }
  return items;
}
