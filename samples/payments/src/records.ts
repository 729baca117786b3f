// What the topics hold. A record that does not fit fails, with the name of the field at fault.
// The host reads each source's `at`, and gives it as the record's timestamp.
import { parseJson, text } from "ichido";
import * as z from "zod";

const name = z.string().min(1);
/** `parseJson` gives a number where that is exact, and a bigint beyond. */
const whole = z.union([z.int(), z.bigint()], "must be a whole number").transform(BigInt);
const positive = whole.pipe(z.bigint().positive());

export const Merchant = z.object({ zone: name });

export const Rate = z.object({ currency: name, rate: positive });

export const Authorisation = z.object({
  id: name,
  card: name,
  merchant: name,
  currency: name,
  amount: positive,
});

/** A payment may settle in several parts, each with an id of its own. */
export const Settlement = z.object({ id: name, payment: name, amount: positive });

export const Priced = Authorisation.extend({ zone: name, rate: positive.nullable() });

export const Approved = Priced.extend({ rate: positive });

export const Matched = z.object({
  payment: name,
  settlement: name,
  merchant: name,
  zone: name,
  authorised_ms: whole,
  usd_cents: whole,
});

export function read<T>(shape: z.ZodType<T>, value: Uint8Array | null): T {
  const parsed = shape.safeParse(parseJson(text(value)));
  if (parsed.success) return parsed.data;
  const faults = parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);
  throw new Error(faults.join("; "));
}
