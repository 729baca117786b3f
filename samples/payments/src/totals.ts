// Adds up what has settled, by merchant and by the local day on which it was authorised. A day
// comes out when it ends, and again as a correction whenever more of it settles.
import { type InputRecord, type Output, type Timer, text, toJson } from "ichido";
import { Calendar } from "ichido/window";
import { SETTLE_WITHIN_MS } from "./periods.ts";
import { Matched, read } from "./records.ts";

const days = new Calendar("days", {
  unit: "day",
  correctionsMs: SETTLE_WITHIN_MS,
  initial: { count: 0, usd_cents: 0n },
});

export function transform(record: InputRecord): Output[] {
  const { merchant, zone, authorised_ms, usd_cents } = read(Matched, record.value);
  days.update(
    merchant,
    authorised_ms,
    (total) => ({ count: total.count + 1, usd_cents: total.usd_cents + usd_cents }),
    zone,
  );
  return [];
}

export function onTimer(timer: Timer): Output[] {
  const day = days.close(timer);
  if (day === null) return [];
  const merchant = text(day.key);
  const [start, end] = [day.start, day.end].map((ms) => new Date(Number(ms)).toISOString());
  const value = toJson({ merchant, start, end, ...day.value, replaces: day.replaces });
  return [{ key: `${merchant}/${start}`, value }];
}
