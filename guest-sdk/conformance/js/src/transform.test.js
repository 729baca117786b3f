import assert from "node:assert/strict";
import { test } from "node:test";
import { config, state, tables, text, timers } from "ichido";
import { FakeHost, record } from "ichido/testing";
import { testTimeCases } from "./time-cases.js";
import { onTimer, transform } from "./transform.js";

testTimeCases({ transform, onTimer });

test("the fake host serves every call", () => {
  const host = new FakeHost({ config: { NAME: "value" }, tables: { prices: { tea: "3" } } });
  host.now["event-time"] = 7n;
  for (const key of "cabd") state.put(key, key.toUpperCase());
  state.delete("b");
  timers.set("event-time", "kept", 9);
  timers.set("event-time", "gone", 9);
  timers.cancel("event-time", "gone");

  assert.deepEqual(state.scan("a", "d", 3).flat().map(text), ["a", "A", "c", "C"]);
  assert.equal(text(state.get("d")), "D");
  assert.equal(config.get("NAME"), "value");
  assert.equal(text(tables.get("prices", "tea")), "3");
  assert.equal(timers.now("event-time"), 7n);
  assert.equal(host.timer("event-time", "kept"), 9n);
  assert.equal(host.timer("event-time", "gone"), null);
  assert.throws(() => timers.set("wall-time", "far", 2n ** 63n), RangeError);
});

test("decodes as Node.js does, whether or not the bytes are UTF-8", () => {
  const edges = [
    0x41, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1, 0xc2, 0xe0, 0xe1, 0xed, 0xf0, 0xf4,
  ];
  const decoder = new TextDecoder();
  for (let n = 0; n < edges.length ** 4; n++) {
    const digit = (/** @type {number} */ place) => Math.floor(n / edges.length ** place);
    const bytes = Uint8Array.from([0, 1, 2, 3], (place) => edges[digit(place) % edges.length] ?? 0);
    assert.equal(text(bytes), decoder.decode(bytes));
  }
});

test("decodes a long value that is not UTF-8 as Node.js does", () => {
  const bytes = Buffer.concat([Buffer.from("aé一😀".repeat(5000)), Buffer.from([0xff])]);
  assert.equal(text(bytes), new TextDecoder().decode(bytes));
});

test("encodes as Node.js does", () => {
  for (const value of ["", "100% plain", "é", "一度", "😀", "lone \ud83d"]) {
    assert.deepEqual(record({ value }).value, new TextEncoder().encode(value));
  }
});
