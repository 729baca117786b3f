/**
 * Tumbling, hopping and session windows on event time. Each window of each key closes once.
 *
 * Values are kept as JSON. Only records with equal keys meet, so to group by a field, deploy with
 * `key_by` on it.
 *
 *     const totals = new Tumbling("totals", { sizeMs: 60_000, initial: 0 });
 *
 *     export function transform({ key, timestamp, value }) {
 *       totals.update(key, timestamp, (total) => total + Number(text(value)));
 *     }
 *
 *     export function* onTimer(timer) {
 *       const window = totals.close(timer);
 *       if (window) yield { key: window.key, value: `${window.value}` };
 *     }
 */

/** @import { Bytes, Timer } from "../index.js" */
import { state, text } from "../index.js";
import * as helper from "./helper.js";
import { resume } from "./timer-call.js";

/**
 * @template T
 * @typedef {object} Window A window that has closed.
 * @property {Uint8Array} key
 * @property {bigint} start
 * @property {bigint} end The first millisecond after it.
 * @property {T} value
 */

/**
 * Windows of one size that overlap: one starts at every hop from the Unix epoch.
 * @template T
 */
export class Hopping {
  #keys;
  #size;
  #hop;
  #grace;
  #initial;

  /**
   * Each window stays open for `graceMs` after its end. State and timer keys start with `name/`.
   * @param {string} name
   * @param {{sizeMs: number, hopMs: number, initial: T, graceMs?: number}} options
   */
  constructor(name, { sizeMs, hopMs, initial, graceMs = 0 }) {
    this.#keys = new helper.Keys(name);
    this.#size = helper.duration("sizeMs", sizeMs, 1n);
    this.#hop = helper.duration("hopMs", hopMs, 1n);
    if (this.#hop > this.#size) throw new RangeError("hopMs must be at most sizeMs");
    this.#grace = helper.duration("graceMs", graceMs, 0n);
    this.#initial = helper.toJson(initial);
  }

  /**
   * Stores what `change` returns for the key's value, in every window that holds `timestamp`. If one
   * of them has closed, it changes none and throws `Late`.
   * @param {Bytes} key @param {bigint | number | null} timestamp @param {(value: T) => T} change
   */
  update(key, timestamp, change) {
    const time = helper.required(timestamp);
    const sizeAgo = time - this.#size;
    const first = sizeAgo - (((sizeAgo % this.#hop) + this.#hop) % this.#hop) + this.#hop;
    helper.checkBefore(first + this.#size + this.#grace);
    for (let start = first; start <= time; start += this.#hop) {
      const end = start + this.#size;
      const stateKey = this.#keys.of(`${start}/${end}/`, key);
      const stored = state.get(stateKey);
      const value = change(JSON.parse(stored ? text(stored) : this.#initial));
      state.put(stateKey, helper.toJson(value));
      if (!stored) helper.emitAt(stateKey, end + this.#grace, end - 1n);
    }
  }

  /**
   * Call this for every timer. If the timer ends one of these windows, it takes that window out of
   * state and returns it, and the timer's outputs get its last millisecond.
   * @param {Timer} timer
   * @returns {Window<T> | null}
   */
  close(timer) {
    const stored = this.#keys.take(timer);
    if (!stored) return null;
    const [start, rest] = helper.splitWord(timer.key.subarray(this.#keys.prefix.length));
    const [end, key] = helper.splitWord(rest);
    resume(timer, BigInt(end) - 1n);
    return { key, start: BigInt(start), end: BigInt(end), value: JSON.parse(text(stored)) };
  }
}

/**
 * Windows of one size, end to end from the Unix epoch.
 * @template T
 * @extends {Hopping<T>}
 */
export class Tumbling extends Hopping {
  /** @param {string} name @param {{sizeMs: number, initial: T, graceMs?: number}} options */
  constructor(name, options) {
    super(name, { ...options, hopMs: options.sizeMs });
  }
}

/**
 * Windows that last from a key's first record until it has been silent for a gap.
 * @template T
 */
export class Sessions {
  #keys;
  #gap;
  #grace;
  #initial;
  #merge;

  /**
   * Records less than `gapMs` apart share a session. When one falls between two sessions, `merge`
   * makes one value of the earlier's and the later's.
   * @param {string} name
   * @param {{gapMs: number, initial: T, merge: (earlier: T, later: T) => T, graceMs?: number}} options
   */
  constructor(name, { gapMs, initial, merge, graceMs = 0 }) {
    // It is rarely called, so its absence would show only much later.
    if (typeof merge !== "function") throw new TypeError("merge must be a function");
    this.#merge = merge;
    this.#keys = new helper.Keys(name);
    this.#gap = helper.duration("gapMs", gapMs, 1n);
    this.#grace = helper.duration("graceMs", graceMs, 0n);
    this.#initial = helper.toJson(initial);
  }

  /**
   * Stores what `change` returns for the value of the session that holds `timestamp`. More than the
   * grace behind event time, where that session may have closed, it throws `Late`.
   * @param {Bytes} key @param {bigint | number | null} timestamp @param {(value: T) => T} change
   */
  update(key, timestamp, change) {
    const time = helper.required(timestamp);
    helper.checkBefore(time + this.#grace + 1n);
    // Each session is stored under its end, with its start and its value.
    const sessions = this.#keys.timeline("s", key);
    // Sessions do not overlap and last a gap or more, so a record touches at most two.
    const touched = sessions
      .scan(time + 1n, helper.GREATEST, 2)
      .map(([stateKey, stored]) => this.#read(stateKey, stored))
      .filter(({ start }) => start < time + this.#gap);
    const start = touched.map(({ start }) => start).reduce(helper.min, time);
    const end = touched.map(({ end }) => end).reduce(helper.max, time + this.#gap);
    const [earlier = JSON.parse(this.#initial), later] = touched.map(({ value }) => value);
    const value = change(later === undefined ? earlier : this.#merge(earlier, later));

    const stateKey = sessions.at(end);
    state.put(stateKey, helper.sortable(start) + helper.toJson(value));
    helper.emitAt(stateKey, end + this.#grace, end - 1n);
    for (const old of touched) if (old.end !== end) helper.remove(sessions.at(old.end));
  }

  /**
   * As `Hopping.close`. A session ends a gap after its last record.
   * @param {Timer} timer
   */
  close(timer) {
    const stored = this.#keys.take(timer);
    const session = stored && this.#read(timer.key, stored);
    if (session) resume(timer, session.end - 1n);
    return session;
  }

  /** @param {Uint8Array} stateKey @param {Uint8Array} stored @returns {Window<T>} */
  #read(stateKey, stored) {
    const { key, time } = this.#keys.parse(stateKey);
    const value = JSON.parse(text(stored.subarray(helper.SORTABLE)));
    return { key, start: helper.readSortable(stored), end: time, value };
  }
}
