import assert from "node:assert/strict";
import { test } from "node:test";
import { hours, reward } from "../../../src/console/format.js";
import { episodeStatus, runStatus, withoutReward } from "../../../src/console/pages/run_parts.js";

const look = (badge) => `${badge.attributes.class}: ${badge.children}`;

test("only a whole reward looks like one", () => {
  const cases = [
    [1, "1"],
    [-0, "0"],
    [0.5, "0.5"],
    [0.4996, "0.500"],
    [2 / 3, "0.667"],
    [0.9996, "0.9996"],
    [1.0004, "1.0004"],
    [-0.0004, "-0.0004"],
    [0.00001234, "0.000012"],
    [3e-12, "3e-12"],
    [0.999999999999999, "0.999999999999999"],
    [null, "–"],
  ];
  for (const [value, shown] of cases) assert.equal(reward(value), shown);
});

test("a second of use is not shown as no hours", () => {
  assert.deepEqual([0, 1 / 3600, 0.25].map(hours), ["0", "<0.001", "0.25"]);
});

test("only an episode with a reward is green", () => {
  assert.equal(look(episodeStatus({ valid: true, reward: 0 })), "badge good: scored");
  assert.equal(look(episodeStatus({ valid: true, reward: null })), "badge: unscored");
  assert.equal(look(episodeStatus({ valid: false, reward: null })), "badge warn: invalid");
  assert.equal(look(episodeStatus({ valid: null, reward: null })), "badge accent: open");
});

test("a run says what its mean leaves out, and is green only if that is nothing", () => {
  const whole = { status: "finished", planned_episodes: 6, episodes: 6, valid_episodes: 6, verified_rewards: 6 };
  const holed = { ...whole, valid_episodes: 4, verified_rewards: 3 };
  assert.equal(withoutReward(whole), false);
  assert.deepEqual(withoutReward(holed).children.flat().map(look), ["badge warn: 2 invalid", "badge: 1 unscored"]);
  assert.equal(look(runStatus(whole)), "badge good: finished");
  assert.equal(look(runStatus(holed)), "badge: finished");
  assert.equal(look(runStatus({ ...whole, planned_episodes: 12 })), "badge: finished");
});
