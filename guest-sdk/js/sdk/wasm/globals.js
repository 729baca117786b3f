// The web's globals that libraries most often expect, and that QuickJS lacks.
import { refuseLocales } from "../locale.js";
import { decodeUtf8, encodeUtf8 } from "../utf8.js";
import { describe, show } from "./errors.js";
import { native } from "./native.js";

refuseLocales();

// Top-level code runs at build time, when there is no host to call.
let started = false;

/** In the order of the WIT's enum. */
const [DEBUG, INFO, WARN, ERROR] = [0, 1, 2, 3];

/** @param {number} level */
const logAt =
  (level) =>
  (/** @type {unknown[]} */ ...parts) => {
    if (!started) return;
    const texts = parts.map((part) => (part instanceof Error ? describe(part) : show(part)));
    native.log(level, encodeUtf8(texts.join(" ")));
  };

/** @param {ArrayBufferView | ArrayBuffer} data */
const bytesOf = (data) =>
  ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);

/** @template {ArrayBufferView} T @param {T} array */
function getRandomValues(array) {
  if (!started) throw new Error("random bytes drawn at build time would be the same on every host");
  native.fillRandom(bytesOf(array));
  return array;
}

function randomUUID() {
  const bytes = getRandomValues(new Uint8Array(16));
  const view = new DataView(bytes.buffer);
  view.setUint8(6, (view.getUint8(6) & 0x0f) | 0x40);
  view.setUint8(8, (view.getUint8(8) & 0x3f) | 0x80);
  return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

// QuickJS's own seed is fixed at build time, so every instance would repeat the same numbers.
const randomAtBuildTime = Math.random;
const randomBits = new BigUint64Array(1);
const randomBytes = bytesOf(randomBits);
Math.random = () => {
  if (!started) return randomAtBuildTime();
  native.fillRandom(randomBytes);
  return Number(randomBits[0] >> 11n) / 2 ** 53;
};

class TextEncoder {
  encoding = "utf-8";
  encode(text = "") {
    return encodeUtf8(String(text));
  }
}

class TextDecoder {
  encoding = "utf-8";
  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`only UTF-8 is supported, not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }
  /** @param {ArrayBufferView | ArrayBuffer} data */
  decode(data = new Uint8Array(), { stream = false } = {}) {
    if (stream) throw new RangeError("streaming is not supported");
    const bytes = bytesOf(data);
    const text = decodeUtf8(bytes);
    if (this.fatal && text.includes("\ufffd") && encodeUtf8(text).toHex() !== bytes.toHex()) {
      throw new TypeError("the data is not valid UTF-8");
    }
    return !this.ignoreBOM && text.startsWith("\ufeff") ? text.slice(1) : text;
  }
}

Object.assign(globalThis, {
  console: {
    debug: logAt(DEBUG),
    log: logAt(INFO),
    info: logAt(INFO),
    warn: logAt(WARN),
    error: logAt(ERROR),
  },
  crypto: { getRandomValues, randomUUID },
  TextDecoder,
  TextEncoder,
});

export function connectGlobals() {
  started = true;
}
