"""The benchmark's JSON masking, as an Ichido transform."""

from ichido import Output, Record, parse_json, to_json


def transform(record: Record) -> list[Output]:
    order = parse_json(record.value or b"")
    order["email"] = "***"
    return [record.with_value(to_json(order))]
