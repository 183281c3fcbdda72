// Signs in, then keeps the page in the address on show and fresh.
/** @import {Event as HostEvent, Standing, Workspace} from "./types.js" */
import { asProblem, call, get, getAll } from "./api.js";
import { elementById, h, render } from "./dom.js";
import { followEvents } from "./events.js";
import { Live } from "./live.js";
import { setRatePerMinute } from "./pace.js";
import { currentPlace } from "./page.js";
import { findRoute } from "./routes.js";
import { beginSession, endSession, isOperator, keepSecret, session } from "./session.js";
import { shell, signedOut } from "./shell.js";
import { takeShortcuts } from "./shortcuts.js";
import { applyTheme } from "./theme.js";
import { keepThumbnailsFresh } from "./thumbnails.js";
import { toast } from "./toast.js";
import { button, empty, notice } from "./widgets.js";

const PAGE_EVERY_MS = 30_000;
const FRAME_EVERY_MS = 60_000;

const app = elementById("app");
let place = currentPlace();
let isConnected = true;
/** @type {Live<unknown> | undefined} */
let content;
/** @type {Live<{standing: Standing, workspaces: Workspace[]}> | undefined} What surrounds every page. */
let frame;

function pageView() {
  const page = findRoute(place.path)?.page;
  if (!page || !content) {
    const home = h("a.button", { href: "#/desktops" }, "Go to desktops");
    return empty("alert", "No such page", "The address is wrong, or the page is not open to your role.", home);
  }
  const { value, problem } = content;
  if (value !== undefined) return [problem && notice("warn", problem.message), page.view(value, place.query)];
  if (!problem) return h("div.loading", { "aria-label": "Loading", role: "progressbar" });
  return empty(
    "alert",
    "This page cannot be shown",
    problem.message,
    button("Try again", () => content?.read()),
  );
}

function draw() {
  if (session.ended.aborted) return;
  const section = findRoute(place.path)?.section;
  const view = h("div.page", { key: place.path }, pageView());
  render(app, shell({ section, isConnected, ...frame?.value }, view));
}

async function loadFrame() {
  const [standing, workspaces] = await Promise.all([get("/v1/limits"), isOperator() ? getAll("/v1/workspaces") : []]);
  const rates = isOperator() ? [] : [standing.in_force, standing.key?.limits];
  setRatePerMinute(Math.min(...rates.map((limits) => Number(limits?.requests_per_minute ?? Infinity))));
  return { standing, workspaces };
}

function openPage() {
  const hasMoved = place.path !== currentPlace().path;
  place = currentPlace();
  const { query } = place;
  const page = findRoute(place.path)?.page;
  document.title = `${page?.title ?? "No such page"} · deskd`;
  content?.stop();
  content = page && new Live(() => page.load(query), page.everyMs ?? PAGE_EVERY_MS, draw);
  // When only a parameter changes, the page stays until its new data is here, and with it the focus.
  if (hasMoved || !page) draw();
  if (hasMoved) scrollTo(0, 0);
}

/** @param {HostEvent} event */
function onEvent({ type, workspace, resource, message }) {
  const page = findRoute(place.path)?.page;
  const isOurs = !workspace || workspace === session.workspace;
  if (page?.events.includes(type) && (isOurs || page.spansHost)) content?.markStale();
  if (type === "changed" || (type === "warning" && isOurs)) frame?.markStale();
  if (type === "pause_failed" && isOurs) toast(`Desktop ${resource} is idle but runs on: ${message}`, true);
}

/** @param {boolean} connected */
function onConnection(connected) {
  if (connected !== isConnected) content?.markStale();
  isConnected = connected;
  draw();
}

const tokenInAddress = () => new URLSearchParams(location.hash.slice(1)).get("token");

/** @param {string} token */
async function redeem(token) {
  history.replaceState(null, "", location.pathname);
  try {
    const { secret = "" } = await call("POST", "/v1/console/session", { body: { token } });
    keepSecret(secret);
  } catch (error) {
    // Opening a link a second time must not end the session that it began.
    if (!session.secret) throw error;
    toast(asProblem(error).message, true);
  }
}

async function signIn() {
  const token = tokenInAddress();
  if (token !== null) await redeem(token);
  if (session.secret) beginSession(await get("/v1/me"));
  else endSession("");
}

function start() {
  frame = new Live(loadFrame, FRAME_EVERY_MS, draw);
  openPage();
  draw();
  addEventListener("redraw", draw);
  addEventListener("refresh", () => {
    content?.read();
    frame?.markStale();
  });
  setInterval(() => document.hidden || draw(), 1000);
  takeShortcuts();
  followEvents(onEvent, onConnection);
  keepThumbnailsFresh();
}

applyTheme();
addEventListener("hashchange", () => {
  if (tokenInAddress() !== null) location.reload();
  else if (frame) openPage();
});
session.ended.addEventListener("abort", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = "Sign in · deskd";
  render(app, signedOut(session.ended.reason));
});

try {
  await signIn();
} catch (error) {
  const { code, message } = asProblem(error);
  if (code === "unauthenticated") endSession(message);
  else
    render(
      app,
      empty(
        "alert",
        "The console cannot start",
        message,
        button("Try again", () => location.reload()),
      ),
    );
}
if (session.caller.role) start();
