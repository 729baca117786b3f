import assert from "node:assert/strict";
import { test } from "node:test";
import { record } from "ichido/testing";
import { transform } from "./transform.ts";

test("upper-cases the value and keeps the key", () => {
  const input = record({ key: "id", value: "hello" });
  assert.deepEqual(transform(input), [{ key: input.key, value: "HELLO", headers: [] }]);
});
