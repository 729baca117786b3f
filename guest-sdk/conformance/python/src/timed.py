"""The actions that use the helpers for time."""

from collections.abc import Iterator
from dataclasses import replace
from operator import add

from ichido import Late, Output, Record, Timer
from ichido.dedup import Dedup
from ichido.expiring import Expiring
from ichido.join import Join
from ichido.order import InOrder
from ichido.window import Hopping, Sessions, Tumbling


def pair(left: Record, right: Record | None) -> list[Output]:
    partner = b"none" if right is None else right.value or b"null"
    return [left.with_value(b"%b+%b" % (left.value or b"", partner))]


WINDOWS: dict[bytes, Hopping[int] | Sessions[int]] = {
    b"tumbling": Tumbling("tumbling", size_ms=100, grace_ms=20, initial=0),
    b"hopping": Hopping("hopping", size_ms=100, hop_ms=40, initial=0),
    b"sessions": Sessions("sessions", gap_ms=100, initial=0, merge=add),
    b"patient-sessions": Sessions("patient", gap_ms=100, grace_ms=20, initial=0, merge=add),
}
JOINS = {
    b"inner": Join.inner("inner", pair, within_ms=100),
    b"left": Join.left("left", pair, within_ms=100),
    b"as-of": Join.as_of("as-of", pair, within_ms=100),
}
ORDER = InOrder("order")
SEEN = Dedup("seen", keep_ms=100)
SUMS = Expiring[int]("sums", keep_ms=100)


def act(action: bytes, record: Record) -> Iterator[Output]:
    key, time, value = record.key or b"", record.timestamp, record.value or b""
    try:
        if action.startswith(b"twice:"):
            for twin in record, replace(record, partition=record.partition + 1):
                yield from act(action.removeprefix(b"twice:"), twin)
        elif action in WINDOWS:
            WINDOWS[action].update(key, time, lambda total: total + int(value))
        elif action in JOINS:
            yield from JOINS[action].add("left" if record.topic == "left" else "right", key, record)
        elif action.startswith(b"ordered"):
            ORDER.hold(record)
        elif action == b"dedup":
            if SEEN.insert(key, time):
                yield record.with_value(value)
        elif action == b"expiring":
            total = (SUMS.get(key, time) or 0) + int(value)
            SUMS.put(key, time, total)
            yield Output(key, b"%d" % total)
        elif action == b"forget":
            SUMS.delete(key)
        else:
            raise ValueError("unknown action")
    except Late:
        yield Output(key, b"late")


def fire(timer: Timer) -> Iterator[Output]:
    SEEN.expire(timer)
    SUMS.expire(timer)
    for windows in WINDOWS.values():
        if window := windows.close(timer):
            yield Output(window.key, b"%d..%d %d" % (window.start, window.end, window.value))
    for join in JOINS.values():
        yield from join.fire(timer)
    if record := ORDER.release(timer):
        _, _, action = (record.header("do") or b"").partition(b"-")
        yield from act(action, record) if action else [record.with_value(record.value)]
