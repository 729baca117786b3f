// QuickJS has no TextEncoder or TextDecoder, and a loop over bytes is slow in an interpreter.
// These go through built-ins instead, by way of a string with one character for each byte.

const NOT_ASCII = /[\x80-\uffff]/;
const TAIL = "[\\x80-\\xbf]";
const FIRST_TWO_OF_3 = `(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef]${TAIL})`;
const FIRST_TWO_OF_4 = `(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3]${TAIL})`;
/** Captures a whole character; or matches the longest start of one, which becomes one U+FFFD. */
const SEQUENCE = new RegExp(
  `([\\xc2-\\xdf]${TAIL}|${FIRST_TWO_OF_3}${TAIL}|${FIRST_TWO_OF_4}${TAIL}{2})` +
    `|${FIRST_TWO_OF_3}|${FIRST_TWO_OF_4}${TAIL}?|[\\x80-\\xff]`,
  "g",
);

// Older versions of Node.js, where unit tests run, lack these methods.
const HAS_BASE64 = "fromBase64" in Uint8Array;

/** @type {(binary: string) => Uint8Array} */
const fromBinary = HAS_BASE64
  ? (binary) => Uint8Array.fromBase64(btoa(binary))
  : (binary) => Uint8Array.from(binary, (character) => character.charCodeAt(0));

/** @type {(bytes: Uint8Array) => string} */
const toBinary = HAS_BASE64
  ? (bytes) => atob(bytes.toBase64())
  : (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");

/** @param {string} text */
export function encodeUtf8(text) {
  return fromBinary(
    NOT_ASCII.test(text) ? unescape(encodeURIComponent(text.toWellFormed())) : text,
  );
}

/** @param {Uint8Array} bytes */
export function decodeUtf8(bytes) {
  const binary = toBinary(bytes);
  if (!NOT_ASCII.test(binary)) return binary;
  try {
    return decodeURIComponent(escape(binary));
  } catch {
    const repaired = binary.replace(SEQUENCE, (_, whole) => whole ?? "\xef\xbf\xbd");
    return decodeURIComponent(escape(repaired));
  }
}
