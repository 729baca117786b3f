"""What the helpers for time share: their keys, their clock and the stamp of their outputs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from . import state, timers
from ._records import Clock, Late, Output, Timer

SORTABLE = 16
"""The length of what `sortable` gives."""
LEAST, GREATEST = -(2**63), 2**63 - 1


@dataclass(slots=True)
class _TimerCall:
    stamp: int | None = None
    now: int | None = None


_call: _TimerCall | None = None


def run_timer(handler: Callable[[Timer], Iterable[Output] | None], timer: Timer) -> list[Output]:
    """Runs the author's `on_timer`, and stamps its outputs as the helpers have asked."""
    global _call
    call = _call = _TimerCall()
    try:
        return [stamped(output, call.stamp) for output in handler(timer) or ()]
    finally:
        _call = None


def stamped(output: Output, timestamp: int | None) -> Output:
    # What is no output is refused later, with a better message.
    if isinstance(output, Output) and output.timestamp is None:
        return replace(output, timestamp=timestamp)
    return output


def resume(timer: Timer, timestamp: int) -> None:
    """Makes the rest of this timer's call stand for a result of the time `timestamp`."""
    if _call is not None:
        _call.stamp, _call.now = timestamp, timer.at


def now() -> int | None:
    """Event time may have leapt far past a timer, but the later timers have yet to fire. So one
    helper that is fed from another's timer goes by that timer's time."""
    if _call is not None and _call.now is not None:
        return _call.now
    return timers.now(Clock.EVENT_TIME)


def check_before(time: int) -> None:
    reached = now()
    if reached is not None and reached >= time:
        raise Late("the record is late: event time has passed it")


def required(timestamp: int | None) -> int:
    if timestamp is None:
        raise ValueError("the record has no timestamp")
    return timestamp


def wake_at(key: bytes, at: int) -> None:
    timers.set(Clock.EVENT_TIME, key, min(at, GREATEST))


def emit_at(key: bytes, at: int, timestamp: int) -> None:
    """Sets a timer whose outputs will be stamped `timestamp`."""
    timers.hold_watermark(min(at - timestamp, GREATEST))
    wake_at(key, at)


def remove(key: bytes) -> None:
    state.delete(key)
    timers.cancel(Clock.EVENT_TIME, key)


def take(key: bytes) -> bytes | None:
    stored = state.get(key)
    state.delete(key)
    return stored


def expire(timer: Timer, prefix: bytes) -> bool:
    if is_ours := timer.key.startswith(prefix):
        state.delete(timer.key)
    return is_ours


def prefix(name: str) -> bytes:
    """With a slash in a name, one helper could take another's keys for its own."""
    if "/" in name:
        raise ValueError("the name must not contain a slash")
    return f"{name}/".encode()


def at_least(least: int, **durations: int) -> None:
    for name, ms in durations.items():
        if not isinstance(ms, int) or ms < least:
            raise ValueError(f"{name} must be a whole number, {least} or more")


def sortable(number: int) -> bytes:
    """Hexadecimal digits that sort as the numbers do."""
    return b"%016x" % (min(max(number, LEAST), GREATEST) - LEAST)


def read_sortable(data: bytes) -> int:
    return int(data[:SORTABLE], 16) + LEAST


class Timeline:
    """The entries that a helper keeps for one key, in order of time: `name/TAG LENGTH/KEY/TIME`.
    The length keeps the entries of one key from falling among those of another."""

    def __init__(self, prefix: bytes, tag: bytes, key: bytes) -> None:
        self._start = b"%b%b%d/%b/" % (prefix, tag, len(key), key)

    @staticmethod
    def parse(prefix: bytes, state_key: bytes) -> tuple[bytes, bytes, int]:
        """The tag, key and time of an entry."""
        head, _, rest = state_key[len(prefix) :].partition(b"/")
        length = int(head[1:])
        return head[:1], rest[:length], read_sortable(rest[length + 1 :])

    def at(self, time: int) -> bytes:
        return self._start + sortable(time)

    def scan(self, first: int, last: int, limit: int = 2**32 - 1) -> list[tuple[bytes, bytes]]:
        return state.scan(self.at(first), self.at(last) + b"~", limit)
