// Unit tests have no more locales or time zones than a transform in Wasm.

import assert from "node:assert/strict";
import { test } from "node:test";
import "ichido/testing";

test("what depends on a locale throws", () => {
  const date = new Date(0);
  for (const call of [
    () => date.toLocaleDateString("en-US", { timeZone: "Asia/Tokyo" }),
    () => date.toLocaleTimeString(),
    () => date.toLocaleString("de"),
    () => (1234.5).toLocaleString(),
    () => 1234n.toLocaleString("de"),
    () => [1234.5].toLocaleString("de"),
    () => Uint16Array.of(1234).toLocaleString(),
    () => "a".localeCompare("B"),
    () => "i".toLocaleUpperCase("tr"),
    () => "I".toLocaleLowerCase("tr"),
  ]) {
    assert.throws(call, /needs locale data/);
  }
});

test("the rest is as in Wasm", () => {
  assert.deepEqual(["é".toLocaleUpperCase(), "É".toLocaleLowerCase()], ["É", "é"]);
  assert.equal(new Date(0).getHours(), 0);
});
