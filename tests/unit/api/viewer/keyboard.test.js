import assert from "node:assert/strict";
import { test } from "node:test";
import { readKey } from "../../../../src/api/viewer/keyboard.js";

const BROWSER = null;
const key = (text) => ({ action: "key", text });
const type = (text) => ({ action: "type", text });

// The system, what is held, the event's key, the letter on that key, and what is sent.
for (const [system, held, name, letter, sent] of [
  ["Mac", "alt", "@", "L", type("@")],
  ["Mac", "alt", "[", "5", type("[")],
  ["Mac", "alt", "å", "A", type("å")],
  ["Mac", "alt shift", "\\", "7", type("\\")],
  ["Mac", "alt AltGraph", "@", "L", type("@")],
  ["Mac", "alt", "Dead", "N", BROWSER],
  ["Mac", "alt", "ArrowLeft", "", key("alt+ArrowLeft")],
  ["Mac", "ctrl alt AltGraph", "†", "T", key("ctrl+alt+t")],
  ["Mac", "meta", "v", "V", BROWSER],
  ["Mac", "ctrl", "v", "V", key("ctrl+v")],
  ["Windows", "AltGraph", "@", "Q", BROWSER],
  ["Windows", "ctrl alt AltGraph", "{", "7", BROWSER],
  ["Windows", "ctrl alt", "€", "E", type("€")],
  ["Windows", "ctrl alt", "t", "T", key("ctrl+alt+t")],
  ["Linux", "alt", "f", "F", key("alt+f")],
  ["Linux", "alt", ".", "", key("alt+.")],
  ["Linux", "ctrl", "с", "C", key("ctrl+c")],
  ["Linux", "ctrl shift", "T", "T", key("ctrl+shift+t")],
  ["Linux", "ctrl", " ", "", key("ctrl+space")],
  ["Linux", "shift", "Insert", "", BROWSER],
  ["Linux", "shift", "A", "A", BROWSER],
  ["Linux", "", "F12", "", key("F12")],
  ["Linux", "", "AudioVolumeUp", "", BROWSER],
  ["Linux", "ctrl", "BrightnessDown", "", BROWSER],
  ["Linux", "composing", "Enter", "", BROWSER],
]) {
  test(`${system}: ${held} ${name}`, () => {
    const has = (word) => held.split(" ").includes(word);
    const modifiers = { ctrlKey: has("ctrl"), altKey: has("alt"), shiftKey: has("shift"), metaKey: has("meta") };
    const event = { key: name, keyCode: letter.charCodeAt(0), isComposing: has("composing"), getModifierState: has };
    assert.deepEqual(readKey({ ...event, ...modifiers }, system === "Mac"), sent);
  });
}
