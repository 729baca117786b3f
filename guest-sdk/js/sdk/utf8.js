// UTF-8, by the interpreter's C in a transform, and by Node.js in unit tests. A lone surrogate, and
// bytes that are not UTF-8, become U+FFFD.
import { native } from "./native.js";

function codecOfNode() {
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder("utf-8", { ignoreBOM: true })];
  return {
    encodeUtf8: (/** @type {string} */ text) => encoder.encode(text),
    decodeUtf8: (/** @type {Uint8Array} */ bytes) => decoder.decode(bytes),
  };
}

export const { encodeUtf8, decodeUtf8 } = native ?? codecOfNode();
