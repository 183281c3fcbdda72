import assert from "node:assert/strict";
import { afterEach, beforeEach, mock, test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Refusal } from "../../../../src/api/viewer/call.js";
import { Mouse } from "../../../../src/api/viewer/mouse.js";
import { Outbox, PASTE_CHARACTERS_MAX, PATIENCE_MS } from "../../../../src/api/viewer/outbox.js";

const COMMAND = "rm -rf /tmp/scratch/old";
const HOVER = { action: { action: "mouse_move", coordinate: [1, 2] }, isPassing: true };

beforeEach(() => mock.timers.enable({ apis: ["setTimeout", "Date"], now: 1e12 }));
afterEach(() => mock.timers.reset());

async function pass(ms) {
  for (let left = ms; left >= 0; left -= 50) {
    await setImmediate();
    mock.timers.tick(50);
  }
}

/** An outbox, and a deskd that keeps the rules of senders.h behind a link whose `fault` the test sets. */
function connect(delayMs = 0) {
  const world = { batches: [], late: [], repeats: 0, fault: () => null };
  const played = new Map();
  let senders = 0;
  const serve = (path, { replaces, sender, sequence, actions, holds }) => {
    if (path === "/senders") {
      played.delete(replaces);
      played.set(++senders, 0);
      return { id: senders };
    }
    if (sequence === played.get(sender)) world.repeats++;
    else if (sequence === played.get(sender) + 1) world.batches.push({ actions, holds });
    else return new Refusal({ code: "conflict", message: "out of turn" });
    played.set(sender, sequence);
    return { results: [] };
  };
  const post = async (path, object) => {
    const body = structuredClone(object);
    const fault = world.fault(path);
    if (delayMs) await new Promise((resolve) => setTimeout(resolve, delayMs));
    if (fault === "late") world.late.push(() => serve(path, body));
    const answer = !fault || fault === "answer" ? serve(path, body) : fault;
    if (typeof fault === "string") throw new Refusal();
    if (answer instanceof Refusal) throw answer;
    return answer;
  };
  world.typed = () => world.batches.flatMap(({ actions }) => actions.map(({ text }) => text ?? "")).join("");
  return Object.assign(world, { outbox: new Outbox(post, () => {}) });
}

test("on any link, what arrives is all that was typed, or its beginning and a warning", async () => {
  const outcomes = new Set();
  for (let seed = 1; seed <= 60; seed++) {
    let state = seed;
    const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
    const world = connect(400);
    world.fault = () => (random() < seed / 62 ? ["request", "answer", "late"][Math.floor(3 * random())] : null);
    for (const character of COMMAND) {
      world.outbox.type(character);
      await pass(300);
      if (random() < 0.3) world.late.shift()?.();
    }
    await pass(2 * PATIENCE_MS);
    world.fault = () => null;
    await pass(4000);
    const arrived = world.typed();
    for (const arrive of world.late) arrive();
    assert.equal(world.typed(), arrived, `seed ${seed}`);
    assert.ok(world.outbox.stopped ? COMMAND.startsWith(arrived) : arrived === COMMAND, `seed ${seed}: ${arrived}`);
    outcomes.add(Boolean(world.outbox.stopped));
  }
  assert.equal(outcomes.size, 2);
});

for (const [name, fault] of Object.entries({
  silence: "late",
  "a refusal": new Refusal({ code: "overloaded", message: "it is frozen" }),
  "a failure of the display": { results: [{ error: "the display does not answer" }] },
})) {
  test(`after ${name} nothing is sent until the user goes on, and the lost batch never follows`, async () => {
    const world = connect();
    world.fault = (path) => path === "/actions" && fault;
    world.outbox.type("lost");
    await pass(PATIENCE_MS + 500);
    world.fault = () => null;
    world.outbox.type("unsent");
    await pass(PATIENCE_MS);
    assert.ok(world.outbox.stopped);
    world.outbox.goOn();
    for (const arrive of world.late) arrive();
    world.outbox.type("new");
    await pass(100);
    assert.deepEqual([world.typed(), world.outbox.stopped, world.outbox.end()], ["new", "", false]);
  });
}

test("a batch that deskd is busy with is waited for, and a lost hover is no cause for a warning", async () => {
  const world = connect();
  world.fault = () => "request";
  world.outbox.add(HOVER);
  await pass(2 * PATIENCE_MS);
  world.fault = () => new Refusal({ code: "rate_limited" });
  world.outbox.type("slow");
  await pass(2 * PATIENCE_MS);
  world.fault = () => null;
  await pass(500);
  assert.deepEqual([world.typed(), world.outbox.stopped], ["slow", ""]);
});

test("the longest paste arrives in small pieces, none of which splits a character or a line break", async () => {
  const world = connect();
  world.outbox.type("a😀\r\n".repeat(PASTE_CHARACTERS_MAX / 4));
  await pass(100);
  assert.ok(world.typed() === "a😀\n".repeat(PASTE_CHARACTERS_MAX / 4));
  for (const { actions } of world.batches) assert.ok(actions.length === 1 && actions[0].text.isWellFormed());
});

test("a paste that cannot be typed whole types nothing, and nor does the Enter after it", async () => {
  for (const [text, why] of [
    ["a".repeat(PASTE_CHARACTERS_MAX + 1), /1,000,000 characters/],
    ["a\u0000b", /U\+0000/],
    ["a\u009bb", /U\+009B/],
    ["a\ud83d", /U\+D83D/],
  ]) {
    const world = connect();
    world.outbox.type(text);
    world.outbox.add({ action: { action: "key", text: "Enter" } });
    await pass(100);
    assert.match(world.outbox.stopped, why);
    assert.deepEqual(world.batches, []);
  }
});

test("over a slow link a double click arrives at once, and two clicks stay apart", async () => {
  for (const [gapMs, kinds] of [
    [150, [["mouseDown", "mouseUp", "mouseDown", "mouseUp"]]],
    [700, [["mouseDown", "mouseUp", "wait", "mouseDown", "mouseUp"]]],
  ]) {
    const world = connect(600);
    const mouse = new Mouse(world.outbox);
    for (let i = 0; i < 2; i++) {
      mouse.press({ button: 0, timeStamp: Date.now() }, [5, 5]);
      mouse.release();
      await pass(gapMs);
    }
    await pass(2000);
    const kindOf = (action) => action.action ?? /\.(\w+)/.exec(action)[1];
    assert.deepEqual(
      world.batches.map(({ actions }) => actions.map(kindOf)),
      kinds,
    );
  }
});

test("deskd hears from a page for as long as it holds a button, and no longer", async () => {
  const world = connect();
  const mouse = new Mouse(world.outbox);
  mouse.press({ button: 0, ctrlKey: true, timeStamp: 0 }, [5, 5]);
  await pass(5500);
  mouse.move({ buttons: 0 }, [5, 5]);
  await pass(5000);
  assert.equal(world.repeats, 5);
  assert.deepEqual(
    world.batches.map(({ holds }) => holds),
    [true, false],
  );
});
