// Drops repeated authorisations, and gives each of the rest its merchant's time zone and the
// exchange rate as of its time. Records come keyed by currency, and leave keyed by card.
import { type InputRecord, type Output, type Timer, tables, toJson } from "ichido";
import { Dedup } from "ichido/dedup";
import { Join } from "ichido/join";
import { USD_RATE } from "./money.ts";
import { RATE_LASTS_MS, REMEMBER_IDS_MS } from "./periods.ts";
import { Authorisation, Merchant, Rate, read } from "./records.ts";

const seen = new Dedup("seen", { keepMs: REMEMBER_IDS_MS });

const rates = Join.asOf("rates", { withinMs: RATE_LASTS_MS }, (left, right) => {
  const payment = read(Authorisation, left.value);
  const latest = right && read(Rate, right.value).rate;
  const rate = payment.currency === "USD" ? USD_RATE : latest;
  const priced = { ...payment, zone: zoneOf(payment.merchant), rate };
  return [{ key: payment.card, value: toJson(priced) }];
});

function zoneOf(merchant: string) {
  const row = tables.get("merchants", merchant);
  if (row === null) throw new Error(`${merchant} is not in the table of merchants`);
  return read(Merchant, row).zone;
}

export function transform(record: InputRecord): Output[] {
  if (record.topic === "rates")
    return rates.add("right", read(Rate, record.value).currency, record);
  const { id, currency, merchant } = read(Authorisation, record.value);
  zoneOf(merchant); // An unknown merchant fails this record, and not the join's timer later.
  return seen.insert(id, record.timestamp) ? rates.add("left", currency, record) : [];
}

export function onTimer(timer: Timer): Output[] {
  seen.expire(timer);
  return rates.fire(timer);
}
