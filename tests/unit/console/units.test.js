import assert from "node:assert/strict";
import { test } from "node:test";
import { COUNT, DURATION, MICROS, NANOS, SIZE } from "../../../src/console/units.js";

test("a value that is put into a form reads back as it was", () => {
  for (const unit of [COUNT, DURATION, SIZE, MICROS, NANOS]) {
    for (let value = 2 ** 40; value > 0; value -= Math.floor(value / 7) + 1) {
      assert.equal(unit.parse(unit.write(value)), value);
    }
  }
});
