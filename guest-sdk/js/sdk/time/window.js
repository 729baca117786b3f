/**
 * Tumbling, hopping, calendar and session windows on event time.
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
 *
 * Only records with equal keys meet, so to group by a field, deploy with `key_by` on it. State and
 * timer keys start with `name/`.
 *
 * A value comes back as it was put. It may be made of null, booleans, numbers, bigints, strings,
 * arrays, plain objects, `Map`, `Set`, `Date` and `Uint8Array`, with `undefined` inside those.
 * Anything else throws, a subclass of these too.
 */

/** @import { Bytes, Timer } from "../index.js" */
import { toBytes } from "../convert.js";
import { text } from "../index.js";
import { checkFunction, duration, Helper, Operation, required } from "./helper.js";
import * as kept from "./kept.js";

/**
 * @template T
 * @typedef {object} Window A window that has closed.
 * @property {Uint8Array} key
 * @property {bigint} start
 * @property {bigint} end The first millisecond after it.
 * @property {T} value
 * @property {T | null} replaces In a correction, the value with which it last closed.
 */

/**
 * @template T
 * @typedef {object} WindowOptions
 * @property {T} initial The value of a new window.
 * @property {number} [graceMs] How long a window stays open after its end.
 * @property {number} [correctionsMs] How long it is kept after that. A record that comes meanwhile
 *   closes it again, with `replaces` set.
 * @property {boolean} [partial] Lets it take a key that belongs to another task, and so see only
 *   this task's part of that key's records. Otherwise such a record fails.
 * @property {readonly string[]} [topics] The outputs that its results go to, so that the others do
 *   not wait for them. By default, all.
 */

/** @template T */
class Windows {
  #helper;
  #initial;
  #merge;

  /** @param {Helper} helper @param {T} initial @param {(earlier: T, later: T) => T} [merge] */
  constructor(helper, initial, merge) {
    this.#helper = helper;
    this.#initial = kept.encode(initial);
    this.#merge = merge;
  }

  /**
   * Stores what `change` returns for the key's value, in every window that holds `timestamp`. If it
   * is too late for one of them, it changes none and throws `Late`.
   * @param {Bytes} key @param {bigint | number | null} timestamp @param {(value: T) => T} change
   */
  update(key, timestamp, change) {
    this.updateInZone(key, timestamp, change, null);
  }

  /**
   * Call this for every timer. If the timer closes one of these windows, it returns that window,
   * and the timer's outputs get its last millisecond.
   * @param {Timer} timer
   * @returns {Window<T> | null}
   */
  close(timer) {
    const closed = this.#helper.offer(timer)?.[0];
    if (!closed) return null;
    const { key, start, end, first, second } = closed;
    const replaces = second && kept.decode(text(second));
    return { key, start, end, value: kept.decode(text(first)), replaces };
  }

  /**
   * @protected
   * @param {Bytes} key @param {bigint | number | null} timestamp @param {(value: T) => T} change
   * @param {string | null} zone
   */
  updateInZone(key, timestamp, change, zone) {
    const keyBytes = toBytes(key);
    const time = required(timestamp);
    const windows = this.#helper.call(Operation.open, keyBytes, { time, extra: zone }) ?? [];
    // Every value is made before any is stored, so that an error changes no window.
    const changed = windows.map(({ start, end, first, second }) => {
      let value = kept.decode(first ? text(first) : this.#initial);
      if (second && this.#merge) value = this.#merge(value, kept.decode(text(second)));
      return { time: start, end, value: kept.encode(change(value)) };
    });
    for (const window of changed) this.#helper.call(Operation.store, keyBytes, window);
  }
}

/**
 * Windows of one size that overlap: one starts at every hop from the Unix epoch.
 * @template T
 * @extends {Windows<T>}
 */
export class Hopping extends Windows {
  /** @param {string} name @param {WindowOptions<T> & {sizeMs: number, hopMs: number}} options */
  constructor(name, { sizeMs, hopMs, initial, graceMs, correctionsMs, partial, topics }) {
    const firstMs = duration("sizeMs", sizeMs, 1n);
    const secondMs = duration("hopMs", hopMs, 1n);
    if (secondMs > firstMs) throw new RangeError("hopMs must be at most sizeMs");
    const shape = { firstMs, secondMs, graceMs, correctionsMs, partial, topics };
    super(new Helper("fixed", name, shape), initial);
  }
}

/**
 * Windows of one size, end to end from the Unix epoch.
 * @template T
 * @extends {Hopping<T>}
 */
export class Tumbling extends Hopping {
  /** @param {string} name @param {WindowOptions<T> & {sizeMs: number}} options */
  constructor(name, options) {
    super(name, { ...options, hopMs: options.sizeMs });
  }
}

/**
 * The days, weeks or months of a time zone such as `America/New_York`. A week starts on Monday, and
 * a day on which the clocks change is shorter or longer.
 * @template T
 * @extends {Windows<T>}
 */
export class Calendar extends Windows {
  /**
   * @param {string} name
   * @param {WindowOptions<T> & {unit?: "day" | "week" | "month", zone?: string}} options
   */
  constructor(name, options) {
    const { unit = "day", zone = "UTC", graceMs, correctionsMs, partial, topics } = options;
    if (!["day", "week", "month"].includes(unit)) {
      throw new RangeError('unit must be "day", "week" or "month"');
    }
    const shape = { zone, graceMs, correctionsMs, partial, topics };
    super(new Helper(unit, name, shape), options.initial);
  }

  /**
   * As `Hopping.update`. For this record, `zone` stands in for the calendar's own.
   * @override
   * @param {Bytes} key @param {bigint | number | null} timestamp @param {(value: T) => T} change
   * @param {string | null} [zone]
   */
  update(key, timestamp, change, zone = null) {
    this.updateInZone(key, timestamp, change, zone);
  }
}

/**
 * Windows that last from a key's first record until a gap after its last. A record is late if it is
 * more than the grace behind event time, where its session may have closed.
 * @template T
 * @extends {Windows<T>}
 */
export class Sessions extends Windows {
  /**
   * Records less than `gapMs` apart share a session. When one falls between two sessions, `merge`
   * makes one value of the earlier's and the later's.
   * @param {string} name
   * @param {Omit<WindowOptions<T>, "correctionsMs"> & {gapMs: number, merge: (earlier: T, later: T) => T}} options
   */
  constructor(name, options) {
    const { gapMs, initial, merge, graceMs, partial, topics } = options;
    checkFunction("merge", merge);
    if ("correctionsMs" in options) throw new TypeError("sessions have no corrections");
    const shape = { firstMs: duration("gapMs", gapMs, 1n), graceMs, partial, topics };
    super(new Helper("sessions", name, shape), initial, merge);
  }
}
