// What windows and `Expiring` keep comes back as it was put, or is refused.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { ExactNumber, state, text, timers } from "ichido";
import { Expiring } from "ichido/expiring";
import { FakeHost } from "ichido/testing";
import { Tumbling } from "ichido/window";

const JSON_LEAVES = [null, true, 0, -1, 0.1 + 0.2, 2 ** 60, 1e21, 5e-324, "", "~", "名\ud800\0"];
const OTHER_LEAVES = [
  ...[undefined, Number.NaN, Infinity, -Infinity, -0, 0n, -(2n ** 70n), new ExactNumber("1e400")],
  ...[new Date(1), new Date(Number.NaN), new Uint8Array(), Uint8Array.of(0, 1, 255).subarray(1)],
];
const KEYS = ["a", "1", "0", "", "__proto__", "constructor", "toJSON", "length"];

/** Unlike `deepEqual`, it shows the order of keys. @param {unknown} value */
const exactly = (value) => inspect(value, { depth: null });

/** @param {number} seed @returns {(limit: number) => number} */
const seeded = (seed) => (limit) => {
  seed = (seed * 48271) % 2147483647;
  return seed % limit;
};

/** @param {(limit: number) => number} below @param {number} depth @returns {unknown} */
function randomValue(below, depth) {
  /** @template T @param {T[]} choices */
  const pick = (choices) => choices[below(choices.length)];
  if (depth === 0 || below(10) < 3) return pick([...JSON_LEAVES, ...OTHER_LEAVES]);
  const items = Array.from({ length: below(4) }, () => randomValue(below, depth - 1));
  const object = () => Object.fromEntries(items.map((item) => [pick(KEYS), item]));
  /** @type {(() => unknown)[]} */
  const makers = [
    () => items,
    () => ["Set", ...items],
    () => items.concat(new Array(2)),
    () => Object.assign(items.concat(new Array(1)), { note: 1 }),
    () => new Set(items),
    () => new Map(items.map((item) => [randomValue(below, depth - 1), item])),
    object,
    () => Object.setPrototypeOf(object(), null),
  ];
  return pick(makers)();
}

/**
 * The value with which the window from 0 to 100 closes.
 * @template T @param {Tumbling<T>} windows
 */
const closedValue = (windows) =>
  windows.close({ partition: 0, clock: "event-time", key: Buffer.from("w/0/100/k"), at: 100n })
    ?.value;

/** @template T, A @param {T} initial @param {A[]} amounts @param {(value: T, amount: A) => T} fold */
function windowOf(initial, amounts, fold) {
  new FakeHost();
  const windows = new Tumbling("w", { sizeMs: 100, initial });
  for (const amount of amounts) windows.update("k", 0, (value) => fold(value, amount));
  return closedValue(windows);
}

test("any value comes back as it was put", () => {
  new FakeHost();
  const kept = new Expiring("kept", { keepMs: 100 });
  const below = seeded(1);
  const randoms = Array.from({ length: 2000 }, () => randomValue(below, 4));
  for (const value of [...JSON_LEAVES, ...OTHER_LEAVES, ...randoms]) {
    const whole = value === undefined ? [value] : value;
    kept.put("k", 0, whole);
    assert.equal(exactly(kept.get("k", 0)), exactly(whole));
  }
});

test("a window folds as a loop would", () => {
  assert.equal(windowOf(Infinity, [5, 3, 4, 9], Math.min), 3);
  const sum = windowOf(0, [500, 300, undefined, 7], (total, amount) => total + Number(amount));
  assert.equal(sum, Number.NaN);
  const exactSum = windowOf(0n, [2n ** 63n, 1n], (total, amount) => total + amount);
  assert.equal(exactSum, 2n ** 63n + 1n);
});

test("what JSON keeps is stored as JSON", () => {
  new FakeHost();
  const initial = [JSON_LEAVES, ["Set", 1], JSON.parse('{"__proto__": {"a": 1}}')];
  new Tumbling("w", { sizeMs: 100, initial }).update("k", 0, (same) => same);
  assert.equal(text(state.get("w/0/100/k")), JSON.stringify(initial));
});

test("a window goes on from stored JSON", () => {
  new FakeHost();
  state.put("w/0/100/k", '[null,["Set"],1152921504606847000]');
  timers.set("event-time", "w/0/100/k", 100);
  const windows = new Tumbling("w", { sizeMs: 100, initial: /** @type {unknown[]} */ ([]) });
  windows.update("k", 0, (items) => [...items, 1]);
  assert.deepEqual(closedValue(windows), [null, ["Set"], 2 ** 60, 1]);
});

test("anything else is refused", () => {
  /** @type {unknown[]} */
  const cycle = [];
  cycle.push({ again: cycle });
  /** @type {[unknown, RegExp][]} */
  const cases = [
    [undefined, /is undefined/],
    [new (class Money {})(), /an instance of Money/],
    [[new (class Tally extends Map {})()], /an instance of Tally/],
    [new (class List extends Array {})(), /an instance of List/],
    [new Float64Array(1), /an instance of Float64Array/],
    [Promise.resolve(1), /an instance of Promise/],
    [Object.assign(new Map(), { total: 1 }), /Map with properties/],
    [{ toJSON: () => 1 }, /a function/],
    [new Set([Symbol()]), /a symbol/],
    [{ [Symbol("hidden")]: 1 }, /property Symbol\(hidden\)/],
    [Object.defineProperty({}, "mean", { get: () => 1, enumerable: true }), /property mean/],
    [Object.defineProperty({}, "hidden", { value: 1 }), /property hidden/],
    [cycle, /contains itself/],
    [[1n, cycle], /contains itself/],
  ];
  new FakeHost();
  const windows = new Tumbling("w", { sizeMs: 100, initial: /** @type {unknown} */ (0) });
  for (const [value, message] of cases) {
    assert.throws(() => new Tumbling("w", { sizeMs: 100, initial: value }), message);
    assert.throws(() => windows.update("k", 0, () => value), message);
    assert.throws(() => new Expiring("kept", { keepMs: 100 }).put("k", 0, value), message);
  }
  assert.deepEqual(state.scan("", null, 1), []);
});
