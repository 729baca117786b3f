// The actions that use the helpers for time.

/** @import { InputRecord, Output, Timer } from "ichido" */
import { header, Late, text, withValue } from "ichido";
import { Dedup } from "ichido/dedup";
import { Expiring } from "ichido/expiring";
import { Join, TableJoin } from "ichido/join";
import { InOrder } from "ichido/order";
import { Calendar, Hopping, Sessions, Tumbling } from "ichido/window";

/** @param {InputRecord | null} record */
const show = (record) => (record ? text(record.value) || "null" : "none");

/** @type {import("ichido/join").OuterCombine} */
function pair(left, right) {
  const present = left ?? right;
  return present ? [withValue(present, `${show(left)}+${show(right)}`)] : [];
}

/** @param {InputRecord} left */
const afterArrow = (left) => />(.*)/s.exec(text(left.value))?.[1];

/** @param {number} a @param {number} b */
const merge = (a, b) => a + b;

const days = new Calendar("days", { unit: "day", zone: "America/New_York", initial: 0 });
/** @type {Record<string, Hopping<number> | Calendar<number> | Sessions<number>>} */
const windows = {
  tumbling: new Tumbling("tumbling", { sizeMs: 100, graceMs: 20, initial: 0 }),
  hopping: new Hopping("hopping", { sizeMs: 100, hopMs: 40, initial: 0 }),
  sessions: new Sessions("sessions", { gapMs: 100, initial: 0, merge }),
  "patient-sessions": new Sessions("patient", { gapMs: 100, graceMs: 20, initial: 0, merge }),
  correcting: new Tumbling("correcting", { sizeMs: 100, correctionsMs: 100, initial: 0 }),
  days,
  "foreign-group": new Tumbling("foreign-group", { sizeMs: 100, initial: 0 }),
  "partial-group": new Tumbling("partial-group", { sizeMs: 100, partial: true, initial: 0 }),
};
/** @type {Record<string, Join | TableJoin>} */
const joins = {
  inner: Join.inner("inner", { withinMs: 100 }, pair),
  left: Join.left("left", { withinMs: 100 }, pair),
  "as-of": Join.asOf("as-of", { withinMs: 100 }, pair),
  outer: Join.outer("outer", { afterMs: 100 }, pair),
  tables: TableJoin.inner("tables", {}, pair),
  foreign: TableJoin.left("foreign", { foreignKey: afterArrow }, pair),
};
const order = new InOrder("order");
const seen = new Dedup("seen", { keepMs: 100 });
/** @type {Expiring<number>} */
const sums = new Expiring("sums", { keepMs: 100 });

/** @param {string} action @param {InputRecord} record @returns {Generator<Output>} */
export function* act(action, record) {
  const [key, time, amount] = [record.key ?? "", record.timestamp, Number(text(record.value))];
  try {
    if (action.startsWith("twice:")) {
      for (const partition of [record.partition, record.partition + 1]) {
        yield* act(action.slice("twice:".length), { ...record, partition });
      }
    } else if (action === "days") {
      const zone = record.topic === "right" ? "Asia/Tokyo" : null;
      days.update(key, time, (total) => total + amount, zone);
    } else if (action in windows) {
      const group = action.endsWith("-group") ? "all" : key;
      windows[action].update(group, time, (total) => total + amount);
    } else if (action in joins) {
      yield* joins[action].add(record.topic === "left" ? "left" : "right", key, record);
    } else if (action.startsWith("ordered")) {
      order.hold(record);
    } else if (action === "dedup") {
      if (seen.insert(key, time)) yield withValue(record, record.value);
    } else if (action === "expiring") {
      const total = (sums.get(key, time) ?? 0) + amount;
      sums.put(key, time, total);
      yield { key, value: `${total}` };
    } else if (action === "forget") {
      sums.delete(key);
    } else {
      throw new Error("unknown action");
    }
  } catch (error) {
    if (!(error instanceof Late)) throw error;
    yield { key, value: "late" };
  }
}

/** @param {Timer} timer @returns {Generator<Output>} */
export function* fire(timer) {
  seen.expire(timer);
  sums.expire(timer);
  for (const kind of Object.values(windows)) {
    const window = kind.close(timer);
    if (!window) continue;
    const was = window.replaces === null ? "" : ` was ${window.replaces}`;
    yield { key: window.key, value: `${window.start}..${window.end} ${window.value}${was}` };
  }
  for (const join of Object.values(joins)) yield* join.fire(timer);
  const record = order.release(timer);
  if (!record) return;
  const [, action] = text(header(record, "do")).split("-");
  yield* action ? act(action, record) : [withValue(record, record.value)];
}
