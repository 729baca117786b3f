import { type InputRecord, type Output, text, withValue } from "ichido";

/** Called for each record. Return any number of outputs, or throw to fail the record. */
export function transform(record: InputRecord): Output[] {
  if (record.value === null) return [withValue(record, null)]; // a tombstone stays one
  return [withValue(record, text(record.value).toUpperCase())];
}
