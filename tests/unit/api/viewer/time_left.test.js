import assert from "node:assert/strict";
import { test } from "node:test";
import { countdowns } from "../../../../src/api/viewer/time_left.js";

const at = (seconds) => new Date(seconds * 1000).toISOString();

test("each end is counted down, and stands out as it nears", () => {
  const grant = { desktop_expires_at: at(5430), idle_at: at(299), on_idle: "pause", expires_at: at(59) };
  assert.deepEqual(countdowns(grant, false, 0), {
    lease: { text: "Desktop closes in 1 h 30 min", tone: "" },
    idle: { text: "Pauses in 4 min 59 s if idle", tone: "warn" },
    expiry: { text: "Link expires in 59 s", tone: "bad" },
  });
  assert.equal(countdowns({ ...grant, idle_at: at(6000) }, false, 0).idle, null);
  assert.equal(countdowns(grant, true, 0).lease.text, "Desktop closes in 1 h 30 min unless resumed");
});
