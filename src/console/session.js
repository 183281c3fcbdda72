// Who is signed in. The key lives in this tab's sessionStorage and nowhere else.
/** @import {Caller, Role} from "./types.js" */
import { redraw } from "./page.js";

// A proxy may serve several hosts under one origin, and one's key must not be sent to another.
const FOLDER = new URL(".", location.href).pathname;
const KEY = `deskd.key ${FOLDER}`;
const WORKSPACE = `deskd.workspace ${FOLDER}`;
const ending = new AbortController();

export const session = {
  secret: sessionStorage.getItem(KEY),
  /** @type {Omit<Caller, "role"> & {role: Role | ""}} With no role until it has signed in. */
  caller: { role: "", workspace: "", key: null, expires_at: null },
  /** The one on show, which for the operator may be any. */
  workspace: "",
  ended: ending.signal,
  /** A sentence for the user. */
  whyEnded: "",
};

export const isOperator = () => session.caller.role === "operator";
export const mayManage = () => isOperator() || session.caller.role === "owner";

/** @param {string} secret */
export function keepSecret(secret) {
  session.secret = secret;
  sessionStorage.setItem(KEY, secret);
  sessionStorage.removeItem(WORKSPACE);
}

/** @param {Caller} caller */
export function beginSession(caller) {
  session.caller = caller;
  session.workspace = sessionStorage.getItem(WORKSPACE) ?? caller.workspace;
}

/** @param {string} name */
export function chooseWorkspace(name) {
  session.workspace = name;
  sessionStorage.setItem(WORKSPACE, name);
}

/** Called again, it only changes what the user is told. @param {string} why */
export function endSession(why) {
  session.secret = null;
  sessionStorage.removeItem(KEY);
  session.whyEnded = why;
  ending.abort();
  redraw();
}
