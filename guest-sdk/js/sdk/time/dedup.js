/**
 * Drops the duplicates that a source wrote, remembering each id for a while.
 *
 * Duplicates must have equal keys; if the id is a field of the value, deploy with `key_by` on it.
 * The first copy to arrive passes at once. If copies differ, or an id is used again after it has
 * expired, put `InOrder` before it so that arrival plays no part.
 */

/** @import { Bytes, Timer } from "../index.js" */
import { state } from "../index.js";
import * as helper from "./helper.js";

/**
 * Event time can be far behind the records, so the answer must not wait for the timer. An id that
 * is stored without its expiry lasts until its timer fires.
 * @param {Uint8Array} stored @param {bigint} time
 */
const hasExpired = (stored, time) => stored.length > 0 && time >= helper.readSortable(stored);

/** Remembers ids for `keepMs` of event time, under the keys `name/ID`. */
export class Dedup {
  #keys;
  #keep;

  /** @param {string} name @param {{keepMs: number}} options */
  constructor(name, { keepMs }) {
    this.#keys = new helper.Keys(name);
    this.#keep = helper.duration("keepMs", keepMs, 0n);
  }

  /**
   * Remembers `id`, and returns whether it is new. A duplicate does not put the expiry off. An id is
   * new again from the timestamp of its expiry.
   * @param {Bytes} id @param {bigint | number | null} timestamp
   */
  insert(id, timestamp) {
    const [key, time] = [this.#keys.of(id), helper.required(timestamp)];
    const stored = state.get(key);
    if (stored && !hasExpired(stored, time)) return false;
    // Counted from its own timestamp, a late record's id could expire at once.
    const expiry = helper.max(helper.now() ?? time, time) + this.#keep;
    state.put(key, helper.sortable(expiry));
    helper.wakeAt(key, expiry);
    return true;
  }

  /**
   * Call this for every timer. For one of this set's, it forgets the id and returns true.
   * @param {Timer} timer
   */
  expire(timer) {
    return this.#keys.expire(timer);
  }
}
