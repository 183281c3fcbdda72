import assert from "node:assert/strict";
import { test } from "node:test";
import { describeAction, describeGesture, describeStep, hasFailed } from "../../../src/console/pages/step_words.js";

test("an action is named in every vendor's form", () => {
  const cases = [
    [{ action: "left_click", coordinate: [1, 2] }, "left click"],
    [{ type: "tool_use", id: "t", name: "computer", input: { action: "key", text: "ctrl+s" } }, 'key "ctrl+s"'],
    [{ type: "tool_use", id: "t", name: "type", input: { text: "a\n" } }, 'type "a\\n"'],
    [{ name: "computer_use", arguments: { action: "key", keys: ["ctrl", "l"] } }, 'key "ctrl+l"'],
    [{ type: "keypress", keys: ["CTRL", "L"] }, 'keypress "CTRL+L"'],
    [{ type: "computer_call", action: { type: "double_click", x: 1, y: 2 } }, "double click"],
    [{ type: "computer_call", actions: [{ type: "move" }, { type: "wait" }] }, "move, wait"],
    [{ name: "navigate", args: { url: "a.test" } }, 'navigate "a.test"'],
    ["pyautogui.scroll(-3)\n", "pyautogui.scroll(-3)"],
  ];
  for (const [action, words] of cases) assert.equal(describeAction(action), words);
});

test("commands, terminals and uploads are named", () => {
  assert.equal(describeStep({ kind: "exec", request: { argv: ["ls", "-l"] } }), "$ ls -l");
  assert.equal(describeStep({ kind: "exec", operation: "openTerminal", request: {} }), "Terminal");
  assert.equal(describeStep({ kind: "file", request: { path: "a" } }), "Upload to a");
  assert.equal(describeStep({ kind: "actions", request: { actions: [] } }), "No action");
});

test("a gesture is told with its place", () => {
  const at = { count: 2, x: 1, y: 2, to_x: 3, to_y: 4 };
  assert.equal(describeGesture({ ...at, type: "click", button: "left" }), "Left click ×2 at 1, 2");
  assert.equal(describeGesture({ ...at, type: "drag", button: "right" }), "Right drag from 1, 2 to 3, 4");
  assert.equal(describeGesture({ ...at, type: "scroll", button: "wheel_up" }), "Scroll up 2 notches at 1, 2");
});

test("a step has failed if any part of it did", () => {
  const failed = [{ exit_code: 1 }, { exit_code: 0, timed_out: true }, { error: {} }, { results: [{ ok: false }] }];
  for (const result of failed) assert.equal(hasFailed({ result }), true);
  for (const result of [null, { exit_code: 0 }, { exit_code: null }]) assert.equal(hasFailed({ result }), false);
});
