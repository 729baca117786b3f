"""The actions that use the helpers for time."""

from collections.abc import Iterator
from dataclasses import replace
from operator import add

from ichido import Late, Output, Record, Timer
from ichido.dedup import Dedup
from ichido.expiring import Expiring
from ichido.join import Join, TableJoin
from ichido.order import InOrder
from ichido.window import Calendar, Hopping, Sessions, Tumbling


def pair(left: Record | None, right: Record | None) -> list[Output]:
    present = left or right or Record()
    return [present.with_value(b"%b+%b" % (show(left), show(right)))]


def show(record: Record | None) -> bytes:
    return b"none" if record is None else record.value or b"null"


def after_arrow(left: Record) -> bytes | None:
    _, arrow, key = (left.value or b"").partition(b">")
    return key if arrow else None


DAYS = Calendar("days", unit="day", zone="America/New_York", initial=0)
WINDOWS: dict[bytes, Hopping[int] | Calendar[int] | Sessions[int]] = {
    b"tumbling": Tumbling("tumbling", size_ms=100, grace_ms=20, initial=0),
    b"hopping": Hopping("hopping", size_ms=100, hop_ms=40, initial=0),
    b"sessions": Sessions("sessions", gap_ms=100, initial=0, merge=add),
    b"patient-sessions": Sessions("patient", gap_ms=100, grace_ms=20, initial=0, merge=add),
    b"correcting": Tumbling("correcting", size_ms=100, corrections_ms=100, initial=0),
    b"days": DAYS,
    b"foreign-group": Tumbling("foreign-group", size_ms=100, initial=0),
    b"partial-group": Tumbling("partial-group", size_ms=100, partial=True, initial=0),
}
JOINS: dict[bytes, Join | TableJoin] = {
    b"inner": Join.inner("inner", pair, within_ms=100),
    b"left": Join.left("left", pair, within_ms=100),
    b"as-of": Join.as_of("as-of", pair, within_ms=100),
    b"outer": Join.outer("outer", pair, after_ms=100),
    b"tables": TableJoin.inner("tables", pair),
    b"foreign": TableJoin.left("foreign", pair, foreign_key=after_arrow),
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
        elif action == b"days":
            zone = "Asia/Tokyo" if record.topic == "right" else None
            DAYS.update(key, time, lambda total: total + int(value), zone)
        elif action in WINDOWS:
            group = b"all" if action.endswith(b"-group") else key
            WINDOWS[action].update(group, time, lambda total: total + int(value))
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
            result = b"%d..%d %d" % (window.start, window.end, window.value)
            was = b"" if window.replaces is None else b" was %d" % window.replaces
            yield Output(window.key, result + was)
    for join in JOINS.values():
        yield from join.fire(timer)
    if record := ORDER.release(timer):
        _, _, action = (record.header("do") or b"").partition(b"-")
        yield from act(action, record) if action else [record.with_value(record.value)]
