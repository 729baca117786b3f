import assert from "node:assert/strict";
import { test } from "node:test";
import { record } from "ichido/testing";
import { transform } from "./transform.ts";

const order = { id: "o1", email: "a@example.com", items: [{ price: 120, quantity: 3 }] };

test("keys an order by its id, and adds the total", () => {
  const [output] = transform(record({ value: JSON.stringify(order) }));
  assert.equal(output.key, "o1");
  assert.deepEqual(JSON.parse(String(output.value)), { ...order, currency: "JPY", total: 360 });
});

test("names the field at fault", () => {
  const value = JSON.stringify({ ...order, email: "nobody" });
  assert.throws(() => transform(record({ value })), /email: Invalid email/);
});
