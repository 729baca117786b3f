// `parseJson` and then `toJson` change no number.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ExactNumber, parseJson, toJson } from "ichido";

test("a number that a double would change keeps its digits", () => {
  const long = `0.${"1".repeat(40)}`;
  const texts = ["90071992547409.93", "9007199254740993.0", long, "1e400", "-1E-400", "4e-324"];
  for (const text of [...texts, "-0", "-0.0"]) {
    const json = `{"a":[${text},"${text}",0.1]}`;
    assert.equal(toJson({ .../** @type {object} */ (parseJson(json)) }), json);
    const number = parseJson(text);
    assert.ok(number instanceof ExactNumber);
    assert.deepEqual([toJson(number), String(number), +number], [text, text, Number(text)]);
    assert.throws(() => JSON.stringify([number]), /use toJson/);
  }
});

test("any other is a plain number, or a bigint", () => {
  const zeros = "0".repeat(30);
  for (const text of ["0", "1.10", "0.30000000000000004", "5e-324", "1.5E300", `1.${zeros}`]) {
    assert.equal(parseJson(text), Number(text));
  }
  assert.deepEqual(parseJson("[9007199254740991,-9007199254740993]"), [
    2 ** 53 - 1,
    -(2n ** 53n) - 1n,
  ]);
});

/** The number times 10^400. @param {string} text */
function scaled(text) {
  const [digits = "", exponent = 0] = text.split("e");
  const [whole, fraction = ""] = digits.split(".");
  return BigInt(whole + fraction) * 10n ** BigInt(400 + Number(exponent) - fraction.length);
}

test("random numbers keep their values", () => {
  let seed = 1;
  const below = (/** @type {number} */ limit) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  const digits = () => Array.from({ length: 1 + below(11) }, () => below(10)).join("");
  for (let round = 0; round < 20_000; round++) {
    const text = `${Number(digits())}.${digits()}${below(2) ? `e${below(680) - 340}` : ""}`;
    assert.equal(scaled(toJson(parseJson(text))), scaled(text), text);
  }
});

test("what JSON cannot say is refused", () => {
  for (const number of [Number.NaN, Infinity]) assert.throws(() => toJson([number]), RangeError);
  for (const json of ["{1e400:1}", "012345678901234567890", "1e400.5"]) {
    assert.throws(() => parseJson(json), SyntaxError);
  }
  assert.throws(() => new ExactNumber('1,"admin":true'), SyntaxError);
});
