/** Helpers for unit tests, which run in Node.js. */

/** @import { Bytes, Clock, InputRecord } from "./index.js" */
import { Buffer } from "node:buffer";
import { toBytes } from "./convert.js";
import { install } from "./host.js";

/**
 * An input record, with defaults for whatever is left out.
 * @param {Partial<Omit<InputRecord, "key" | "value">> & {key?: Bytes | null, value?: Bytes | null}} fields
 * @returns {InputRecord}
 */
export function record({ key = null, value = null, ...rest }) {
  return {
    topic: "input",
    partition: 0,
    offset: 0n,
    timestamp: null,
    headers: [],
    key: key === null ? null : toBytes(key),
    value: value === null ? null : toBytes(value),
    ...rest,
  };
}

/** Hexadecimal sorts as the bytes do. @param {Bytes} key */
const hex = (key) => Buffer.from(toBytes(key)).toString("hex");

/**
 * Creating one makes it the host that `config`, `state`, `tables` and `timers` use. It does not
 * undo the writes of a failed record, and fires no timers: call your own functions.
 */
export class FakeHost {
  /**
   * @param {object} [given]
   * @param {Record<string, string>} [given.config]
   * @param {Record<string, Record<string, Bytes>>} [given.tables] By topic, then by key.
   */
  constructor({ config = {}, tables = {} } = {}) {
    /** What each clock reads. @type {Record<Clock, bigint | null>} */
    this.now = { "event-time": null, "wall-time": null };
    /** @type {Map<string, [Uint8Array, Uint8Array]>} */
    const entries = new Map();
    install({
      configGet: (name) => (Object.hasOwn(config, name) ? (config[name] ?? null) : null),
      tableGet: (topic, key) => {
        const table = tables[topic];
        if (!table) throw new Error(`no such table: ${topic}`);
        const row = Object.entries(table).find(([found]) => hex(found) === hex(key));
        return row ? toBytes(row[1]) : null;
      },
      stateGet: (key) => entries.get(hex(key))?.[1].slice() ?? null,
      statePut: (key, value) => {
        entries.set(hex(key), [Uint8Array.from(key), Uint8Array.from(value)]);
      },
      stateDelete: (key) => {
        entries.delete(hex(key));
      },
      stateScan: (start, end, limit) =>
        [...entries.values()]
          .filter(([key]) => hex(key) >= hex(start) && (end === null || hex(key) < hex(end)))
          .sort(([a], [b]) => Buffer.compare(a, b))
          .slice(0, limit),
      timerNow: (clock) => this.now[clock],
      timerSet: (clock, key, at) => {
        this.#timers.set(clock + hex(key), at);
      },
      timerCancel: (clock, key) => {
        this.#timers.delete(clock + hex(key));
      },
    });
  }

  /** @type {Map<string, bigint>} */
  #timers = new Map();

  /**
   * When a timer is due, or null if it is not set.
   * @param {Clock} clock @param {Bytes} key
   */
  timer(clock, key) {
    return this.#timers.get(clock + hex(key)) ?? null;
  }
}
