import assert from "node:assert/strict";
import { test } from "node:test";
import { Problem } from "../../../src/console/api.js";
import { h } from "../../../src/console/dom.js";
import { input, quantity, select } from "../../../src/console/fields.js";
import { Form } from "../../../src/console/form.js";
import { limitField } from "../../../src/console/limit_table.js";
import { lifetimeField } from "../../../src/console/pages/lifetime.js";
import { mergeNetworks, networkFields } from "../../../src/console/pages/network_fields.js";
import { COUNT } from "../../../src/console/units.js";

function formOf(view, opening = {}, typed = {}) {
  const dataOf = (texts) => new URLSearchParams(texts);
  return new Form(view, dataOf({ ...opening, ...typed }), dataOf(opening));
}

test("only a value that differs from the one at the opening is a change", () => {
  const view = [
    select("New starts", "admission", [], "all"),
    quantity("Weight", "weight", COUNT),
    limitField("max_ttl", 3600),
    limitField("spend_cap_micros", 5e6),
    limitField("max_states", 3, { prefix: "ceilings.", isOverride: true }),
    limitField("max_ready", undefined, { prefix: "ceilings.", isOverride: true }),
  ];
  const opening = {
    admission: "all",
    weight: "1",
    max_ttl: "1 h",
    spend_cap_micros: "5.00",
    "ceilings.max_states": "3",
  };
  assert.deepEqual(formOf(view, opening, { max_ttl: "60 minutes", weight: "" }).changes(), {});
  const typed = { spend_cap_micros: "", "ceilings.max_states": " ", "ceilings.max_ready": "none" };
  assert.deepEqual(formOf(view, opening, typed).changes(), {
    spend_cap_micros: null,
    "ceilings.max_states": "tier",
    "ceilings.max_ready": null,
  });
});

test("text that is erased is a change", () => {
  assert.deepEqual(formOf(input("Name", "name"), { name: "old" }, { name: " " }).changes(), { name: null });
});

test("a lifetime of 0, which deskd would take for the default, is refused at its field", () => {
  const form = formOf(lifetimeField("ttl", ""), {}, { ttl: "0" });
  assert.throws(() => form.read("ttl"), { message: '"0" is less than 1 s.', details: { field: "ttl" } });
});

test("a refusal goes to its field, under that field's label", () => {
  const form = formOf([
    lifetimeField("ttl", ""),
    limitField("spend_cap_micros", null),
    networkFields("network", "none"),
    h("div", { hidden: true }, input("Task", "tasks[0].name")),
  ]);
  const locate = (message, details) => Object.values(form.locate(new Problem(message, "", details)));
  assert.deepEqual(locate('"ttl" must be at most 1 d.', { field: "ttl" }), ["ttl", '"Lifetime" must be at most 1 d.']);
  assert.deepEqual(locate("too long.", { limit: "max_ttl" }), ["ttl", "Lifetime: too long."]);
  assert.deepEqual(locate('"network.allow[2]" is bad.', { field: "network.allow[2]" }), [
    "network.allow",
    '"Allow" is bad.',
  ]);
  const overCeiling = "the spend cap cannot be $60.00.";
  assert.deepEqual(locate(overCeiling, { limit: "spend_cap_micros" }), ["spend_cap_micros", overCeiling]);
  assert.deepEqual(locate('"tasks[0].name" is bad.', { field: "tasks[0].name" }), ['"tasks[0].name" is bad.']);
});

test("an edit of a network keeps what another did to it meanwhile", () => {
  const shown = { allow: ["kept.test", "theirs-out.test", "mine-out.test"] };
  const typed = { allow: ["kept.test", "theirs-out.test", "mine.test"], deny: [] };
  const now = { allow: ["kept.test", "mine-out.test", "theirs.test"], deny: ["bad.test"] };
  assert.deepEqual(mergeNetworks(shown, typed, now), {
    allow: ["kept.test", "mine.test", "theirs.test"],
    deny: ["bad.test"],
  });
  assert.deepEqual(mergeNetworks("public", { allow: ["*"], deny: ["bad.test"] }, "none"), {
    allow: [],
    deny: ["bad.test"],
  });
  assert.equal(mergeNetworks(shown, "none", now), "none");
});
