// Holds a payment back if its card is being used too fast, or if it has no exchange rate. Records
// come keyed by card, and leave keyed by payment.
import { config, type InputRecord, type Output, type Timer, toJson } from "ichido";
import { Expiring } from "ichido/expiring";
import { InOrder } from "ichido/order";
import { VELOCITY_MS } from "./periods.ts";
import { Priced, read } from "./records.ts";

// The rule depends on what came before, so it must see payments in order of time, not of arrival.
const inOrder = new InOrder("in-order");
const uses = new Expiring<bigint[]>("uses", { keepMs: VELOCITY_MS });

let limit: number;

export function init() {
  limit = Number(config.get("MAX_IN_TEN_MINUTES"));
  if (!Number.isInteger(limit) || limit < 1) throw new Error("set MAX_IN_TEN_MINUTES to 1 or more");
}

export function transform(record: InputRecord): Output[] {
  inOrder.hold(record);
  return [];
}

export function onTimer(timer: Timer): Output[] {
  uses.expire(timer);
  const record = inOrder.release(timer);
  if (record === null) return [];

  const payment = read(Priced, record.value);
  const isTooFast = recordUse(payment.card, record.timestamp) >= limit;
  const reason = isTooFast ? "velocity" : payment.rate === null ? "no-rate" : null;
  if (reason === null) return [{ topic: "approved", key: payment.id, value: record.value }];
  return [{ topic: "held", key: payment.id, value: toJson({ ...payment, reason }) }];
}

/** Returns how many recent uses came before. Those of one millisecond do not count each other. */
function recordUse(card: string, now: bigint) {
  const recent = (uses.get(card, now) ?? []).filter((time) => now - time < VELOCITY_MS);
  uses.put(card, now, [...recent, now]);
  return recent.filter((time) => time < now).length;
}
