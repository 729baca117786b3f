/** Puts records in order of time, for code whose result depends on their order. */

/** @import { InputRecord, Timer } from "../index.js" */
import { state } from "../index.js";
import * as held from "./held.js";
import * as helper from "./helper.js";
import { resume } from "./timer-call.js";

/** Holds each record until event time has passed it, under keys that start with `name/`. */
export class InOrder {
  #keys;

  /** @param {string} name */
  constructor(name) {
    this.#keys = new helper.Keys(name);
  }

  /**
   * Keeps a record for `release`. One older than event time throws `Late`.
   * @param {InputRecord} record
   */
  hold(record) {
    const time = helper.required(record.timestamp);
    helper.checkBefore(time + 1n);
    const key = held.key(this.#keys.of(helper.sortable(time)), record);
    state.put(key, held.encode(record, time));
    helper.emitAt(key, time + 1n, time);
  }

  /**
   * Call this for every timer. If it is a held record's turn, it takes that record out of state and
   * returns it, and the timer's outputs get the record's timestamp.
   * @param {Timer} timer
   */
  release(timer) {
    const stored = this.#keys.take(timer);
    if (stored) resume(timer, timer.at - 1n);
    return stored && held.decode(stored);
  }
}
