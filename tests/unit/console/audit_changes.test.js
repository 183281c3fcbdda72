import assert from "node:assert/strict";
import { test } from "node:test";
import { describeChange } from "../../../src/console/pages/audit_changes.js";

const line = (path, old, now) => Object.values(describeChange(path, { old, new: now })).join(" | ");

test("the smallest change of a figure shows", () => {
  assert.equal(line("state_hour_micros", 1200, 1201), "State hour | $0.0012 | $0.001201");
  assert.equal(line("vcpu_second_nanos", 18_000, 18_001), "vCPU second | $0.000018 | $0.000018001");
  assert.equal(line("amount_micros", null, -1_000_001), "Amount |  | -$1.000001");
  for (const field of ["max_ttl", "storage_bytes", "starts_per_day", "spend_cap_micros"]) {
    const { before, after } = describeChange(field, { old: 2 ** 30, new: 2 ** 30 + 1 });
    assert.notEqual(before, after);
  }
});

test("a field has a person's words, and a ceiling is told from a limit", () => {
  assert.equal(line("ceilings.max_network", "none", "listed"), "Widest network (ceiling) | None | Listed hosts");
  assert.equal(line("limits.max_states", 0, null), "Saved states | 0 | none");
});
