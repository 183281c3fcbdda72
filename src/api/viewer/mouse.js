// The pointer and the wheel. Presses are sent as pyautogui's calls, the one form that can hold any button and any key.
/** @import {Outbox} from "./outbox.js" */
/** @typedef {[number, number]} Point */
import { modifiersOf } from "./keyboard.js";

const BUTTONS = ["left", "middle", "right"];
const DRAG_PIXELS_MIN = 4;
const PATH_POINT_EVERY_MS = 50;
const DOUBLE_CLICK_MS = 500;
const PIXELS_PER_WHEEL_CLICK = 100;
const PIXELS_PER_LINE = 33;

/** @param {Point} a @param {Point} b */
const isNear = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]) < DRAG_PIXELS_MIN;

/**
 * Programs miss a drag whose motions come all at once, as they do after a delay. Each of these waits until the desktop
 * has followed the one before.
 * @param {Point[]} points
 */
const pacedMotions = (...points) => points.map(([x, y]) => `pyautogui.moveTo(${x}, ${y})`).join("; ");

export class Mouse {
  #outbox;
  /** @type {string[]} The modifier keys that are down. */
  #keys = [];
  /** @type {string | undefined} The button that is down. */
  #button;
  /** @type {Point} */
  #at = [0, 0];
  /** @type {Point} */
  #pressedAt = [0, 0];
  #pressTime = -Infinity;
  #pathTime = 0;
  #isDragging = false;

  /** @param {Outbox} outbox */
  constructor(outbox) {
    this.#outbox = outbox;
  }

  /** @param {string[]} keys */
  #holdKeys(keys) {
    const changes = [
      ...this.#keys.filter((key) => !keys.includes(key)).map((key) => `pyautogui.keyUp('${key}')`),
      ...keys.filter((key) => !this.#keys.includes(key)).map((key) => `pyautogui.keyDown('${key}')`),
    ];
    this.#keys = keys;
    for (const [index, action] of changes.entries())
      this.#outbox.add({ action, holds: Boolean(this.#button) || index < changes.length - 1 });
  }

  /** @param {PointerEvent} event @param {Point} at */
  press(event, at) {
    this.release();
    this.#button = BUTTONS[event.button];
    if (!this.#button) return;
    // Two clicks that wait in line must not arrive as a double click.
    if (this.#outbox.busySince && isNear(at, this.#pressedAt) && event.timeStamp - this.#pressTime > DOUBLE_CLICK_MS)
      this.#outbox.add({ action: { action: "wait", duration: DOUBLE_CLICK_MS / 1000 } });
    this.#at = this.#pressedAt = at;
    this.#pressTime = event.timeStamp;
    this.#isDragging = false;
    this.#holdKeys(modifiersOf(event));
    const action = `pyautogui.mouseDown(${at[0]}, ${at[1]}, '${this.#button}')`;
    this.#outbox.add({ action, holds: true, isPress: true });
  }

  /** @param {PointerEvent} event @param {Point} at */
  move(event, at) {
    if (event.buttons === 0) this.release();
    const from = this.#pressedAt;
    this.#at = at;
    if (this.#button) this.#holdKeys(modifiersOf(event));
    if (this.#button && !this.#isDragging && !isNear(at, from)) {
      this.#isDragging = true;
      const action = pacedMotions(from, [(from[0] + at[0]) >> 1, (from[1] + at[1]) >> 1], at);
      // In the batch of the press these would be a glide, which waits up to 10 s on a screen that keeps changing.
      this.#outbox.add({ action, startsBatch: true });
      return;
    }
    const isOnPath = Boolean(this.#button) && event.timeStamp - this.#pathTime >= PATH_POINT_EVERY_MS;
    if (isOnPath) this.#pathTime = event.timeStamp;
    this.#outbox.add({ action: { action: "mouse_move", coordinate: at }, isPassing: !isOnPath });
  }

  /** @param {PointerEvent} [event] whose modifiers count for the drop */
  release(event) {
    if (!this.#button) return;
    if (event) this.#holdKeys(modifiersOf(event));
    // A target accepts a drop only once it has answered a motion into it and another within it.
    const [x, y] = this.#at;
    const landing = this.#isDragging ? `${pacedMotions([x, y], [Math.abs(x - 1), y], [x, y])}; ` : "";
    const action = `${landing}pyautogui.mouseUp(button='${this.#button}')`;
    this.#button = undefined;
    this.#outbox.add({ action, holds: this.#keys.length > 0 });
    this.#holdKeys([]);
  }
}

/** @param {HTMLCanvasElement} canvas @param {MouseEvent} event @returns {Point} */
function pointOf(canvas, event) {
  const box = canvas.getBoundingClientRect();
  /** @param {number} share @param {number} size */
  const pixel = (share, size) => Math.max(0, Math.min(size - 1, Math.floor(share * size)));
  return [
    pixel((event.clientX - box.left) / box.width, canvas.width),
    pixel((event.clientY - box.top) / box.height, canvas.height),
  ];
}

/** @param {HTMLCanvasElement} canvas @param {Outbox} outbox @param {() => boolean} isPaused */
export function takeMouse(canvas, outbox, isPaused) {
  const mouse = new Mouse(outbox);
  canvas.addEventListener("pointerdown", (event) => {
    mouse.press(event, pointOf(canvas, event));
    canvas.setPointerCapture(event.pointerId);
  });
  // A pointer that only crosses the page must not undo a pause.
  canvas.addEventListener("pointermove", (event) => isPaused() || mouse.move(event, pointOf(canvas, event)));
  canvas.addEventListener("pointerup", (event) => mouse.release(event));
  canvas.addEventListener("pointercancel", () => mouse.release());
  addEventListener("blur", () => mouse.release());
  // Or the browser would open its menu, go back, or on a middle click paste the user's own selection.
  for (const name of ["contextmenu", "mouseup", "auxclick"])
    canvas.addEventListener(name, (event) => event.preventDefault());
}

/** @param {HTMLCanvasElement} canvas @param {Outbox} outbox */
export function takeWheel(canvas, outbox) {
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
      const action = {
        action: "scroll",
        coordinate: pointOf(canvas, event),
        scroll_direction: axis.directions[Number(clicks > 0)],
        scroll_amount: Math.abs(clicks),
        text: modifiersOf(event).join("+"),
      };
      outbox.add({ action });
    }
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}
