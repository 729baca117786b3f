"""Durable timers, in milliseconds since the Unix epoch. They need a deployment with `state`."""

from operator import index

from ._host import checked, current
from ._records import Clock


def now(clock: Clock) -> int | None:
    """`None` while event time is not yet known. It can be far behind the current record."""
    return current().timer_now(clock)


def set(clock: Clock, key: bytes, at: int) -> None:
    """Asks for a call to `on_timer`. Setting a clock and key again moves that timer."""
    current().timer_set(clock, checked(key, "key"), index(at))


def cancel(clock: Clock, key: bytes) -> None:
    current().timer_cancel(clock, checked(key, "key"))


def hold_watermark(ms: int) -> None:
    """Declares that the outputs of event-time timers may be stamped up to `ms` before the timer's
    time, so that they are not late for the next transform. Windows and joins need no call."""
    current().hold_watermark(index(ms))
