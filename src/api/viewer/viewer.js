// Shows a desktop's frames and, if the grant allows, sends it the mouse and the keyboard.
/** @import {GetViewerAnswer as Grant} from "../../console/types.js" */
/** @import {Refusal} from "./call.js" */
/** @typedef {"live" | "waiting" | "paused" | "ended"} State */
import { asRefusal, call, now, sleep } from "./call.js";
import { takeKeyboard } from "./keyboard.js";
import { takeMouse, takeWheel } from "./mouse.js";
import { Outbox } from "./outbox.js";
import { countdowns, sentence, whyClosed } from "./time_left.js";

const DRAW_EVERY_MS = 250;
const RETRY_MS = 1000;
const GRANT_EVERY_MS = 3000;
const READ_TIMEOUT_MS = 8000;
/** deskd lets go of a button after 5 s of silence, so a request that hangs is repeated before that. */
const INPUT_TIMEOUT_MS = 3000;
const STALE_AFTER_MS = 3000;
const SENDING_SHOWN_AFTER_MS = 1500;

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const canvas = /** @type {HTMLCanvasElement} */ (element("screen"));
const keyboard = /** @type {HTMLTextAreaElement} */ (element("keyboard"));

/** @param {Response} response */
const readJson = (response) => response.json();
const outbox = new Outbox((path, body) => call(path, readJson, INPUT_TIMEOUT_MS, body), onInputRefused);

/** @type {Grant | undefined} */
let grant;
/** @type {State} */
let state = "waiting";
let status = "Connecting…";
let heardAt = Date.now();

const isPaused = () => state === "paused";
const hasEnded = () => state === "ended";

/** @param {string} id @param {string} text */
function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function drawInput() {
  const left = outbox.charactersLeft;
  element("sending").hidden = !outbox.busySince || Date.now() - outbox.busySince < SENDING_SHOWN_AFTER_MS;
  setText("sending-text", left > 1 ? `Typing: ${left.toLocaleString("en-US")} characters to go` : "Sending input…");
  element("stopped").hidden = !outbox.stopped || hasEnded();
  setText("stopped-why", outbox.stopped && sentence(outbox.stopped));
}

function draw() {
  const isStale = Date.now() - heardAt > STALE_AFTER_MS && !hasEnded() && !document.hidden;
  const isStopped = state === "live" && outbox.stopped;
  document.body.dataset.state = isStale ? "waiting" : isStopped ? "stopped" : state;
  setText("status", isStale ? "No new picture…" : isStopped ? "Input stopped" : status);
  drawInput();
  if (!grant) return;
  for (const [id, left] of Object.entries(countdowns(grant, isPaused(), now()))) {
    setText(id, left?.text ?? "");
    element(id).className = left?.tone ?? "";
  }
}

/** @param {State} next @param {string} text */
function setState(next, text) {
  if (hasEnded()) return;
  [state, status, heardAt] = [next, text, Date.now()];
  if (state === "live") setText("refusal", "");
  draw();
}

/** @param {Refusal} refusal */
function end({ code, details }) {
  const [title, why] =
    code === "gone"
      ? ["This desktop has closed", whyClosed(details.closed_reason ?? "")]
      : ["This link has ended", "It expired or was revoked, or deskd was restarted. Ask for a new one."];
  setText("ended-title", title);
  setText("ended-why", why);
  element("ended-input").hidden = !outbox.end();
  keyboard.hidden = true;
  document.title = `${title} · deskd`;
  setState("ended", code === "gone" ? "Closed" : "Ended");
}

/** @param {unknown} error from reading the grant or a frame */
function showRefusal(error) {
  const refusal = asRefusal(error);
  const { code, message, details } = refusal;
  if (details.status === "pausing" || details.status === "resuming") outbox.excuseDelay();
  if (refusal.endsLink) end(refusal);
  else if (details.status === "resuming") setState("waiting", "Resuming…");
  else if (details.status) setState("paused", "Paused");
  else if (code === "unreachable") setState("waiting", "Cannot reach deskd…");
  else if (code !== "rate_limited") setState("waiting", sentence(message));
}

/** @param {Refusal} refusal */
function onInputRefused(refusal) {
  if (refusal.endsLink) end(refusal);
  else if (isPaused()) setText("refusal", `It could not be resumed. ${sentence(refusal.message)}`);
  draw();
}

async function showFrame() {
  const frame = await call("/frame", async (response) => createImageBitmap(await response.blob()), READ_TIMEOUT_MS);
  if (canvas.width !== frame.width) canvas.width = frame.width;
  if (canvas.height !== frame.height) canvas.height = frame.height;
  canvas.getContext("2d")?.drawImage(frame, 0, 0);
  frame.close();
  canvas.hidden = false;
  setState("live", "Live");
}

async function readGrant() {
  grant = await call("", readJson, READ_TIMEOUT_MS);
}

/** Only while the page is in view. @param {() => Promise<void>} read @param {() => number} everyMs */
async function keepReading(read, everyMs) {
  while (!hasEnded()) await Promise.all([document.hidden || read().catch(showRefusal), sleep(everyMs())]);
}

/** A click on a button leaves the keyboard with the desktop. @param {string} id @param {() => void} action */
function onClick(id, action) {
  element(id).addEventListener("click", () => {
    action();
    keyboard.focus();
    draw();
  });
}

function takeControl() {
  const isMac = /^(Mac|iP)/.test(navigator.platform);
  setText("mode", `In control. ${isMac ? "⌘V" : "Shift+Insert"} pastes; Shift+Esc frees the keyboard.`);
  setText("pause-hint", "Typing resumes it too.");
  canvas.classList.add("controlled");
  canvas.addEventListener("mousedown", (event) => {
    event.preventDefault();
    keyboard.focus();
  });
  takeMouse(canvas, outbox, isPaused);
  takeWheel(canvas, outbox);
  takeKeyboard(keyboard, outbox, isMac);
  onClick("stop", () => outbox.stop("You stopped it."));
  onClick("go-on", () => outbox.goOn());
  // Any action wakes the desktop, and this one changes nothing in it.
  onClick("resume", () => {
    outbox.goOn();
    outbox.add({ action: { action: "cursor_position" }, isPassing: true });
  });
  addEventListener("beforeunload", (event) => outbox.busySince && event.preventDefault());
  element("resume").hidden = keyboard.hidden = false;
  keyboard.focus();
}

setInterval(draw, DRAW_EVERY_MS);
while (!grant && !hasEnded()) {
  await readGrant().catch(showRefusal);
  if (!grant) await sleep(RETRY_MS);
}
if (grant) {
  const { desktop, control, frames_per_second } = grant;
  document.title = `${desktop} · deskd`;
  setText("desktop", desktop);
  if (control) takeControl();
  else setText("mode", "View only");
  keepReading(showFrame, () => (isPaused() ? RETRY_MS : 1000 / frames_per_second));
  keepReading(readGrant, () => GRANT_EVERY_MS);
}
