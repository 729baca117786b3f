// Matches each approved payment with its settlements, and reports whichever finds no partner.
// Records come keyed by payment, and matches leave keyed by merchant.
import { type InputRecord, type Output, type Timer, toJson } from "ichido";
import { Dedup } from "ichido/dedup";
import { Join } from "ichido/join";
import { toUsdCents } from "./money.ts";
import { REMEMBER_IDS_MS, SETTLE_WITHIN_MS } from "./periods.ts";
import { Approved, read, Settlement } from "./records.ts";

const seen = new Dedup("seen", { keepMs: REMEMBER_IDS_MS });

// Only orphans have to wait for the three days. Naming their topic lets readers of `matched` go on.
const bounds = { beforeMs: 0, afterMs: SETTLE_WITHIN_MS, topics: ["orphans"] };

const settled = Join.outer("settled", bounds, (left, right) => {
  if (left && right) return [matched(left, right)];
  if (left) return [orphan("unsettled", read(Approved, left.value))];
  if (right) return [orphan("unauthorised", read(Settlement, right.value))];
});

function matched(left: InputRecord, right: InputRecord): Output {
  const { id, merchant, zone, rate } = read(Approved, left.value);
  const settlement = read(Settlement, right.value);
  const value = toJson({
    payment: id,
    settlement: settlement.id,
    merchant,
    zone,
    authorised_ms: left.timestamp,
    usd_cents: toUsdCents(settlement.amount, rate),
  });
  return { topic: "matched", key: merchant, value };
}

function orphan(kind: string, { id, amount }: { id: string; amount: bigint }): Output {
  return { topic: "orphans", key: `${kind}/${id}`, value: toJson({ kind, id, amount }) };
}

export function transform(record: InputRecord): Output[] {
  if (record.topic === "approved") {
    return settled.add("left", read(Approved, record.value).id, record);
  }
  const { id, payment } = read(Settlement, record.value);
  return seen.insert(id, record.timestamp) ? settled.add("right", payment, record) : [];
}

export function onTimer(timer: Timer): Output[] {
  seen.expire(timer);
  return settled.fire(timer);
}
