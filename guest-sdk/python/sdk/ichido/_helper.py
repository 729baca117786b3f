"""Calls to the host's helpers for time, as docs/batch-abi.md in Ichido's repository has them."""

from collections.abc import Sequence
from struct import Struct

from . import _timer_call
from ._fastest import pack_request, read_reply
from ._host import current
from ._records import Timer
from ._wire import NO_TIME, Item, field

OPEN, STORE, TIMER, ADD_LEFT, ADD_RIGHT, HOLD, INSERT, GET, PUT, DELETE = range(10)
"""The operations."""

_KINDS = {
    "fixed": 0,
    "sessions": 1,
    "day": 2,
    "week": 3,
    "month": 4,
    "inner": 5,
    "left": 6,
    "outer": 7,
    "as-of": 8,
    "inner-tables": 9,
    "left-tables": 10,
    "in-order": 11,
    "dedup": 12,
    "expiring": 13,
}
_PARTIAL, _FOREIGN_KEY = 1, 4
_LONGEST_MS = 2**63 - 1
_pack_durations = Struct("<qqqq").pack


class Helper:
    """One window, join or other helper. It holds only the shape that starts each request."""

    def __init__(
        self,
        kind: str,
        name: str,
        first_ms: int = 0,
        second_ms: int = 0,
        *,
        grace_ms: int = 0,
        corrections_ms: int = 0,
        zone: str | None = None,
        partial: bool = False,
        has_foreign_key: bool = False,
        topics: Sequence[str] = (),
    ) -> None:
        # With a slash in a name, one helper could take another's keys for its own.
        if "/" in name:
            raise ValueError("the name must not contain a slash")
        if isinstance(topics, str) or any(not topic or "," in topic for topic in topics):
            raise ValueError("topics must be a list of topics' names")
        at_least(0, grace_ms=grace_ms, corrections_ms=corrections_ms)
        flags = (_PARTIAL if partial else 0) | (_FOREIGN_KEY if has_foreign_key else 0)
        durations = first_ms, second_ms, grace_ms, corrections_ms
        self._shape = (
            bytes([_KINDS[kind], flags])
            + field(name.encode())
            + field(None if zone is None else zone.encode())
            + field(",".join(topics).encode() or None)
            + _pack_durations(*(min(ms, _LONGEST_MS) for ms in durations))
        )

    def call(
        self,
        operation: int,
        key: bytes = b"",
        time: int = NO_TIME,
        *,
        end: int = 0,
        extra: bytes | None = None,
        value: bytes | None = None,
    ) -> list[Item] | None:
        """The items of the host's reply, or `None` if that is no."""
        request = pack_request(self._shape, operation, time, end, key, extra, value)
        return read_reply(current().helper_call(request))

    def offer(self, timer: Timer) -> list[Item] | None:
        """What a timer brings, or `None` if it is another's. Its outputs get the item's timestamp.

        The host must see every timer, whatever its key: a deploy learns the shapes from one."""
        items = self.call(TIMER, timer.key, timer.at)
        if items:
            _timer_call.stamp_outputs(items[0].timestamp)
        return items


def required(timestamp: int | None) -> int:
    if timestamp is None:
        raise ValueError("the record has no timestamp")
    return timestamp


def at_least(least: int, **durations: int) -> None:
    for name, ms in durations.items():
        if not isinstance(ms, int) or ms < least:
            raise ValueError(f"{name} must be a whole number, {least} or more")
