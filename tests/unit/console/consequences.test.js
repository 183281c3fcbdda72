import assert from "node:assert/strict";
import { test } from "node:test";
import { consequencesOfLimits, cutOfLifetime } from "../../../src/console/consequences.js";

const LIMITS = { spend_cap_micros: 9e6, spend_period: "day", max_network: "public", pause_ttl: 86_400 };
const USED = {
  spend_cap_micros: 2e6,
  max_live_computers: 3,
  desktop_disk_bytes: 2 ** 30,
  network_bytes_per_month: 2048,
};
const STANDING = { workspace: "acme", limits: LIMITS, ceilings: {}, in_force: LIMITS, used: USED, spend_caps: [] };

const ofLimits = async (changes) =>
  (await consequencesOfLimits(STANDING, { limits: { ...LIMITS, ...changes } })).join(" ");
const answerWith = (t, answer) => t.mock.method(globalThis, "fetch", async () => Response.json(answer));

test("a cap that is reached says what closes, and one above the spend says nothing", async () => {
  assert.match(await ofLimits({ spend_cap_micros: 2e6 }), /^\$2\.00 is spent today.* 3 running desktops will close/);
  assert.equal(await ofLimits({ spend_cap_micros: 2e6 + 1 }), "");
  assert.equal(await ofLimits({ spend_cap_micros: null }), "");
});

test("a longer period, or a ceiling's own, counts what was spent in that period", async (t) => {
  const fetch = answerWith(t, { total: { amount_micros: 20e6 } });
  assert.match(
    await ofLimits({ spend_period: "month" }),
    /^\$20\.00 is spent this month, which reaches a cap of \$9\.00/,
  );
  assert.match(fetch.mock.calls[0].arguments[0].searchParams.get("from"), /-01T00:00:00Z$/);
  const [ofCeiling] = await consequencesOfLimits(STANDING, {
    ceilings: { spend_cap_micros: 15e6, spend_period: null },
  });
  assert.match(ofCeiling, /reaches a cap of \$15\.00/);
});

test("a shorter pause and a narrower network count the desktops that they hit", async (t) => {
  const items = [
    { network: "none", paused_at: new Date(Date.now() - 7200e3).toISOString() },
    { network: "public", paused_at: null },
    { network: { allow: ["0.0.0.0/1"] }, paused_at: null },
    { network: { allow: ["a.test", "8.0.0.0/8"] }, paused_at: null },
  ];
  answerWith(t, { items, next: null });
  assert.match(await ofLimits({ pause_ttl: 3600 }), /^1 desktop will close/);
  assert.equal(await ofLimits({ pause_ttl: 10_800 }), "");
  assert.match(await ofLimits({ max_network: "listed" }), /^2 desktops will lose/);
  assert.match(await ofLimits({ max_network: "none" }), /^3 desktops will lose/);
});

test("with the rate spent, only what needs a read goes unchecked", async (t) => {
  const refusal = { code: "rate_limited", message: "too many requests." };
  const fetch = t.mock.method(globalThis, "fetch", async () => Response.json(refusal, { status: 429 }));
  const ceilings = { spend_cap_micros: 50e6, spend_period: "month" };
  const spend_caps = [
    { period: "day", used_micros: 2e6 },
    { period: "month", used_micros: 20e6 },
  ];
  const standing = { ...STANDING, ceilings, spend_caps };
  assert.deepEqual(await consequencesOfLimits(standing, { limits: { ...LIMITS, requests_per_minute: 600 } }), []);
  const [reached] = await consequencesOfLimits(standing, { limits: { ...LIMITS, spend_period: "month" } });
  assert.match(reached, /^\$20\.00 is spent this month/);
  assert.equal(fetch.mock.callCount(), 0);

  for (const change of [{ spend_period: "month" }, { max_network: "none" }, { pause_ttl: 60 }]) {
    assert.equal(await ofLimits(change), "deskd could not check what this ends: too many requests.");
  }
});

test("a limit of bytes that is used up says what stops", async () => {
  assert.match(await ofLimits({ desktop_disk_bytes: 2 ** 30 }), /^1 GiB is used already.* frozen/);
  assert.match(await ofLimits({ network_bytes_per_month: 1024 }), /connections end/);
  assert.equal(await ofLimits({ desktop_disk_bytes: 2 ** 31 }), "");
});

test("a default lifetime over the longest is said to be cut", async () => {
  assert.match(await ofLimits({ default_ttl: 28_800, max_ttl: 14_400 }), /^A start gets 4 h and not 8 h/);
  assert.equal(await ofLimits({ default_ttl: 14_400, max_ttl: 14_400 }), "");
});

test("a lifetime is said to be cut only if deskd would cut it", () => {
  const cut = (asked, ttl_over_max) => cutOfLifetime(asked, { max_ttl: 14_400, ttl_over_max }, "max_ttl").join();
  assert.match(cut(28_800, "cap"), /cut from 8 h to 4 h/);
  assert.match(cut(null, "refuse"), /cut to 4 h/);
  assert.deepEqual([cut(14_400, "cap"), cut(undefined, "cap"), cut(28_800, "refuse")], ["", "", ""]);
});
