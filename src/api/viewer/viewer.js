// @ts-check
// Shows a desktop's frames and, if the grant allows, sends it the mouse and the keyboard.

/** @typedef {{action: string, [field: string]: unknown}} Action */
/** @typedef {{desktop: string, control: boolean, expires_at: string, frames_per_second: number}} Grant */

const RETRY_MS = 1000;
const BATCH_MAX = 100;
const REPEAT_MAX = 100;
const PIXELS_PER_WHEEL_CLICK = 100;
const PIXELS_PER_LINE = 33;
const KEYS_NOT_SENT = /^(Alt|AltGraph|CapsLock|Control|Dead|Meta|NumLock|Process|Shift|Unidentified)$/;

const base = location.pathname;
const canvas = /** @type {HTMLCanvasElement} */ (document.getElementById("screen"));
const keyboard = /** @type {HTMLTextAreaElement} */ (document.getElementById("keyboard"));

/** @type {Action[]} */
const waiting = [];
let isSending = false;
let hasEnded = false;

/** @param {string} id @param {string} text */
function setText(id, text) {
  const element = /** @type {HTMLElement} */ (document.getElementById(id));
  if (element.textContent !== text) element.textContent = text;
}

/** @param {"live" | "waiting" | "paused" | "ended"} state @param {string} text */
function showState(state, text) {
  if (hasEnded) return;
  hasEnded = state === "ended";
  document.body.dataset.state = state;
  setText("status", text);
  if (state === "live") setText("refusal", "");
  if (!hasEnded) return;
  keyboard.hidden = true;
  setText("mode", "");
  setText("expiry", "");
}

const isPaused = () => document.body.dataset.state === "paused";

/** @param {number} ms */
function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Returns a successful response, or shows why there is none.
 * @param {string} path @param {RequestInit} [options]
 */
async function call(path, options) {
  try {
    const response = await fetch(base + path, options);
    if (response.ok) return response;
    const { code, message, details } = await response.json();
    if (code === "gone") showState("ended", `The desktop has closed (${details.closed_reason}).`);
    else if (code === "unauthenticated") showState("ended", "This link has expired or was revoked.");
    else if (["pausing", "paused"].includes(details?.status)) showState("paused", "Paused");
    else if (details?.status === "resuming") showState("waiting", "Resuming…");
    // The next frame's answer would replace it in the status line at once.
    else if (isPaused() && path === "/actions") setText("refusal", `It could not be resumed: ${message}`);
    else if (code !== "rate_limited") showState("waiting", message);
  } catch {
    showState("waiting", "Cannot reach deskd. Trying again…");
  }
  return null;
}

async function showFrame() {
  const response = await call("/frame");
  const frame = await response
    ?.blob()
    .then(createImageBitmap)
    .catch(() => null);
  if (!frame) return;
  if (canvas.width !== frame.width) canvas.width = frame.width;
  if (canvas.height !== frame.height) canvas.height = frame.height;
  canvas.getContext("2d")?.drawImage(frame, 0, 0);
  frame.close();
  canvas.hidden = false;
  showState("live", "Live");
}

/**
 * Folds `next` into `last` if it can, so that a slow desktop does not fall ever further behind.
 * @param {Action} last @param {Action} next
 */
function merge(last, next) {
  const repeat = Number(last.repeat ?? 1) + 1;
  if (last.action !== next.action) return false;
  if (next.action === "mouse_move") last.coordinate = next.coordinate;
  else if (next.action === "type") last.text = `${last.text}${next.text}`;
  else if (next.action === "key" && last.text === next.text && repeat <= REPEAT_MAX) last.repeat = repeat;
  else return false;
  return true;
}

/** One request at a time, so that input arrives in order. @param {Action} action */
async function send(action) {
  const last = waiting.at(-1);
  if (!last || !merge(last, action)) waiting.push(action);
  if (isSending) return;
  isSending = true;
  while (waiting.length > 0 && !hasEnded) {
    const body = JSON.stringify({ actions: waiting.splice(0, BATCH_MAX) });
    await call("/actions", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  }
  waiting.length = 0;
  isSending = false;
}

/** @param {MouseEvent} event */
function coordinateOf(event) {
  const box = canvas.getBoundingClientRect();
  /** @param {number} share @param {number} size */
  const pixel = (share, size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)));
  return [
    pixel((event.clientX - box.left) / box.width, canvas.width),
    pixel((event.clientY - box.top) / box.height, canvas.height),
  ];
}

/** @param {MouseEvent | KeyboardEvent} event */
function modifiersOf(event) {
  const held = { ctrl: event.ctrlKey, alt: event.altKey, shift: event.shiftKey, super: event.metaKey };
  return Object.entries(held).flatMap(([name, isHeld]) => (isHeld ? [name] : []));
}

function takeMouse() {
  let isDragging = false;
  canvas.addEventListener("pointerdown", (event) => {
    const coordinate = coordinateOf(event);
    const text = modifiersOf(event).join("+");
    const action = ["left_click", "middle_click", "right_click"][event.button];
    isDragging = action === "left_click" && !text;
    canvas.setPointerCapture(event.pointerId);
    if (isDragging) send({ action: "left_mouse_down", coordinate });
    else if (action) send({ action, coordinate, text });
  });
  canvas.addEventListener("pointermove", (event) => {
    // A pointer that only crosses the page must not undo a pause.
    if (!isPaused()) send({ action: "mouse_move", coordinate: coordinateOf(event) });
  });
  for (const name of ["pointerup", "pointercancel"]) {
    canvas.addEventListener(name, () => {
      if (isDragging) send({ action: "left_mouse_up" });
      isDragging = false;
    });
  }
  canvas.addEventListener("mousedown", (event) => {
    event.preventDefault();
    keyboard.focus();
  });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
}

function takeWheel() {
  const axes = [
    { delta: /** @type {const} */ ("deltaX"), directions: ["left", "right"], pixels: 0 },
    { delta: /** @type {const} */ ("deltaY"), directions: ["up", "down"], pixels: 0 },
  ];
  /** @param {WheelEvent} event */
  const onWheel = (event) => {
    event.preventDefault();
    for (const axis of axes) {
      axis.pixels += event[axis.delta] * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : PIXELS_PER_LINE);
      const clicks = Math.trunc(axis.pixels / PIXELS_PER_WHEEL_CLICK);
      axis.pixels -= clicks * PIXELS_PER_WHEEL_CLICK;
      if (clicks === 0) continue;
      send({
        action: "scroll",
        coordinate: coordinateOf(event),
        scroll_direction: axis.directions[Number(clicks > 0)],
        scroll_amount: Math.abs(clicks),
        text: modifiersOf(event).join("+"),
      });
    }
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

function takeKeyboard() {
  // Characters are left to the text area, which knows the layout and the input method.
  keyboard.addEventListener("keydown", (event) => {
    if (event.isComposing || KEYS_NOT_SENT.test(event.key)) return;
    const isShortcut = (event.ctrlKey || event.altKey || event.metaKey) && !event.getModifierState("AltGraph");
    if ([...event.key].length === 1 && !isShortcut) return;
    if (event.key === "Insert" && event.shiftKey) return;
    event.preventDefault();
    if (event.key === "Escape" && event.shiftKey) keyboard.blur();
    else send({ action: "key", text: [...modifiersOf(event), event.key === " " ? "space" : event.key].join("+") });
  });
  const sendText = () => {
    if (keyboard.value) send({ action: "type", text: keyboard.value });
    keyboard.value = "";
  };
  keyboard.addEventListener("input", (event) => /** @type {InputEvent} */ (event).isComposing || sendText());
  keyboard.addEventListener("compositionend", sendText);
  keyboard.hidden = false;
  keyboard.focus();
}

function offerResume() {
  const button = /** @type {HTMLButtonElement} */ (document.getElementById("resume"));
  setText("pause-hint", "Typing resumes it too.");
  button.hidden = false;
  button.addEventListener("click", () => {
    // Any action wakes the desktop, and this one changes nothing in it.
    send({ action: "cursor_position" });
    keyboard.focus();
  });
}

/** @returns {Promise<Grant | null>} */
async function readGrant() {
  while (!hasEnded) {
    const response = await call("", { headers: { Accept: "application/json" } });
    if (response) return response.json();
    await sleep(RETRY_MS);
  }
  return null;
}

const grant = await readGrant();
if (grant) {
  document.title = `${grant.desktop} · deskd`;
  setText("desktop", grant.desktop);
  setText("mode", grant.control ? "In control. Shift+Insert pastes; Shift+Esc frees the keyboard." : "View only");
  setText("expiry", `Link expires ${new Date(grant.expires_at).toLocaleString()}`);
  if (grant.control) {
    canvas.classList.add("controlled");
    takeMouse();
    takeWheel();
    takeKeyboard();
    offerResume();
  }
  while (!hasEnded) {
    const everyMs = isPaused() ? RETRY_MS : 1000 / grant.frames_per_second;
    await Promise.all([document.hidden || showFrame(), sleep(everyMs)]);
  }
}
