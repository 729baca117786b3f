import { encodeUtf8 } from "./utf8.js";

/** @param {Uint8Array | string} data */
export function toBytes(data) {
  if (typeof data === "string") return encodeUtf8(data);
  if (data instanceof Uint8Array) return data;
  const found = data === null ? "null" : typeof data;
  throw new TypeError(`keys and values must be a Uint8Array or a string, not ${found}`);
}

/**
 * Throws where JavaScript would silently wrap around.
 * @param {bigint | number} time
 */
export function toInt64(time) {
  const exact = BigInt(time);
  if (BigInt.asIntN(64, exact) !== exact) throw new RangeError(`${time} does not fit in 64 bits`);
  return exact;
}
