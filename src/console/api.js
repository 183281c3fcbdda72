// Requests to deskd, with the session's key and workspace.
/** @import {Error as Refusal, ErrorDetails, Route} from "./types.js" */
import { backOff, countRequest } from "./pace.js";
import { endSession, isOperator, session } from "./session.js";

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
 * @typedef {{query?: Query, body?: Body, headers?: Record<string, string>, signal?: AbortSignal}} Options
 */

/** In a query, asks for what spans the host if the caller is the operator. */
export const WHOLE_HOST = { workspace: null };

const PAGE_SIZE_MAX = 1000;
const DATE_HEADER_ERROR_MS = 3000;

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

/** Returns a successful response, or throws a Problem. @param {string} method @param {string} path @param {Options<unknown, unknown>} options */
export async function request(method, path, { query, body, headers, signal } = {}) {
  const url = urlOf(path);
  const parameters = Object.assign({ workspace: isOperator() ? session.workspace : null }, query);
  for (const [name, value] of Object.entries(parameters)) {
    for (const each of [value ?? []].flat()) url.searchParams.append(name, String(each));
  }
  const init = {
    method,
    signal,
    headers: new Headers(headers),
    body: body instanceof Blob ? body : JSON.stringify(body),
  };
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
    callUnchecked("GET", path, { query: Object.assign({ limit: PAGE_SIZE_MAX, after }, query) });
  let page = await getPage();
  const items = page.items;
  while (page.next) {
    page = await getPage(page.next);
    items.push(...page.items);
  }
  return items;
}

/** Headers that let a request be sent again, after its answer was lost, without its being done twice. */
export function onlyOnce() {
  return { "Idempotency-Key": `console-${crypto.getRandomValues(new Uint32Array(4)).join("-")}` };
}
