/**
 * State that is removed some event time after it was last written.
 *
 * Like all state, it sees records in the order that they come. If that order can change your
 * result, put `InOrder` before it.
 */

/** @import { Bytes, Timer } from "../index.js" */
import { text } from "../index.js";
import { duration, Helper, Operation, required } from "./helper.js";
import * as kept from "./kept.js";

/**
 * A value for each key, kept for `keepMs` under the keys `name/KEY`. `ichido/window` lists what a
 * value may be made of.
 * @template T
 */
export class Expiring {
  #helper;

  /** @param {string} name @param {{keepMs: number}} options */
  constructor(name, { keepMs }) {
    this.#helper = new Helper("expiring", name, { firstMs: duration("keepMs", keepMs, 0n) });
  }

  /**
   * The value of `key`, unless it has expired by `timestamp`.
   * @param {Bytes} key @param {bigint | number | null} timestamp
   * @returns {T | null}
   */
  get(key, timestamp) {
    const found = this.#helper.call(Operation.get, key, { time: required(timestamp) })?.[0];
    return found ? kept.decode(text(found.first)) : null;
  }

  /**
   * Stores `value` until `keepMs` after `timestamp`, or for as long as the key had left if that is
   * longer. If event time is past the first of these, it throws `Late`.
   * @param {Bytes} key @param {bigint | number | null} timestamp @param {T} value
   */
  put(key, timestamp, value) {
    this.#helper.call(Operation.put, key, { time: required(timestamp), value: kept.encode(value) });
  }

  /** @param {Bytes} key */
  delete(key) {
    this.#helper.call(Operation.delete, key);
  }

  /**
   * Call this for every timer. For one of these values', it removes that and returns true.
   * @param {Timer} timer
   */
  expire(timer) {
    return this.#helper.offer(timer) !== null;
  }
}
