"""The benchmark's JSON masking, as an Ichido transform."""

import json
from collections.abc import Iterator

from ichido import Output, Record

ENCODER = json.JSONEncoder(separators=(",", ":"))


def transform(record: Record) -> Iterator[Output]:
    order = json.loads((record.value or b"").decode())
    order["email"] = "***"
    yield record.with_value(ENCODER.encode(order).encode())
