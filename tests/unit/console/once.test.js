import assert from "node:assert/strict";
import { test } from "node:test";
import { AlreadyDone, Once } from "../../../src/console/once.js";

/** Keeps receipts as deskd does. Each entry of `faults` befalls one request. */
function fakeDaemon(t, ...faults) {
  const receipts = new Map();
  const refuse = (code) => Response.json({ code, message: code, details: {} }, { status: 400 });
  const answer = ({ headers, body }) => {
    const key = headers.get("Idempotency-Key");
    if (!receipts.has(key) && headers.has("Idempotency-Withdraw")) return refuse("not_found");
    if (!receipts.has(key)) receipts.set(key, body);
    return receipts.get(key) === body ? new Response(body) : refuse("conflict");
  };
  t.mock.method(globalThis, "fetch", async (_, request) => {
    const fault = faults.shift();
    if (fault === "refused") return refuse("overloaded");
    const response = fault !== "request lost" && answer(request);
    if (fault) throw new TypeError(fault);
    return response;
  });
  const once = new Once();
  const send = (name) => once.callUnchecked("POST", "/v1/things", { body: { name } });
  return { once, send, made: () => [...receipts.values()].map((body) => JSON.parse(body).name) };
}

const isAlreadyDone = (name) => (error) => error instanceof AlreadyDone && error.answer.name === name;

test("a repeat after a lost answer makes nothing more", async (t) => {
  const { send, made } = fakeDaemon(t, "answer lost");
  await assert.rejects(send("a"), /may have been done/);
  assert.deepEqual([await send("a"), made()], [{ name: "a" }, ["a"]]);
});

test("an edit after a lost answer is told of the first, and is made only when it is sent again", async (t) => {
  const { send, made } = fakeDaemon(t, "answer lost", "refused");
  await assert.rejects(send("a"));
  await assert.rejects(send("a"), { code: "overloaded" });
  await assert.rejects(send("b"), isAlreadyDone("a"));
  assert.deepEqual(made(), ["a"]);
  await send("b");
  assert.deepEqual(made(), ["a", "b"]);
});

test("of several lost tries, the one that succeeded is found", async (t) => {
  const { send, made } = fakeDaemon(t, "request lost", null, "answer lost");
  await assert.rejects(send("a"));
  await assert.rejects(send("b"), { code: "unreachable" });
  await assert.rejects(send("c"), isAlreadyDone("b"));
  assert.deepEqual(made(), ["b"]);
});

test("settling makes nothing, and a refusal leaves nothing to settle", async (t) => {
  const { once, send, made } = fakeDaemon(t, "refused", "request lost");
  await assert.rejects(send("a"));
  assert.equal(once.isUnsettled, false);
  await assert.rejects(send("a"));
  assert.deepEqual([await once.settle(), made()], [undefined, []]);
});
