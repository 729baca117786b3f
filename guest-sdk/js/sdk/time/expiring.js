/**
 * State that is removed some event time after it was last written.
 *
 * Like all state, it sees records in the order that they come. If that order can change your
 * result, put `InOrder` before it.
 */

/** @import { Bytes, Timer } from "../index.js" */
import { state, text } from "../index.js";
import * as helper from "./helper.js";

/**
 * A value for each key, kept as JSON for `keepMs` under the keys `name/KEY`.
 * @template T
 */
export class Expiring {
  #keys;
  #keep;

  /** @param {string} name @param {{keepMs: number}} options */
  constructor(name, { keepMs }) {
    this.#keys = new helper.Keys(name);
    this.#keep = helper.duration("keepMs", keepMs, 0n);
  }

  /**
   * The value of `key`, unless it has expired by `timestamp`.
   * @param {Bytes} key @param {bigint | number | null} timestamp
   * @returns {T | null}
   */
  get(key, timestamp) {
    const [stored, time] = [state.get(this.#keys.of(key)), helper.required(timestamp)];
    if (!stored || time >= helper.readSortable(stored)) return null;
    return JSON.parse(text(stored.subarray(helper.SORTABLE)));
  }

  /**
   * Stores `value` until `keepMs` after `timestamp`, or for as long as the key had left if that is
   * longer. If event time is past the first of these, it throws `Late`.
   * @param {Bytes} key @param {bigint | number | null} timestamp @param {T} value
   */
  put(key, timestamp, value) {
    let expiry = helper.required(timestamp) + this.#keep;
    helper.checkBefore(expiry + 1n);
    const stateKey = this.#keys.of(key);
    const stored = state.get(stateKey);
    if (stored) expiry = helper.max(expiry, helper.readSortable(stored));
    state.put(stateKey, helper.sortable(expiry) + helper.toJson(value));
    // At the expiry itself, `InOrder` releases the last records that may still read it.
    helper.wakeAt(stateKey, expiry + 1n);
  }

  /** @param {Bytes} key */
  delete(key) {
    helper.remove(this.#keys.of(key));
  }

  /**
   * Call this for every timer. For one of these values', it removes that and returns true.
   * @param {Timer} timer
   */
  expire(timer) {
    return this.#keys.expire(timer);
  }
}
