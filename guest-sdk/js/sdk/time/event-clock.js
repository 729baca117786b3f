// Works out event time for unit tests, by a simpler rule than the host's.

import { max, min } from "./helper.js";

export class EventClock {
  /** @type {Set<string>} */
  idle = new Set();
  /** @type {Map<string, bigint>} */
  #reached = new Map();
  /** Timestamps that do not count yet, with their topics. @type {[string, bigint][]} */
  #waiting = [];
  #upstream;
  #outOfOrder;

  /** @param {string[]} inputs @param {string[]} upstream @param {bigint} outOfOrder */
  constructor(inputs, upstream, outOfOrder) {
    this.inputs = new Set([...inputs, ...upstream]);
    this.#upstream = upstream;
    this.#outOfOrder = outOfOrder;
  }

  /** Notes a record that succeeded. @param {string} topic @param {bigint | null} timestamp */
  see(topic, timestamp) {
    this.idle.delete(topic);
    if (timestamp !== null && !this.#upstream.includes(topic)) {
      this.#waiting.push([topic, timestamp]);
    }
  }

  /** @param {string} topic @param {bigint} to */
  move(topic, to) {
    this.#reached.set(topic, max(to, this.#reached.get(topic) ?? to));
  }

  /**
   * The least time of the inputs that are not idle, or the greatest if all are.
   * @param {bigint | null} wallTime
   */
  read(wallTime) {
    for (const [topic, timestamp] of this.#waiting.splice(0)) {
      if (wallTime === null || timestamp <= wallTime)
        this.move(topic, timestamp - this.#outOfOrder);
      else this.#waiting.push([topic, timestamp]);
    }
    if (this.#reached.size === 0) return null;
    const active = [...this.inputs].filter((topic) => !this.idle.has(topic));
    if (active.length === 0) return [...this.#reached.values()].reduce(max);
    const times = active.flatMap((topic) => this.#reached.get(topic) ?? []);
    return times.length === active.length ? times.reduce(min) : null;
  }
}
