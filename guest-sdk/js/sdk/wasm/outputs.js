// Writes what the interpreter's C would not: generators, and outputs that are unusual or wrong.

/** @import { Bytes, Output } from "../index.js" */
import { toBytes, toInt64 } from "../convert.js";
import { checkOutput, iterateOutputs } from "../outputs.js";
import { native } from "./native.js";

/** A copy, since a later getter might change the bytes. @param {Bytes | null | undefined} data */
const plainBytes = (data) =>
  data === null || data === undefined ? null : new Uint8Array(toBytes(data));

/** The same output as plain data. It throws if the output is wrong. @param {Output} output */
function plainOutput(output) {
  checkOutput(output);
  const partition = output.partition ?? null;
  if (partition !== null && partition !== (partition | 0)) {
    throw new RangeError(`${partition} is not a partition`);
  }
  const timestamp = output.timestamp ?? null;
  return {
    topic: plainBytes(output.topic),
    partition: partition === null ? null : partition | 0,
    timestamp: timestamp === null ? null : toInt64(timestamp),
    key: plainBytes(output.key),
    value: plainBytes(output.value),
    headers: Array.from(output.headers ?? [], (header) => ({
      name: plainBytes(toBytes(header.name)),
      value: plainBytes(header.value),
    })),
  };
}

/** Each is written as it comes, since a generator may reuse it. @param {Iterable<Output>} returned */
export function writeOutputs(returned) {
  for (const output of iterateOutputs(returned)) {
    const isWritten = native.writeOutput(output) || native.writeOutput(plainOutput(output));
    if (!isWritten) throw new TypeError("an output cannot be written");
  }
}
