// QuickJS has no TextEncoder or TextDecoder, and a loop over bytes is slow in an interpreter.
// These go through built-ins instead, by way of a string with one character for each byte.

const NOT_ASCII = /[\x80-\uffff]/;
const MAX_ARGUMENTS = 8192;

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
    return decodeLossily(bytes);
  }
}

/**
 * The longest start of a character that goes no further becomes one U+FFFD. No built-in does
 * this, and a loop is several times quicker than a regular expression that matches so often.
 * @param {Uint8Array} bytes
 */
function decodeLossily(bytes) {
  const size = bytes.length;
  const units = new Uint16Array(size).fill(0xfffd);
  let count = 0;
  for (let at = 0; at < size; count++) {
    const lead = bytes[at++];
    if (lead < 0x80) {
      units[count] = lead;
    } else if (lead >= 0xc2 && lead <= 0xf4 && (bytes[at] & 0xc0) === 0x80) {
      let missing = lead < 0xe0 ? 0 : lead < 0xf0 ? 1 : 2;
      let point = ((lead & (0x1f >> missing)) << 6) | (bytes[at] & 0x3f);
      // Two bytes are enough to tell an overlong form, a surrogate, or one past U+10FFFF.
      if (missing === 1 && (point < 0x20 || point >> 5 === 0x1b)) continue;
      if (missing === 2 && (point < 0x10 || point > 0x10f)) continue;
      for (at++; missing > 0 && (bytes[at] & 0xc0) === 0x80; missing--) {
        point = (point << 6) | (bytes[at++] & 0x3f);
      }
      if (missing > 0) continue;
      if (point > 0xffff) {
        units[count++] = 0xd7c0 + (point >> 10);
        point = 0xdc00 | (point & 0x3ff);
      }
      units[count] = point;
    }
  }
  const parts = [];
  for (let at = 0; at < count; at += MAX_ARGUMENTS) {
    const part = units.subarray(at, Math.min(at + MAX_ARGUMENTS, count));
    parts.push(Reflect.apply(String.fromCharCode, null, part));
  }
  return parts.join("");
}
