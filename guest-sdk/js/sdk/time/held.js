// How the helpers keep a record in state. The first byte is a mark, which joins use.

/** @import { InputRecord } from "../index.js" */
import { toBytes } from "../convert.js";
import { text } from "../index.js";
import { concat, sortable } from "./helper.js";

const HEAD = 21;

/**
 * Ends a state key with `OFFSET TOPIC/PARTITION`, so that records of one time have a key each, in
 * order of offset. Nothing may parse this ending: state can hold keys without the partition.
 * @param {Uint8Array} start @param {InputRecord} record
 */
export const key = (start, record) =>
  concat(start, `${sortable(record.offset)}${record.topic}/${record.partition}`);

/** @param {InputRecord} record @param {bigint} timestamp */
export function encode(record, timestamp) {
  const headers = record.headers.flatMap(({ name, value }) => [name, value]);
  const fields = [record.topic, record.key, record.value, ...headers].map((field) =>
    field === null ? null : toBytes(field),
  );
  const bytes = new Uint8Array(
    fields.reduce((size, field) => size + 4 + (field?.length ?? 0), HEAD),
  );
  const view = new DataView(bytes.buffer);
  view.setInt32(1, record.partition, true);
  view.setBigInt64(5, record.offset, true);
  view.setBigInt64(13, timestamp, true);
  let at = HEAD;
  for (const field of fields) {
    view.setInt32(at, field?.length ?? -1, true);
    if (field) bytes.set(field, at + 4);
    at += 4 + (field?.length ?? 0);
  }
  return bytes;
}

/** @param {Uint8Array} bytes @returns {InputRecord & {timestamp: bigint}} */
export function decode(bytes) {
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  let at = HEAD;
  const field = () => {
    const size = view.getInt32(at, true);
    at += 4 + Math.max(size, 0);
    return size < 0 ? null : bytes.subarray(at - size, at);
  };
  const [topic, key, value] = [text(field()), field(), field()];
  const headers = [];
  while (at < bytes.length) headers.push({ name: text(field()), value: field() });
  const [offset, timestamp] = [view.getBigInt64(5, true), view.getBigInt64(13, true)];
  return { topic, partition: view.getInt32(1, true), offset, timestamp, key, value, headers };
}

/** @param {Uint8Array} bytes */
export const isMarked = (bytes) => bytes[0] === 1;

/** @param {Uint8Array} bytes */
export const mark = (bytes) => bytes.fill(1, 0, 1);
