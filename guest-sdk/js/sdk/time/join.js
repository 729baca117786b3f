/**
 * Joins two inputs by a key and by time. The results do not depend on the order of arrival.
 *
 * Only records with equal keys meet, so to join by a field, deploy with `key_by` on it.
 *
 *     const paid = Join.left("paid", { withinMs: 600_000 }, (order, payment) => [
 *       withValue(order, payment ? "paid" : "unpaid"),
 *     ]);
 *
 *     export const transform = (record) =>
 *       paid.add(record.topic === "orders" ? "left" : "right", record.key, record);
 *     export const onTimer = (timer) => paid.fire(timer);
 */

/** @import { Bytes, InputRecord, Output, Timer } from "../index.js" */
import { state } from "../index.js";
import { iterateOutputs } from "../outputs.js";
import * as held from "./held.js";
import * as helper from "./helper.js";
import { resume, stamped } from "./timer-call.js";

/**
 * @typedef {(left: InputRecord, right: InputRecord | null) => Iterable<Output> | undefined} Combine
 * Gives the outputs for a left record and its partner, if it has one.
 */

const LEFT = "l";
const RIGHT = "r";
// The right side of an as-of join. Its times are inverted, so that a scan goes back in time.
const VERSION = "v";

/** A join, under state and timer keys that start with `name/`. */
export class Join {
  #kind;
  #keys;
  #within;
  #combine;

  /**
   * @private
   * @param {"inner" | "left" | "as-of"} kind @param {string} name @param {number} withinMs
   * @param {Combine} combine
   */
  constructor(kind, name, withinMs, combine) {
    this.#kind = kind;
    this.#keys = new helper.Keys(name);
    this.#within = helper.duration("withinMs", withinMs, 0n);
    this.#combine = combine;
  }

  /**
   * Combines each left and right record that are at most `withinMs` apart, as soon as both have
   * come. The outputs get the later of their timestamps.
   * @param {string} name @param {{withinMs: number}} options @param {Combine} combine
   */
  static inner(name, { withinMs }, combine) {
    return new Join("inner", name, withinMs, combine);
  }

  /**
   * As `inner`, but a left record that finds no partner is combined with null once its time is up.
   * Those outputs get its timestamp.
   * @param {string} name @param {{withinMs: number}} options @param {Combine} combine
   */
  static left(name, { withinMs }, combine) {
    return new Join("left", name, withinMs, combine);
  }

  /**
   * Combines each left record, once event time has passed it, with the latest right record that is
   * not after it. That is null if it is a tombstone or more than `withinMs` older. Of right records
   * with one timestamp, the last to come counts. The outputs get the left's timestamp.
   * @param {string} name @param {{withinMs: number}} options @param {Combine} combine
   */
  static asOf(name, { withinMs }, combine) {
    return new Join("as-of", name, withinMs, combine);
  }

  /**
   * Takes in a record of either side, and returns the outputs to emit. One older than event time
   * throws `Late`.
   * @param {"left" | "right"} side @param {Bytes} key @param {InputRecord} record
   */
  add(side, key, record) {
    if (side !== "left" && side !== "right") throw new TypeError('a side is "left" or "right"');
    const isLeft = side === "left";
    const isAsOf = this.#kind === "as-of";
    const time = helper.required(record.timestamp);
    // Records of this very time may come until event time is past it.
    helper.checkBefore(time + 1n);
    const pairs = isAsOf ? [] : this.#pair(isLeft, key, record, time);
    const stateKey =
      isAsOf && !isLeft
        ? this.#keys.timeline(VERSION, key).at(~time)
        : held.key(this.#keys.timeline(isLeft ? LEFT : RIGHT, key).at(time), record);
    const bytes = held.encode(record, time);
    state.put(stateKey, pairs.length > 0 ? held.mark(bytes) : bytes);
    const due = time + 1n + (isAsOf ? 0n : this.#within);
    if (isLeft && this.#kind !== "inner") helper.emitAt(stateKey, due, time);
    else helper.wakeAt(stateKey, due);
    return pairs.flat();
  }

  /**
   * Call this for every timer. If the timer is this join's, it returns the outputs that are due and
   * removes what is no longer needed.
   * @param {Timer} timer
   * @returns {Output[]}
   */
  fire(timer) {
    if (!this.#keys.restOf(timer)) return [];
    const { tag, key, time } = this.#keys.parse(timer.key);
    if (tag === VERSION) {
      this.#ageVersion(timer, key, ~time);
      return [];
    }
    if (tag === RIGHT || this.#kind === "inner") {
      state.delete(timer.key);
      return [];
    }
    const left = this.#keys.take(timer);
    if (!left || held.isMarked(left)) return [];
    const right = this.#kind === "as-of" ? this.#versionAt(key, time) : null;
    resume(timer, time);
    return this.#outputs(held.decode(left), right, time);
  }

  /** @param {InputRecord} left @param {InputRecord | null} right @param {bigint} timestamp */
  #outputs(left, right, timestamp) {
    const outputs = iterateOutputs(this.#combine(left, right));
    return Array.from(outputs, (output) => stamped(output, timestamp));
  }

  /**
   * The outputs for each of a record's partners so far.
   * @param {boolean} isLeft @param {Bytes} key @param {InputRecord} record @param {bigint} time
   */
  #pair(isLeft, key, record, time) {
    const others = this.#keys.timeline(isLeft ? RIGHT : LEFT, key);
    return others.scan(time - this.#within, time + this.#within).map(([stateKey, stored]) => {
      if (!isLeft && this.#kind === "left" && !held.isMarked(stored)) {
        state.put(stateKey, held.mark(stored));
      }
      const other = held.decode(stored);
      const later = helper.max(time, other.timestamp);
      return isLeft ? this.#outputs(record, other, later) : this.#outputs(other, record, later);
    });
  }

  /** @param {Bytes} key @param {bigint} time */
  #versionAt(key, time) {
    const [found] = this.#keys.timeline(VERSION, key).scan(~time, ~(time - this.#within), 1);
    const version = found && held.decode(found[1]);
    return version?.value ? version : null;
  }

  /**
   * A version's timer fires when it replaces the one before, and again when it is too old.
   * @param {Timer} timer @param {Bytes} key @param {bigint} time
   */
  #ageVersion(timer, key, time) {
    const [older] = this.#keys.timeline(VERSION, key).scan(~time + 1n, helper.GREATEST, 1);
    if (older) helper.remove(older[0]);
    // One millisecond after the last record that may use it is combined.
    const tooOld = helper.min(time + this.#within + 2n, helper.GREATEST);
    const stored = state.get(timer.key);
    if (timer.at < tooOld && stored && held.decode(stored).value) helper.wakeAt(timer.key, tooOld);
    else state.delete(timer.key);
  }
}
