// Characters come from a hidden text area, which knows the layout, dead keys and the input method. Other keys and
// shortcuts are sent by name.
/** @import {Outbox} from "./outbox.js" */

/** Those that the desktop knows. The rest, such as the volume's, stay with the user's own computer. */
const NAMED_KEYS =
  /^(Arrow(Down|Left|Right|Up)|Backspace|ContextMenu|Delete|End|Enter|Escape|F([1-9]|1\d|2[0-4])|Home|Insert|Page(Down|Up)|Pause|PrintScreen|Tab)$/;
const KEY_CODE_OF_INPUT_METHOD = 229;

/** @param {Pick<KeyboardEvent, "ctrlKey" | "altKey" | "shiftKey" | "metaKey">} event */
export function modifiersOf(event) {
  const held = { ctrl: event.ctrlKey, alt: event.altKey, shift: event.shiftKey, super: event.metaKey };
  return Object.entries(held).flatMap(([name, isHeld]) => (isHeld ? [name] : []));
}

/** The Latin letter of the key in the user's layout, whatever it types with these modifiers; or "". @param {KeyboardEvent} event */
function letterOf({ keyCode }) {
  return /^[A-Z]$/.test(String.fromCharCode(keyCode)) ? String.fromCharCode(keyCode).toLowerCase() : "";
}

/** Whether Alt chose the character, as Option does on a Mac and Ctrl+Alt on Windows. @param {KeyboardEvent} event @param {boolean} isMac */
function isMadeWithAlt(event, isMac) {
  if (!event.altKey || event.metaKey) return false;
  return isMac ? !event.ctrlKey : Boolean(letterOf(event)) && !/[\p{L}\p{M}]/u.test(event.key);
}

/**
 * What a key's press sends, or null if it is left to the browser.
 * @param {KeyboardEvent} event @param {boolean} isMac
 * @returns {{action: "key" | "type", text: string} | null}
 */
export function readKey(event, isMac) {
  const { key } = event;
  const modifiers = modifiersOf(event);
  /** @param {string} name */
  const chord = (name) => ({ action: /** @type {const} */ ("key"), text: [...modifiers, name].join("+") });
  const isPaste = chord(key).text === "shift+Insert" || (isMac && chord(letterOf(event)).text === "super+v");
  if (isPaste || event.isComposing || event.keyCode === KEY_CODE_OF_INPUT_METHOD) return null;
  if (NAMED_KEYS.test(key)) return chord(key);
  if (!/^\P{C}$/u.test(key)) return null;
  if (isMadeWithAlt(event, isMac)) return { action: "type", text: key };
  // Firefox on a Mac reports Option as AltGraph too.
  const hasAltGraph = !isMac && event.getModifierState("AltGraph");
  if (hasAltGraph || !(event.ctrlKey || event.altKey || event.metaKey)) return null;
  return chord(key === " " ? "space" : letterOf(event) || key);
}

/** @param {HTMLTextAreaElement} area @param {Outbox} outbox @param {boolean} isMac */
export function takeKeyboard(area, outbox, isMac) {
  area.addEventListener("keydown", (event) => {
    const action = readKey(event, isMac);
    if (!action) return;
    event.preventDefault();
    if (action.text === "shift+Escape") area.blur();
    else outbox.add({ action });
  });
  area.addEventListener("paste", (event) => {
    event.preventDefault();
    outbox.type(event.clipboardData?.getData("text/plain") ?? "");
  });
  const sendText = () => {
    outbox.type(area.value);
    area.value = "";
  };
  area.addEventListener("input", (event) => /** @type {InputEvent} */ (event).isComposing || sendText());
  area.addEventListener("compositionend", sendText);
}
