// The fields, replies and records of calls to the host's helpers, as docs/batch-abi.md in Ichido's
// repository lays them out.

/** @import { Bytes, InputRecord } from "../index.js" */
import { toBytes, toInt64 } from "../convert.js";
import { Late, text } from "../index.js";

export const NO_TIME = -(2n ** 63n);

const LATE = 1;
const REFUSED = 2;
const NO = 3;

/**
 * @typedef {object} Item One part of a reply. The operation decides what each field means.
 * @property {bigint} start
 * @property {bigint} end
 * @property {bigint | null} timestamp
 * @property {Uint8Array} key
 * @property {Uint8Array | null} first
 * @property {Uint8Array | null} second
 */

/** Appends fields to a buffer that grows, and that can be written over. */
export class Writer {
  /** How much has been written. Lower it to write over the rest. */
  size = 0;
  // In QuickJS each use of a typed array's `length` is a call.
  #capacity = 256;
  #bytes = new Uint8Array(this.#capacity);
  #view = new DataView(this.#bytes.buffer);

  /** @param {number} value */
  byte(value) {
    const at = this.#take(1);
    this.#bytes[at] = value;
    return this;
  }

  /** @param {number} value */
  int32(value) {
    const at = this.#take(4);
    this.#view.setInt32(at, value, true);
    return this;
  }

  /** @param {bigint} value */
  int64(value) {
    const at = this.#take(8);
    this.#view.setBigInt64(at, value, true);
    return this;
  }

  /** @param {Bytes | null} data */
  field(data) {
    if (data === null) return this.int32(-1);
    const bytes = toBytes(data);
    const size = bytes.length;
    const at = this.#take(4 + size);
    this.#view.setInt32(at, size, true);
    this.#bytes.set(bytes, at + 4);
    return this;
  }

  /** A view of the buffer, which the next write may change. */
  written() {
    return new Uint8Array(this.#bytes.buffer, 0, this.size);
  }

  /** Makes room for `count` more bytes, and says where they start. @param {number} count */
  #take(count) {
    this.size += count;
    if (this.size > this.#capacity) {
      this.#capacity = 2 * this.size;
      const larger = new Uint8Array(this.#capacity);
      larger.set(this.#bytes);
      this.#bytes = larger;
      this.#view = new DataView(larger.buffer);
    }
    return this.size - count;
  }
}

class Reader {
  #buffer;
  #view;
  #at;
  #end;

  /** @param {Uint8Array} bytes @param {number} skipped */
  constructor(bytes, skipped) {
    const start = bytes.byteOffset;
    this.#buffer = bytes.buffer;
    this.#view = new DataView(this.#buffer);
    this.#at = start + skipped;
    this.#end = start + bytes.length;
  }

  hasMore() {
    return this.#at < this.#end;
  }

  int32() {
    this.#at += 4;
    return this.#view.getInt32(this.#at - 4, true);
  }

  int64() {
    this.#at += 8;
    return this.#view.getBigInt64(this.#at - 8, true);
  }

  time() {
    const time = this.int64();
    return time === NO_TIME ? null : time;
  }

  field() {
    const size = this.int32();
    if (size < 0) return null;
    this.#at += size;
    return new Uint8Array(this.#buffer, this.#at - size, size);
  }
}

const EMPTY = new Uint8Array();

/**
 * The items of a yes, or null for a no. Any other status throws.
 * @param {Uint8Array} reply
 * @returns {Item[] | null}
 */
export function readReply(reply) {
  const status = reply[0];
  if (status === NO) return null;
  if (status === LATE) throw new Late();
  if (reply.length === 1) return [];
  const reader = new Reader(reply, 1);
  const items = [];
  while (reader.hasMore()) {
    items.push({
      start: reader.int64(),
      end: reader.int64(),
      timestamp: reader.time(),
      key: reader.field() ?? EMPTY,
      first: reader.field(),
      second: reader.field(),
    });
  }
  if (status === REFUSED) throw new Error(text(items[0].first));
  return items;
}

const recordWriter = new Writer();

/** The bytes last until the next call. @param {InputRecord} record */
export function packRecord({ partition, offset, timestamp, topic, key, value, headers }) {
  recordWriter.size = 0;
  recordWriter.int32(partition).int64(toInt64(offset));
  recordWriter.int64(timestamp === null ? NO_TIME : toInt64(timestamp));
  recordWriter.field(topic).field(key).field(value);
  for (const header of headers) recordWriter.field(header.name).field(header.value);
  return recordWriter.written();
}

/** @param {Uint8Array} bytes @returns {InputRecord} */
export function readRecord(bytes) {
  const reader = new Reader(bytes, 0);
  /** @type {InputRecord} */
  const record = {
    partition: reader.int32(),
    offset: reader.int64(),
    timestamp: reader.time(),
    topic: text(reader.field()),
    key: reader.field(),
    value: reader.field(),
    headers: [],
  };
  while (reader.hasMore()) {
    record.headers.push({ name: text(reader.field()), value: reader.field() });
  }
  return record;
}
