import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { COUNT, DURATION, isEndless, MICROS, NANOS, SIZE, whyUnreadable } from "../../../src/console/units.js";

const UNITS = { count: COUNT, duration: DURATION, size: SIZE, micros: MICROS, nanos: NANOS };
const TYPED = JSON.parse(readFileSync(new URL("../quantities.json", import.meta.url), "utf8"));

test("typed text is read as deskctl reads it", () => {
  for (const [kind, unit] of Object.entries(UNITS)) {
    for (const [text, expected] of Object.entries(TYPED[kind])) {
      const value = unit.parse(text);
      assert.equal(Number.isSafeInteger(value) ? value : null, expected, `${kind} "${text}"`);
    }
  }
  assert.deepEqual(TYPED.endless.filter(isEndless), TYPED.endless);
});

test("a value that is put into a form reads back as it was", () => {
  for (const unit of Object.values(UNITS)) {
    for (let value = 2 ** 40; value > 0; value -= Math.floor(value / 7) + 1) {
      assert.equal(unit.parse(unit.write(value)), value);
    }
  }
});

test("what was understood is told without rounding", () => {
  assert.equal(DURATION.spell(93_784), "1 d 2 h 3 min 4 s");
  assert.equal(MICROS.spell(1_234_000_075), "$1,234.000075");
  assert.equal(SIZE.spell(1_181_116_006), "1.1 GiB (1,181,116,006 bytes)");
});

test("a refusal says how to mend the text", () => {
  assert.equal(whyUnreadable("0,075", MICROS), '"0,075" is ambiguous. For $0.075, type a point and not a comma.');
  assert.match(whyUnreadable("1:30", DURATION), /^"1:30" is not a time .* 1 h 30 min\.$/);
  assert.equal(whyUnreadable("99999999999999999999", COUNT), '"99999999999999999999" is too large.');
});
