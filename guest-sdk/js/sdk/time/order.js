/** Puts records in order of time, for code whose result depends on their order. */

/** @import { InputRecord, Timer } from "../index.js" */
import { Helper, Operation, required } from "./helper.js";
import { packRecord, readRecord } from "./wire.js";

const NO_KEY = new Uint8Array();

/** Holds each record until event time has passed it, under keys that start with `name/`. */
export class InOrder {
  #helper;

  /** @param {string} name */
  constructor(name) {
    this.#helper = new Helper("in-order", name);
  }

  /**
   * Keeps a record for `release`. One older than event time throws `Late`.
   * @param {InputRecord} record
   */
  hold(record) {
    required(record.timestamp);
    this.#helper.call(Operation.hold, NO_KEY, { value: packRecord(record) });
  }

  /**
   * Call this for every timer. If it is a held record's turn, it takes that record out of state and
   * returns it, and the timer's outputs get the record's timestamp.
   * @param {Timer} timer
   */
  release(timer) {
    const held = this.#helper.offer(timer)?.[0]?.first;
    return held ? /** @type {InputRecord & {timestamp: bigint}} */ (readRecord(held)) : null;
  }
}
