// The interpreter's batch loop: what it writes, what it refuses, and that it keeps no memory.
import assert from "node:assert/strict";
import { test } from "node:test";
import { build, Guest } from "./guest.js";

const module = build("returns.js");

/** @type {Record<string, string[]>} Outputs, as topic, partition, timestamp, key, value and headers. */
const WRITTEN = {
  nothing: [],
  copy: [`in 0 ${2 ** 41} copy input 見出し,値`],
  everything: [`茶 3 ${2 ** 53}  \ufffdé h,null`],
  part: ["null null null null v"],
  getter: ["null null null null first", "null null null null v"],
  set: ["null null null null v"],
  loose: ["null 3 -7 null v"],
  reused: [0, 1, 2].map((value) => `null null null null ${value}`),
};

const REFUSED = {
  hole: /an output must be an object/,
  empty: /an output must be an object with a key/,
  misspelt: /no field vaule/,
  inherited: /no field vaule/,
  array: /must be a Uint8Array or a string/,
  words: /must be a Uint8Array or a string/,
  detached: /detached/,
  nameless: /not undefined/,
  fraction: /0.5 is not a partition/,
  instant: /RangeError/,
  far: /does not fit in 64 bits/,
  farther: /does not fit in 64 bits/,
  awaits: /async is not supported/,
  unshowable: /cannot be shown/,
  rewrite: /SyntaxError.*interpreter\/returns\.js:\d+/s,
};

const inputs = Object.keys({ ...REFUSED, ...WRITTEN }).map((key) => ({ key, value: "input" }));

/** @param {import("./guest.js").Written} output */
function show({ topic, partition, timestamp, key, value, headers }) {
  const pairs = headers.map((pair) => pair.map(String));
  return [topic, partition, timestamp, key, value, ...pairs].map(String).join(" ");
}

test("each result is written whole, or fails its own record", () => {
  const results = new Guest(module).process(inputs);
  const resultOf = (/** @type {string} */ key) =>
    results[inputs.findIndex((input) => input.key === key)];
  for (const [key, expected] of Object.entries(WRITTEN)) {
    const { outputs, error } = resultOf(key);
    assert.deepEqual(error ?? outputs.map(show), expected, key);
  }
  for (const [key, complaint] of Object.entries(REFUSED)) {
    assert.match(resultOf(key).error ?? "no error", complaint, key);
    assert.deepEqual(resultOf(key).outputs, [], key);
  }
});

test("memory stays flat, through failures and names that never repeat", () => {
  const guest = new Guest(module);
  let serial = 0;
  const rewrites = () => {
    const members = `"n${serial++}":["é\\n",1e400,12345678901234567890,{"名${serial}":0.5`;
    const texts = [
      `{${members}}]}`,
      `{${members},"${serial}":0}]}`,
      `{${members},"cut`,
      `{${members}}]}x`,
    ];
    return texts.map((value) => ({ key: "rewrite", value }));
  };
  const memoryAfter = (/** @type {number} */ rounds) => {
    for (let round = 0; round < rounds; round++) guest.process([...inputs, ...rewrites()]);
    return guest.memoryBytes;
  };
  const warm = memoryAfter(1000);
  const growth = memoryAfter(Number(process.env.ROUNDS ?? 5000)) - warm;
  // One page is allowed for the allocator's sake. To lose one object a round would take five.
  assert.ok(growth <= 65536, `the memory grew by ${growth} bytes`);
});

test("an error at the top level fails the build, and names the author's line", () => {
  assert.throws(() => build("throws.js"), /RangeError: on line three.*interpreter\/throws\.js:3/s);
});
