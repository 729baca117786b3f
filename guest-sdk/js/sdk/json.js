// JSON that keeps every digit of a 64-bit integer. `JSON.parse` rounds those above 2^53.

import { decodeUtf8 } from "./utf8.js";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
// It starts the strings that stand for such integers while the engine's own JSON runs.
const MARK = "\0bigint-of-ichido:";
const MARK_AS_JSON = JSON.stringify(MARK).slice(0, -1);
const MARKED = /"\\u0000bigint-of-ichido:(-?\d+)"/g;

/** @param {string} token */
const markIfUnsafe = (token) =>
  /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token))
    ? `${MARK_AS_JSON}${token}"`
    : token;

/** @param {string} value */
function refuseMark(value) {
  if (value.includes(MARK)) throw new RangeError("a string holds the SDK's own mark for a bigint");
}

/**
 * As `JSON.parse`, except that an integer which a number cannot hold exactly becomes a bigint.
 * @param {Uint8Array | string} source
 * @returns {unknown}
 */
export function parseJson(source) {
  const json = typeof source === "string" ? source : decodeUtf8(source);
  if (!/\d{16}/.test(json)) return JSON.parse(json);
  if (json.includes(MARK_AS_JSON)) refuseMark(MARK);
  return JSON.parse(json.replace(STRING_OR_NUMBER, markIfUnsafe), (_, value) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

/**
 * As `JSON.stringify`, except that a bigint is written as a number, with all its digits.
 * @param {unknown} value
 */
export function toJson(value) {
  const json = JSON.stringify(value, (_, item) => {
    if (typeof item === "string") refuseMark(item);
    return typeof item === "bigint" ? `${MARK}${item}` : item;
  });
  return json.replace(MARKED, "$1");
}
