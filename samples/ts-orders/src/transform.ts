// Checks each JSON order against a schema, with the `zod` library, and adds its total.
import { type InputRecord, type Output, text, withValue } from "ichido";
import * as z from "zod";

const Order = z.object({
  id: z.string().min(1),
  email: z.email(),
  currency: z.enum(["EUR", "JPY", "USD"]).default("JPY"),
  items: z.array(z.object({ price: z.int().nonnegative(), quantity: z.int().positive() })).min(1),
});

export function transform(record: InputRecord): Output[] {
  if (record.value === null) return [withValue(record, null)];
  const parsed = Order.safeParse(JSON.parse(text(record.value)));
  if (!parsed.success) {
    const faults = parsed.error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`);
    throw new Error(faults.join("; "));
  }
  const order = parsed.data;
  const total = order.items.reduce((sum, item) => sum + item.price * item.quantity, 0);
  return [{ ...withValue(record, JSON.stringify({ ...order, total })), key: order.id }];
}
