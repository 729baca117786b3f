// The actions that use the helpers for time.

/** @import { InputRecord, Output, Timer } from "ichido" */
import { header, Late, text, withValue } from "ichido";
import { Dedup } from "ichido/dedup";
import { Expiring } from "ichido/expiring";
import { Join } from "ichido/join";
import { InOrder } from "ichido/order";
import { Hopping, Sessions, Tumbling } from "ichido/window";

/** @type {import("ichido/join").Combine} */
function pair(left, right) {
  const partner = right ? text(right.value) || "null" : "none";
  return [withValue(left, `${text(left.value)}+${partner}`)];
}

/** @param {number} a @param {number} b */
const merge = (a, b) => a + b;

/** @type {Record<string, Hopping<number> | Sessions<number>>} */
const windows = {
  tumbling: new Tumbling("tumbling", { sizeMs: 100, graceMs: 20, initial: 0 }),
  hopping: new Hopping("hopping", { sizeMs: 100, hopMs: 40, initial: 0 }),
  sessions: new Sessions("sessions", { gapMs: 100, initial: 0, merge }),
  "patient-sessions": new Sessions("patient", { gapMs: 100, graceMs: 20, initial: 0, merge }),
};
/** @type {Record<string, Join>} */
const joins = {
  inner: Join.inner("inner", { withinMs: 100 }, pair),
  left: Join.left("left", { withinMs: 100 }, pair),
  "as-of": Join.asOf("as-of", { withinMs: 100 }, pair),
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
    } else if (action in windows) {
      windows[action].update(key, time, (total) => total + amount);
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
    if (window) yield { key: window.key, value: `${window.start}..${window.end} ${window.value}` };
  }
  for (const join of Object.values(joins)) yield* join.fire(timer);
  const record = order.release(timer);
  if (!record) return;
  const [, action] = text(header(record, "do")).split("-");
  yield* action ? act(action, record) : [withValue(record, record.value)];
}
