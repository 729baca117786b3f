/**
 * Drops the duplicates that a source wrote, remembering each id for a while.
 *
 * Duplicates must have equal keys; if the id is a field of the value, deploy with `key_by` on it.
 * The first copy to arrive passes at once. If copies differ, or an id is used again after it has
 * expired, put `InOrder` before it so that arrival plays no part.
 */

/** @import { Bytes, Timer } from "../index.js" */
import { duration, Helper, Operation, required } from "./helper.js";

/** Remembers ids for `keepMs` of event time, under the keys `name/ID`. */
export class Dedup {
  #helper;

  /** @param {string} name @param {{keepMs: number}} options */
  constructor(name, { keepMs }) {
    this.#helper = new Helper("dedup", name, { firstMs: duration("keepMs", keepMs, 0n) });
  }

  /**
   * Remembers `id`, and returns whether it is new. A duplicate does not put the expiry off. An id is
   * new again from the timestamp of its expiry.
   * @param {Bytes} id @param {bigint | number | null} timestamp
   */
  insert(id, timestamp) {
    return this.#helper.call(Operation.insert, id, { time: required(timestamp) }) !== null;
  }

  /**
   * Call this for every timer. For one of this set's, it forgets the id and returns true.
   * @param {Timer} timer
   */
  expire(timer) {
    return this.#helper.offer(timer) !== null;
  }
}
