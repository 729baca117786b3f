/** Helpers for unit tests, which run in Node.js. */

/** @import { Bytes, Clock, InputRecord, Output, Timer } from "./index.js" */
import { Buffer } from "node:buffer";
import { toBytes } from "./convert.js";
import { install } from "./host.js";
import { checkOutput, iterateOutputs } from "./outputs.js";
import { EventClock } from "./time/event-clock.js";
import { max } from "./time/helper.js";
import { runTimer } from "./time/timer-call.js";

/**
 * An input record, with defaults for whatever is left out.
 * @param {Partial<Omit<InputRecord, "key" | "value">> & {key?: Bytes | null, value?: Bytes | null}} fields
 * @returns {InputRecord}
 */
export function record({ key = null, value = null, ...rest }) {
  return {
    topic: "input",
    partition: 0,
    offset: 0n,
    timestamp: null,
    headers: [],
    key: key === null ? null : toBytes(key),
    value: value === null ? null : toBytes(value),
    ...rest,
  };
}

/** Hexadecimal sorts as the bytes do. @param {Bytes} key */
const hex = (key) => Buffer.from(toBytes(key)).toString("hex");

/** @template T @typedef {(argument: T) => Iterable<Output> | undefined | void} Handler */

/**
 * Creating one makes it the host that `config`, `state`, `tables` and `timers` use.
 *
 * Call your own functions, or give them as `transform` and `onTimer` and `send` records. Then it
 * stands for one task: it moves event time after every record, fires timers, and undoes the writes
 * of a call that throws. Once `now` has a wall time, a timestamp ahead of that counts only when it
 * is reached. For the real rules of keys and time, use `ichido test`.
 */
export class FakeHost {
  /** What each clock reads. @type {Record<Clock, bigint | null>} */
  now = { "event-time": null, "wall-time": null };
  /** The greatest value given to `timers.holdWatermark`. */
  watermarkHoldMs = 0n;

  /** @type {Map<string, [Uint8Array, Uint8Array]>} */
  #entries = new Map();
  /** @type {Map<string, Timer>} */
  #timers = new Map();
  #nextOffset = 0n;
  #clock;
  #handlers;

  /**
   * @param {object} [given]
   * @param {Record<string, string>} [given.config]
   * @param {Record<string, Record<string, Bytes>>} [given.tables] By topic, then by key.
   * @param {Handler<InputRecord>} [given.transform]
   * @param {Handler<Timer>} [given.onTimer]
   * @param {string[]} [given.inputs] Each holds event time back until it has a record or goes
   *   `idle`. Any other topic becomes an input with its first record.
   * @param {string[]} [given.upstreamInputs] Those that another transform writes. Only `watermark`
   *   moves their time.
   * @param {number} [given.outOfOrderMs] Stands for the spec's `time.out_of_order_seconds`.
   */
  constructor(given = {}) {
    const { config = {}, tables = {}, inputs = [], upstreamInputs = [], outOfOrderMs = 0 } = given;
    this.#clock = new EventClock(inputs, upstreamInputs, BigInt(outOfOrderMs));
    this.#handlers = given;
    install({
      configGet: (name) => (Object.hasOwn(config, name) ? (config[name] ?? null) : null),
      tableGet: (topic, key) => {
        const table = tables[topic];
        if (!table) throw new Error(`no such table: ${topic}`);
        const row = Object.entries(table).find(([found]) => hex(found) === hex(key));
        return row ? toBytes(row[1]) : null;
      },
      stateGet: (key) => this.#entries.get(hex(key))?.[1].slice() ?? null,
      statePut: (key, value) => {
        this.#entries.set(hex(key), [Uint8Array.from(key), Uint8Array.from(value)]);
      },
      stateDelete: (key) => {
        this.#entries.delete(hex(key));
      },
      stateScan: (start, end, limit) =>
        [...this.#entries.values()]
          .filter(([key]) => hex(key) >= hex(start) && (end === null || hex(key) < hex(end)))
          .sort(([a], [b]) => Buffer.compare(a, b))
          .slice(0, limit)
          .map(([key, value]) => [key.slice(), value.slice()]),
      timerNow: (clock) => this.now[clock],
      timerSet: (clock, key, at) => {
        this.#timers.set(clock + hex(key), { partition: 0, clock, key: Uint8Array.from(key), at });
      },
      timerCancel: (clock, key) => {
        this.#timers.delete(clock + hex(key));
      },
      holdWatermark: (ms) => {
        this.watermarkHoldMs = max(this.watermarkHoldMs, ms);
      },
    });
  }

  /**
   * When a timer is due, or null if it is not set.
   * @param {Clock} clock @param {Bytes} key
   */
  timer(clock, key) {
    return this.#timers.get(clock + hex(key))?.at ?? null;
  }

  /**
   * Runs a record, at the next offset, and then the timers that have become due.
   * @param {InputRecord} input
   */
  send(input) {
    const { transform } = this.#handlers;
    if (!transform) throw new Error("give FakeHost a transform");
    this.#clock.inputs.add(input.topic);
    const outputs = this.#attempt(() => transform({ ...input, offset: this.#nextOffset++ }));
    this.#clock.see(input.topic, input.timestamp);
    return [...outputs, ...this.#fireDueTimers()];
  }

  /**
   * Moves a clock forward, and runs the timers that have become due.
   * @param {Clock} clock @param {bigint | number} to
   */
  advance(clock, to) {
    this.#move(clock, BigInt(to));
    return this.#fireDueTimers();
  }

  /**
   * Stops an input from holding the others back until its next record, and runs timers.
   * @param {string} topic
   */
  idle(topic) {
    this.#clock.idle.add(topic);
    return this.#fireDueTimers();
  }

  /**
   * Moves the time of an upstream input forward, and runs timers.
   * @param {string} topic @param {bigint | number} to
   */
  watermark(topic, to) {
    this.#clock.move(topic, BigInt(to));
    return this.#fireDueTimers();
  }

  /** @param {Clock} clock @param {bigint | null} to */
  #move(clock, to) {
    if (to !== null) this.now[clock] = max(to, this.now[clock] ?? to);
  }

  /** @param {Handler<void>} call */
  #attempt(call) {
    const [entries, timers] = [new Map(this.#entries), new Map(this.#timers)];
    try {
      const outputs = [...iterateOutputs(call())];
      outputs.forEach(checkOutput);
      return outputs;
    } catch (error) {
      [this.#entries, this.#timers] = [entries, timers];
      throw error;
    }
  }

  #fireDueTimers() {
    this.#move("event-time", this.#clock.read(this.now["wall-time"]));
    const { onTimer } = this.#handlers;
    /** @type {Output[]} */
    const outputs = [];
    for (;;) {
      const [due] = [...this.#timers]
        .filter(([, { clock, at }]) => at <= (this.now[clock] ?? at - 1n))
        .sort(([idA, a], [idB, b]) => Number(a.at - b.at) || (idA < idB ? -1 : 1));
      if (!due) return outputs;
      if (!onTimer) throw new Error("a timer is due; give FakeHost an onTimer");
      this.#timers.delete(due[0]);
      outputs.push(...this.#attempt(() => runTimer(onTimer, due[1])));
    }
  }
}
