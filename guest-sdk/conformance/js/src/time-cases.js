/** @import { Bytes, Output } from "ichido" */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { state, text } from "ichido";
import { FakeHost, record } from "ichido/testing";

/** @param {FakeHost} host @param {string[]} words @returns {Output[]} */
function outputsOf(host, [action, topic, key, time, value]) {
  if (action === "advance") return host.advance("event-time", Number(topic));
  if (action === "wall") return host.advance("wall-time", Number(topic));
  if (action === "watermark") return host.watermark(topic, Number(key));
  if (action === "idle") return host.idle(topic);
  const headers = [{ name: "do", value: Buffer.from(action) }];
  const fields = { topic, key, headers, timestamp: BigInt(time) };
  try {
    return host.send(record({ ...fields, value: value === "null" ? null : value }));
  } catch {
    return [{ value: "failed" }];
  }
}

/** @param {Bytes | null} [bytes] */
const show = (bytes = null) => (typeof bytes === "string" ? bytes : text(bytes));

/** @param {FakeHost} host @param {string} command */
const run = (host, command) =>
  outputsOf(host, command.split(" ")).map(({ key, value, timestamp = null }) =>
    `${show(key)} ${show(value) || "null"} ${timestamp === null ? "" : `@${timestamp}`}`.trim(),
  );

/** @param {string[]} items @returns {string[][]} */
const permutations = (items) =>
  items.length === 0
    ? [[]]
    : items.flatMap((item, i) =>
        permutations(items.toSpliced(i, 1)).map((rest) => [item, ...rest]),
      );

/** @param {ConstructorParameters<typeof FakeHost>[0]} guest Its `transform` and `onTimer`. */
export function testTimeCases(guest) {
  const cases = JSON.parse(readFileSync("time-cases.json", "utf8"));
  for (const given of cases.scripted) {
    test(given.name, () => {
      const { inputs, upstream_inputs: upstreamInputs, out_of_order_ms: outOfOrderMs } = given;
      const host = new FakeHost({ ...guest, inputs, upstreamInputs, outOfOrderMs });
      if (given.wall_time) host.advance("wall-time", given.wall_time);
      for (const [command, ...expected] of [...given.steps, ["advance 9999"]]) {
        assert.deepEqual([command, run(host, command)], [command, expected]);
      }
      if (!given.keeps_state) assert.deepEqual(state.scan("", null, 1), []);
    });
  }
  for (const given of cases.any_order) {
    /** @param {string[]} records @param {boolean} keepsUp */
    const check = (records, keepsUp) => {
      const host = new FakeHost({ ...guest, upstreamInputs: ["left", "right"] });
      const commands = records.flatMap((record, index) => {
        const earliest = Math.min(...records.slice(index).map((r) => Number(r.split(" ")[2])));
        return [...(keepsUp ? [`advance ${earliest}`] : []), `${given.do} ${record}`];
      });
      const lines = [...commands, "advance 9999"].flatMap((command) => run(host, command));
      assert.deepEqual([commands, lines.sort()], [commands, given.outputs.toSorted()]);
      assert.equal(host.watermarkHoldMs, BigInt(given.hold));
      if (!given.keeps_state) assert.deepEqual(state.scan("", null, 1), []);
    };
    test(given.name, () => {
      for (const records of permutations(given.records)) {
        check(records, true);
        check(records, false);
      }
    });
  }
}
