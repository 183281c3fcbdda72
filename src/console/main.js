// Signs in, then keeps the page in the address on show and fresh.
/** @import {Event as HostEvent, Standing, Workspace} from "./types.js" */
import { asProblem, get, getAll } from "./api.js";
import { concernsBanners } from "./banners.js";
import { connectionNotice, connectionStatus } from "./connection.js";
import { elementById, h, render } from "./dom.js";
import { followEvents } from "./events.js";
import { Live } from "./live.js";
import { setRatePerMinute } from "./pace.js";
import { currentPlace } from "./page.js";
import { findRoute } from "./routes.js";
import { endSession, isOperator, mayManage, session } from "./session.js";
import { shell, signedOut } from "./shell.js";
import { takeShortcuts } from "./shortcuts.js";
import { signIn, signOut, tokenInAddress } from "./sign_in.js";
import { applyTheme } from "./theme.js";
import { keepThumbnailsFresh } from "./thumbnails.js";
import { toast } from "./toast.js";
import { button, empty } from "./widgets.js";

const PAGE_EVERY_MS = 30_000;
const FRAME_EVERY_MS = 60_000;

const app = elementById("app");
let place = currentPlace();
/** @type {string | null | undefined} Why the event stream is down. Null while it is up, and undefined at first. */
let whyLost;
/** @type {Live<unknown> | undefined} */
let content;
/** @type {Live<{standing: Standing, workspaces: Workspace[]}> | undefined} What surrounds every page. */
let frame;

const loading = () => h("div.loading", { "aria-label": "Loading", role: "progressbar" });

function pageView() {
  const page = findRoute(place.path)?.page;
  if (!page || !content) {
    const home = h("a.button", { href: "#/desktops" }, "Go to desktops");
    return empty("alert", "No such page", "The address is wrong, or the page is not open to your role.", home);
  }
  const { value, problem } = content;
  if (value !== undefined) return [connectionNotice(problem?.message ?? whyLost), page.view(value, place.query)];
  if (!problem) return loading();
  const mayRaise = problem.details.limit === "requests_per_minute" && mayManage() && !place.path.endsWith("/limits");
  return empty(
    "alert",
    "This page cannot be shown",
    problem.message,
    h(
      "div.actions",
      {},
      button("Try again", () => content?.read()),
      mayRaise && h("a.button", { href: "#/usage/limits" }, "Open Limits"),
    ),
  );
}

function draw() {
  if (session.ended.aborted) return render(app, signedOut(session.whyEnded));
  const section = findRoute(place.path)?.section;
  const view = h("div.page", { key: place.path }, pageView());
  render(app, shell({ section, status: connectionStatus(whyLost, content?.problem), ...frame?.value }, view));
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
function onEvent(event) {
  const { type, workspace, resource, message } = event;
  const page = findRoute(place.path)?.page;
  const isOurs = !workspace || workspace === session.workspace;
  if (page?.events.includes(type) && (isOurs || page.spansHost)) content?.markStale();
  if (type === "changed" || (isOurs && concernsBanners(event))) frame?.markStale();
  if (type === "pause_failed" && isOurs) toast(`Desktop ${resource} is idle but runs on: ${message}`, true);
}

/** @param {string | null} why */
function onConnection(why) {
  // Events may have been missed until now: at first, those since the page was read.
  if (!why && whyLost !== null) content?.markStale();
  if (!why && whyLost) frame?.markStale();
  whyLost = why;
  draw();
}

function start() {
  frame = new Live(loadFrame, FRAME_EVERY_MS, draw);
  openPage();
  draw();
  addEventListener("refresh", () => {
    content?.read();
    frame?.read();
  });
  setInterval(() => document.hidden || draw(), 1000);
  takeShortcuts();
  followEvents(onEvent, onConnection);
  keepThumbnailsFresh();
}

async function enter() {
  render(app, loading());
  try {
    await signIn();
    if (!session.ended.aborted) start();
  } catch (error) {
    const { code, message } = asProblem(error);
    if (code === "unauthenticated") return endSession(message);
    const actions = h("div.actions", {}, button("Try again", enter), session.secret && button("Sign out", signOut));
    render(app, empty("alert", "The console cannot start", message, actions));
  }
}

applyTheme();
addEventListener("hashchange", () => {
  if (tokenInAddress() !== null) location.reload();
  else if (frame) openPage();
});
addEventListener("redraw", draw);
session.ended.addEventListener("abort", () => {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  document.title = "Sign in · deskd";
});
await enter();
