import assert from "node:assert/strict";
import { test } from "node:test";
import { state } from "ichido";
import { FakeHost } from "ichido/testing";
import { testTimeCases } from "./time-cases.js";
import { init, onTimer, transform } from "./transform.ts";

testTimeCases({ transform, onTimer });

test("init reads the fake host's config", () => {
  new FakeHost({ config: { FAIL_INIT: "no start" } });
  assert.throws(init, /no start/);
});

test("a number in place of bytes is refused, by the types and when run", () => {
  new FakeHost();
  // @ts-expect-error
  assert.throws(() => state.put("key", 1), /not number/);
});
