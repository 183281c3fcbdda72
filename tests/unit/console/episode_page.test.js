import assert from "node:assert/strict";
import { test } from "node:test";
import { episodePage } from "../../../src/console/pages/episode.js";

// The list of steps looks for its row in the document, and here finds none.
globalThis.document = { querySelector: () => null };
globalThis.HTMLElement = class {};

const AT = "2026-01-01T00:00:00Z";

function textOf(view) {
  if (Array.isArray(view)) return view.map(textOf).join("|");
  return view?.children ? textOf(view.children) : String(view || "");
}

function stepsOf(episode, count) {
  return Array.from({ length: count }, (_, index) => {
    const request = { command: `echo ${index + 1}` };
    return { episode, number: index + 1, at: AT, kind: "exec", request, result: { exit_code: 0 }, pointer: [] };
  });
}

function show(fields, steps, query = "") {
  const episode = { id: 2, valid: true, reward: 1, steps: steps.length, started_at: AT, ended_at: AT, ...fields };
  return textOf(episodePage.view({ episode, steps, forks: { episodes: [] } }, new URLSearchParams(query)));
}

test("a long recording lists the part with the step on show", () => {
  const page = show({ recording: { status: "complete", bytes: 1 } }, stepsOf(2, 1000), "step=2.450");
  assert.match(page, /Step 450 of 1,000.*Earlier steps\W+401\W+echo 401.*echo 600\W+Later steps/s);
});

test("an expired recording says so, and cannot be deleted", () => {
  const page = show({ recording: { status: "expired", steps: 0 }, steps: 3 }, []);
  assert.match(page, /The recording has expired/);
  assert.doesNotMatch(page, /Delete/);
});

test("a fork says how many of its parent's steps are missing", () => {
  const fork = { parent: { episode: 1, step: 5 }, steps: 1, recording: { status: "complete", steps: 1, bytes: 1 } };
  assert.match(show(fork, [...stepsOf(1, 2), ...stepsOf(2, 1)]), /lacks 3 steps that episode 1 took.*Step 1 of 1/);
  assert.doesNotMatch(show(fork, [...stepsOf(1, 5), ...stepsOf(2, 1)]), /lacks/);
});
