import { expect, test } from "vitest";
import type { Transform } from "../../src/api/types";
import { toneOf } from "../../src/lib/health";

test.each<[Partial<Transform["status"]>, string]>([
  [{ lag: 900, rate_in: 0 }, "good"],
  [{ lag: 50_000, rate_in: 10_000 }, "good"],
  [{ lag: 50_000, rate_in: 100 }, "warn"],
  [{ lag: 50_000, state: "paused" }, "quiet"],
  [{ rate_errors: 0.1 }, "warn"],
  [{ rate_errors: 0.1, state: "halted" }, "bad"],
])("a transform with %j is shown as %s", (figures, tone) => {
  const status = { state: "running", lag: null, rate_in: 0, rate_errors: 0, ...figures };
  expect(toneOf({ status } as Transform)).toBe(tone);
});
