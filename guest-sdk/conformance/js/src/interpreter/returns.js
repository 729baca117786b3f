// A transform that returns each kind of result, right or wrong. The record's key names which.
import { parseJson, text, toJson } from "ichido";

class Reply {
  get value() {
    return "v";
  }
}

/** @type {Record<string, (record: import("ichido").InputRecord) => unknown>} */
const RETURNS = {
  nothing: () => {},
  copy: (record) => [record],
  everything: () => [
    {
      topic: "茶",
      partition: 3,
      timestamp: 2 ** 53,
      key: "",
      value: "\ud800é",
      headers: [{ name: "h" }],
    },
  ],
  part: () => [{ value: Uint8Array.of(1, 118, 2).subarray(1, 2) }],
  getter: () => [{ value: "first" }, new Reply()],
  set: () => new Set([{ value: "v" }]),
  loose: () => [{ partition: 1.5 * 2, timestamp: "-7", value: "v" }],
  *reused() {
    const output = { value: Uint8Array.of(48) };
    for (; output.value[0] < 51; output.value[0]++) yield output;
  },
  hole: () => Object.assign([{ value: "v" }], { length: 2 }),
  empty: () => [{ topic: "t" }],
  misspelt: () => [{ value: "first" }, { key: "k", vaule: "v" }],
  inherited: () => [Object.assign(Object.create({ vaule: "v" }), { key: "k" })],
  array: () => [{ value: [1] }],
  words: () => [{ value: new Uint16Array(1) }],
  detached() {
    const value = new Uint8Array(1);
    value.buffer.transfer();
    return [{ value }];
  },
  nameless: () => [{ headers: [{ value: "v" }] }],
  fraction: () => [{ value: "v", partition: 0.5 }],
  instant: () => [{ value: "v", timestamp: 0.5 }],
  far: () => [{ value: "v", timestamp: 2n ** 63n }],
  farther: () => [{ value: "v", timestamp: 2 ** 63 }],
  async awaits(record) {
    await record;
  },
  unshowable() {
    throw Object.assign(new Error(), { toString: null, valueOf: null });
  },
  rewrite: (record) => [{ value: toJson(parseJson(record.value ?? "")) }],
};

/** @param {import("ichido").InputRecord} record */
export const transform = (record) => RETURNS[text(record.key)](record);
