// What the helpers for time share: their keys, their clock and the stamp of their outputs.

/** @import { Bytes, Timer } from "../index.js" */
import { toBytes, toInt64 } from "../convert.js";
import { Late, state, text, timers } from "../index.js";
import { resumedAt } from "./timer-call.js";

/** The length of what `sortable` gives. */
export const SORTABLE = 16;
export const GREATEST = 2n ** 63n - 1n;
const LEAST = -(2n ** 63n);
const SLASH = 0x2f;

// biome-ignore-start lint/complexity/useMathMinMax: Math takes no bigint
/** @param {bigint} a @param {bigint} b */
export const min = (a, b) => (a < b ? a : b);
/** @param {bigint} a @param {bigint} b */
export const max = (a, b) => (a > b ? a : b);
// biome-ignore-end lint/complexity/useMathMinMax: as above

/**
 * Event time may have leapt far past a timer, but the later timers have yet to fire. So one helper
 * that is fed from another's timer goes by that timer's time.
 */
export const now = () => resumedAt() ?? timers.now("event-time");

/** @param {bigint} time */
export function checkBefore(time) {
  const reached = now();
  if (reached !== null && reached >= time) throw new Late();
}

/** @param {bigint | number | null} timestamp */
export function required(timestamp) {
  if (timestamp === null) throw new Error("the record has no timestamp");
  return toInt64(timestamp);
}

/** @param {string} option @param {bigint | number} ms @param {bigint} least */
export function duration(option, ms, least) {
  if ((typeof ms === "bigint" || Number.isInteger(ms)) && ms >= least) return BigInt(ms);
  throw new RangeError(`${option} must be a whole number, ${least} or more`);
}

/** @param {Bytes} key @param {bigint} at */
export const wakeAt = (key, at) => timers.set("event-time", key, min(at, GREATEST));

/**
 * Sets a timer whose outputs will be stamped `timestamp`.
 * @param {Bytes} key @param {bigint} at @param {bigint} timestamp
 */
export function emitAt(key, at, timestamp) {
  timers.holdWatermark(min(at - timestamp, GREATEST));
  wakeAt(key, at);
}

/** @param {Bytes} key */
export function remove(key) {
  state.delete(key);
  timers.cancel("event-time", key);
}

/** @param {Bytes[]} parts */
export function concat(...parts) {
  const arrays = parts.map(toBytes);
  const whole = new Uint8Array(arrays.reduce((size, array) => size + array.length, 0));
  let at = 0;
  for (const array of arrays) {
    whole.set(array, at);
    at += array.length;
  }
  return whole;
}

/** Splits at the first slash. @param {Uint8Array} bytes @returns {[string, Uint8Array]} */
export function splitWord(bytes) {
  const slash = bytes.indexOf(SLASH);
  return [text(bytes.subarray(0, slash)), bytes.subarray(slash + 1)];
}

/** Hexadecimal digits that sort as the numbers do. @param {bigint} number */
export const sortable = (number) =>
  (min(max(number, LEAST), GREATEST) - LEAST).toString(16).padStart(SORTABLE, "0");

/** Reads the `sortable` that the bytes start with. @param {Uint8Array} bytes */
export const readSortable = (bytes) => BigInt(`0x${text(bytes.subarray(0, SORTABLE))}`) + LEAST;

/** @param {unknown} value */
export function toJson(value) {
  if (value === undefined) throw new TypeError("the value to keep is undefined");
  return JSON.stringify(value);
}

/** The state and timer keys of one helper, which all start with `name/`. */
export class Keys {
  /** @param {string} name */
  constructor(name) {
    // With a slash in a name, one helper could take another's keys for its own.
    if (name.includes("/")) throw new RangeError("the name must not contain a slash");
    this.prefix = toBytes(`${name}/`);
  }

  /** @param {Bytes[]} rest */
  of(...rest) {
    return concat(this.prefix, ...rest);
  }

  /** The rest of a timer's key, if it is one of these. @param {Timer} timer */
  restOf({ key }) {
    const isOurs = this.prefix.every((byte, at) => key[at] === byte);
    return isOurs ? key.subarray(this.prefix.length) : null;
  }

  /** Removes a timer's entry from state, and says whether it is one of these. @param {Timer} timer */
  expire(timer) {
    const isOurs = this.restOf(timer) !== null;
    if (isOurs) state.delete(timer.key);
    return isOurs;
  }

  /** As `expire`, but returns what was stored. @param {Timer} timer */
  take(timer) {
    const stored = this.restOf(timer) && state.get(timer.key);
    if (stored) state.delete(timer.key);
    return stored;
  }

  /**
   * The entries for one key, in order of time: `name/TAG LENGTH/KEY/TIME`. The length keeps the
   * entries of one key from falling among those of another.
   * @param {string} tag @param {Bytes} key
   */
  timeline(tag, key) {
    const bytes = toBytes(key);
    const start = this.of(`${tag}${bytes.length}/`, bytes, "/");
    /** @param {bigint} time */
    const at = (time) => concat(start, sortable(time));
    return {
      at,
      /** @param {bigint} first @param {bigint} last */
      scan: (first, last, limit = 2 ** 31 - 1) =>
        state.scan(at(first), concat(at(last), "~"), limit),
    };
  }

  /** Reads the key of an entry of a `timeline`. @param {Uint8Array} stateKey */
  parse(stateKey) {
    const [head, rest] = splitWord(stateKey.subarray(this.prefix.length));
    const length = Number(head.slice(1));
    const time = readSortable(rest.subarray(length + 1));
    return { tag: head[0], key: rest.slice(0, length), time };
  }
}
