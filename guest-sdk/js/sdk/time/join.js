/**
 * Joins of two streams by key and time, and of two tables.
 *
 *     const paid = Join.left("paid", { afterMs: 600_000 }, (order, payment) => [
 *       withValue(order, payment ? "paid" : "unpaid"),
 *     ]);
 *
 *     export const transform = (record) =>
 *       paid.add(record.topic === "orders" ? "left" : "right", record.key, record);
 *     export const onTimer = (timer) => paid.fire(timer);
 *
 * Only records with equal keys meet, so to join by a field, deploy with `key_by` on it. State and
 * timer keys start with `name/`.
 */

/** @import { Bytes, InputRecord, Output, Timer } from "../index.js" */
/** @import { Item } from "./wire.js" */
import { iterateOutputs } from "../outputs.js";
import { checkFunction, duration, Helper, Operation, required } from "./helper.js";
import { stamped } from "./timer-call.js";
import { packRecord, readRecord } from "./wire.js";

/**
 * @typedef {(left: InputRecord, right: InputRecord | null) => Iterable<Output> | undefined} Combine
 * Gives the outputs for a left record and its partner, if it has one.
 */

/**
 * @typedef {(left: InputRecord | null, right: InputRecord | null) => Iterable<Output> | undefined} OuterCombine
 * Gives the outputs for a left record, a right one, or both.
 */

/**
 * @typedef {object} JoinOptions Give at least one of the three bounds.
 * @property {number} [withinMs] The default of the next two. Without it, that is 0.
 * @property {number} [beforeMs] A right record pairs with a left one at most this long before it,
 * @property {number} [afterMs] or this long after it.
 * @property {boolean} [partial] As in `ichido/window`.
 * @property {readonly string[]} [topics] As in `ichido/window`, for the outputs that `fire` returns.
 */

/**
 * @typedef {object} TableJoinOptions
 * @property {(left: InputRecord) => Bytes | null | undefined} [foreignKey] Gives the key of the
 *   right row that a left row refers to, if any. It gets no tombstones, and needs a deployment with
 *   `tasks = 1`. Without it, rows pair by their keys.
 */

/** A join of two streams. The results do not depend on the order of arrival. */
export class Join {
  #helper;
  #combine;

  /**
   * @private
   * @param {"inner" | "left" | "outer" | "as-of"} kind @param {string} name
   * @param {JoinOptions} options @param {Combine | OuterCombine} combine
   */
  constructor(kind, name, { withinMs, beforeMs, afterMs, partial, topics }, combine) {
    checkFunction("combine", combine);
    if ((withinMs ?? beforeMs ?? afterMs) === undefined) {
      throw new RangeError("give withinMs, beforeMs or afterMs");
    }
    const within = duration("withinMs", withinMs ?? 0, 0n);
    const firstMs = duration("beforeMs", beforeMs ?? within, 0n);
    const secondMs = duration("afterMs", afterMs ?? within, 0n);
    this.#helper = new Helper(kind, name, { firstMs, secondMs, partial, topics });
    this.#combine = combine;
  }

  /**
   * Combines each left and right record that pair, as soon as both have come. The outputs get the
   * later of their timestamps.
   * @param {string} name @param {JoinOptions} options @param {Combine} combine
   */
  static inner(name, options, combine) {
    return new Join("inner", name, options, combine);
  }

  /**
   * As `inner`, but a left record that finds no partner is combined with null once its time is up.
   * Those outputs get its timestamp.
   * @param {string} name @param {JoinOptions} options @param {Combine} combine
   */
  static left(name, options, combine) {
    return new Join("left", name, options, combine);
  }

  /**
   * As `left`, and likewise for a right record that finds no partner.
   * @param {string} name @param {JoinOptions} options @param {OuterCombine} combine
   */
  static outer(name, options, combine) {
    return new Join("outer", name, options, combine);
  }

  /**
   * Combines each left record, once event time has passed it, with the latest right record that is
   * not after it. That is null if it is a tombstone or more than `withinMs` older. Of right records
   * with one timestamp, the last to come counts. The outputs get the left's timestamp.
   * @param {string} name
   * @param {{withinMs: number} & Pick<JoinOptions, "partial" | "topics">} options
   * @param {Combine} combine
   */
  static asOf(name, { withinMs, partial, topics }, combine) {
    duration("withinMs", withinMs, 0n);
    return new Join("as-of", name, { beforeMs: withinMs, partial, topics }, combine);
  }

  /**
   * Takes in a record of either side, and returns the outputs to emit. One older than event time
   * throws `Late`.
   * @param {"left" | "right"} side @param {Bytes} key @param {InputRecord} record
   */
  add(side, key, record) {
    required(record.timestamp);
    const pairs = this.#helper.call(addition(side), key, { value: packRecord(record) }) ?? [];
    return pairs.flatMap((pair) => combined(pair, this.#combine));
  }

  /**
   * Call this for every timer. If the timer is this join's, it returns the outputs that are due and
   * removes what is no longer needed.
   * @param {Timer} timer
   */
  fire(timer) {
    const pair = this.#helper.offer(timer)?.[0];
    return pair ? combined(pair, this.#combine) : [];
  }
}

/**
 * A join of two tables, each the latest record by key. Its result follows a change on either side,
 * so `combine` should give one output with the left's key.
 */
export class TableJoin {
  #helper;
  #combine;
  #foreignKey;

  /**
   * @private
   * @param {"inner-tables" | "left-tables"} kind @param {string} name
   * @param {TableJoinOptions} options @param {Combine} combine
   */
  constructor(kind, name, { foreignKey }, combine) {
    checkFunction("combine", combine);
    const hasForeignKey = foreignKey !== undefined;
    if (hasForeignKey) checkFunction("foreignKey", foreignKey);
    this.#helper = new Helper(kind, name, { hasForeignKey });
    this.#combine = combine;
    this.#foreignKey = foreignKey;
  }

  /**
   * Has a result for each left row that has a right one.
   * @param {string} name @param {TableJoinOptions} options @param {Combine} combine
   */
  static inner(name, options, combine) {
    return new TableJoin("inner-tables", name, options, combine);
  }

  /**
   * Has a result for each left row. One with no right row is combined with null.
   * @param {string} name @param {TableJoinOptions} options @param {Combine} combine
   */
  static left(name, options, combine) {
    return new TableJoin("left-tables", name, options, combine);
  }

  /**
   * Takes in a row of either side, or its tombstone, and returns the outputs to emit. A result that
   * is gone gives a tombstone with the left's key, for the first output topic.
   * @param {"left" | "right"} side @param {Bytes} key @param {InputRecord} record
   * @returns {Output[]}
   */
  add(side, key, record) {
    const isLeftRow = side === "left" && record.value !== null;
    const extra = isLeftRow ? this.#foreignKey?.(record) : null;
    const pairs = this.#helper.call(addition(side), key, { extra, value: packRecord(record) });
    return (pairs ?? []).flatMap((pair) =>
      pair.first
        ? combined(pair, this.#combine)
        : stamped({ key: pair.key, value: null }, pair.timestamp),
    );
  }

  /**
   * Call this for every timer, so that a deploy can check the join against its state. It returns no
   * outputs.
   * @param {Timer} timer
   * @returns {Output[]}
   */
  fire(timer) {
    this.#helper.offer(timer);
    return [];
  }
}

/** @param {"left" | "right"} side */
function addition(side) {
  if (side !== "left" && side !== "right") throw new TypeError('a side is "left" or "right"');
  return side === "left" ? Operation.addLeft : Operation.addRight;
}

/** @param {Item} pair @param {Combine | OuterCombine} combine @returns {Output[]} */
function combined({ first, second, timestamp }, combine) {
  // Only an outer join has pairs with no left record.
  const left = /** @type {InputRecord} */ (first && readRecord(first));
  const outputs = iterateOutputs(combine(left, second && readRecord(second)));
  return Array.from(outputs, (output) => stamped(output, timestamp));
}
