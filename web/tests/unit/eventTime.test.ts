import { expect, test } from "vitest";
import type { Transform } from "../../src/api/types";
import { holdup, timeKeepers } from "../../src/lib/eventTime";

/** It writes the topic of its own name. */
function stage(name: string, inputs: string[], status: Partial<Transform["status"]> = {}, state = false) {
  const partitions = inputs.map((topic) => ({ topic, partition: 0 }));
  return {
    name,
    spec: { inputs, outputs: [name], state },
    status: { state: "running", held_by: null, partitions, ...status },
  } as Transform;
}

const heldByMerge = { held_by: { topic: "merge", partition: 0, writer: "merge" } };
const totals = stage("totals", ["merge"], heldByMerge, true);
const merge = stage("merge", ["sales", "prices"]);

test("time matters to a transform with state and to all before it", () => {
  const all = [stage("prices", ["raw"]), merge, totals, stage("archive", ["totals"])];
  expect([...timeKeepers(all)]).toEqual(["totals", "merge", "prices"]);
});

test("where the host names no input, since all are idle, a writer that has stopped comes first", () => {
  const trace = (prices: Transform) => {
    const { steps, stopped } = holdup(totals, [totals, merge, prices]);
    return [steps.map(({ by }) => by.topic), stopped?.name];
  };
  expect(trace(stage("prices", ["raw"]))).toEqual([["merge", "sales"], undefined]);
  expect(trace(stage("prices", ["raw"], { state: "halted" }))).toEqual([["merge", "prices"], "prices"]);
});
