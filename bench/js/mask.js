// The benchmark's JSON masking, as an Ichido transform.
import { parseJson, toJson, withValue } from "ichido";

/** @param {import("ichido").InputRecord} record */
export function transform(record) {
  const order = /** @type {{email: string}} */ (parseJson(record.value ?? ""));
  order.email = "***";
  return [withValue(record, toJson(order))];
}
