// Checks what the author's functions return.

/** @import { Output } from "./index.js" */

/**
 * @param {Iterable<Output> | undefined | void} returned
 * @returns {Iterable<Output>}
 */
export function iterateOutputs(returned) {
  const outputs = returned ?? [];
  if (typeof outputs[Symbol.iterator] === "function") return outputs;
  throw new TypeError("return an array of outputs, or yield them; async is not supported");
}

/**
 * A wrong shape or a misspelt `value` would quietly become a tombstone, which deletes a row.
 * @param {Output} output
 */
export function checkOutput(output) {
  if (
    typeof output !== "object" ||
    output === null ||
    !("value" in output || "key" in output || "headers" in output)
  ) {
    throw new TypeError("an output must be an object with a key, a value or headers");
  }
  for (const field in output) {
    switch (field) {
      case "key":
      case "value":
      case "headers":
      case "timestamp":
      case "topic":
      case "partition":
      // This comes along in a copy of an input record.
      case "offset":
        break;
      default:
        throw new TypeError(
          `an output has no field ${field}, only key, value, headers, topic, partition and timestamp`,
        );
    }
  }
  const headers = output.headers ?? [];
  if (!Array.isArray(headers)) throw new TypeError("headers must be an array of {name, value}");
  for (let i = 0; i < headers.length; i++) {
    for (const field in headers[i]) {
      if (field !== "name" && field !== "value") {
        throw new TypeError(`a header has no field ${field}, only name and value`);
      }
    }
  }
}
