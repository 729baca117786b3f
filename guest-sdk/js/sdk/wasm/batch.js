// The buffers of the batch world, as docs/batch-abi.md in Ichido's repository lays them out.

/** @import { InputRecord, Output } from "../index.js" */
import { toBytes, toInt64 } from "../convert.js";
import { checkOutput, iterateOutputs } from "../outputs.js";
import { decodeUtf8, encodeUtf8 } from "../utf8.js";
import { describe } from "./errors.js";

const STEPWISE = 1;
const DONE = 0;
const OUTPUT = 1;
const FAILED = 2;
const NO_PARTITION = -(2 ** 31);
const NO_TIMESTAMP = -(2n ** 63n);

// One buffer serves every call. In QuickJS each use of a typed array's `length` is a call.
let capacity = 4096;
let out = new Uint8Array(capacity);
let outView = new DataView(out.buffer);
let written = 0;

/** Room is always left for the fields of fixed size that may follow some bytes. */
const SPARE = 32;

/** @param {number} size */
function grow(size) {
  capacity = 2 * (written + size + SPARE);
  const larger = new Uint8Array(capacity);
  larger.set(out);
  out = larger;
  outView = new DataView(out.buffer);
}

/** @param {Uint8Array | string | null | undefined} data */
function writeBytes(data) {
  const bytes = data === null || data === undefined ? null : toBytes(data);
  const size = bytes ? bytes.length : 0;
  if (written + size + SPARE > capacity) grow(size);
  outView.setInt32(written, bytes ? size : -1, true);
  if (bytes) out.set(bytes, written + 4);
  written += 4 + size;
}

/** @param {Output} output */
function writeOutput(output) {
  checkOutput(output);
  const partition = output.partition ?? NO_PARTITION;
  if (partition !== (partition | 0)) throw new RangeError(`${partition} is not a partition`);
  const timestamp = output.timestamp ?? null;
  const headers = output.headers ?? [];

  out[written++] = OUTPUT;
  writeBytes(output.topic);
  outView.setInt32(written, partition, true);
  outView.setBigInt64(written + 4, timestamp === null ? NO_TIMESTAMP : toInt64(timestamp), true);
  written += 12;
  writeBytes(output.key);
  writeBytes(output.value);
  outView.setInt32(written, headers.length, true);
  written += 4;
  for (let i = 0; i < headers.length; i++) {
    writeBytes(toBytes(headers[i].name));
    writeBytes(headers[i].value);
  }
}

/**
 * Runs the author's function, and says whether it succeeded.
 * @template T
 * @param {(argument: T) => Iterable<Output> | undefined} handler
 * @param {T} argument
 */
function writeResult(handler, argument) {
  if (written + SPARE > capacity) grow(0);
  const start = written;
  try {
    for (const output of iterateOutputs(handler(argument))) writeOutput(output);
  } catch (error) {
    written = start;
    out[written++] = FAILED;
    writeBytes(encodeUtf8(describe(error)));
    return false;
  }
  out[written++] = DONE;
  return true;
}

/**
 * @template T
 * @param {(argument: T) => Iterable<Output> | undefined} handler
 * @param {T} argument
 */
export function processOne(handler, argument) {
  written = 0;
  writeResult(handler, argument);
  return out.slice(0, written);
}

/**
 * @param {Uint8Array} batch
 * @param {(record: InputRecord) => Iterable<Output> | undefined} transform
 * @param {(failed: boolean) => boolean} proceed
 */
export function processBatch(batch, transform, proceed) {
  const { buffer } = batch;
  const view = new DataView(buffer);
  let at = batch.byteOffset;
  const readInt = () => {
    at += 4;
    return view.getInt32(at - 4, true);
  };
  const readBytes = () => {
    const size = view.getInt32(at, true);
    at += 4;
    if (size < 0) return null;
    at += size;
    return new Uint8Array(buffer, at - size, size);
  };
  const readText = () => decodeUtf8(/** @type {Uint8Array} */ (readBytes()));

  const stepwise = (readInt() & STEPWISE) !== 0;
  const count = readInt();
  const partition = readInt();
  const topic = readText();
  written = 0;
  let failed = false;
  for (let index = 0; index < count; index++) {
    if (stepwise && index > 0 && !proceed(failed)) break;
    const offset = view.getBigInt64(at, true);
    const time = view.getBigInt64(at + 8, true);
    at += 16;
    const timestamp = time === NO_TIMESTAMP ? null : time;
    const key = readBytes();
    const value = readBytes();
    const headers = [];
    for (let left = readInt(); left > 0; left--) {
      headers.push({ name: readText(), value: readBytes() });
    }
    failed = !writeResult(transform, { topic, partition, offset, timestamp, key, value, headers });
  }
  return out.slice(0, written);
}
