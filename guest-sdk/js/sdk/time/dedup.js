/**
 * Drops the duplicates that a source wrote, remembering each id for a while.
 *
 * Ids are remembered by partition, so duplicates must share one, as records with one key do. The
 * first copy to arrive passes at once. If copies differ, or an id is used again after it may have
 * expired, put `InOrder` before it so that arrival plays no part.
 */

/** @import { Bytes, Timer } from "../index.js" */
import { state } from "../index.js";
import * as helper from "./helper.js";

/** Remembers ids for at least `keepMs` of event time, under the keys `name/ID`. */
export class Dedup {
  #keys;
  #keep;

  /** @param {string} name @param {{keepMs: number}} options */
  constructor(name, { keepMs }) {
    this.#keys = new helper.Keys(name);
    this.#keep = helper.duration("keepMs", keepMs, 0n);
  }

  /**
   * Remembers `id`, and returns whether it is new. A duplicate does not put the expiry off.
   * @param {Bytes} id @param {bigint | number | null} timestamp
   */
  insert(id, timestamp) {
    const [key, time] = [this.#keys.of(id), helper.required(timestamp)];
    if (state.get(key)) return false;
    state.put(key, "");
    // Counted from its own timestamp, a late record's id could expire at once.
    helper.wakeAt(key, helper.max(helper.now() ?? time, time) + this.#keep);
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
