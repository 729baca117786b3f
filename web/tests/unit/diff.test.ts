import { expect, test } from "vitest";
import { compareLines, nearChanges } from "../../src/lib/diff";
import { parseDifference } from "../../src/lib/examples";

test("a difference deep in a value keeps its neighbours, and the rest is folded", () => {
  const lines = (text: string) => [...text].join("\n");
  const folded = nearChanges(compareLines(lines("abcdefgh"), lines("abcdEfgh")));
  expect(folded.map(({ line }) => line).join("")).toBe("…deEf…");
});

test("a rollout's example is read unless the host has cut it", () => {
  expect(parseDifference('current: failed: no\nprice\ncandidate: [{"value":"candidate: x"}]')).toEqual({
    before: { outputs: [], error: { message: "no\nprice" } },
    after: { outputs: [{ value: "candidate: x" }] },
  });
  expect(parseDifference('current: []\ncandidate: [{"value":"xx…')).toBeNull();
  expect(parseDifference("from timers:\ncurrent: []\ncandidate: [{}]")?.after).toEqual({ outputs: [{}] });
  expect(parseDifference("")).toBeNull();
});
