// QuickJS has no TextEncoder or TextDecoder, and a loop over bytes is slow in an interpreter, so a
// running transform has the host convert.

/** @typedef {{encode(text: string): Uint8Array, decode(bytes: Uint8Array): string}} Codec */

/**
 * For top-level code, which runs at build time with no host. It throws on bytes that are not UTF-8.
 * @type {Codec}
 */
const BY_ESCAPING = {
  encode: (text) =>
    Uint8Array.from(unescape(encodeURIComponent(text)), (byte) => byte.charCodeAt(0)),
  decode: (bytes) =>
    decodeURIComponent(escape(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""))),
};

let codec = BY_ESCAPING;

/** @param {Codec} native */
export function useCodec(native) {
  codec = native;
}

/** @param {string} text */
export const encodeUtf8 = (text) => codec.encode(text.toWellFormed());

/** @param {Uint8Array} bytes */
export const decodeUtf8 = (bytes) => codec.decode(bytes);

// Node.js, where unit tests run, has its own.
if ("TextDecoder" in globalThis) {
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];
  useCodec({ encode: (text) => encoder.encode(text), decode: (bytes) => decoder.decode(bytes) });
}
