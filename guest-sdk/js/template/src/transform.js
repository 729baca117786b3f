import { text, withValue } from "ichido";

/**
 * Called for each record. Return any number of outputs, or throw to fail the record.
 * @param {import("ichido").InputRecord} record
 * @returns {import("ichido").Output[]}
 */
export function transform(record) {
  if (record.value === null) return [withValue(record, null)]; // a tombstone stays one
  return [withValue(record, text(record.value).toUpperCase())];
}
