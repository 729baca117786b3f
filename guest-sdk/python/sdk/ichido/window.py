"""Tumbling, hopping and session windows on event time. Each window of each key closes once.

Values are kept as JSON. Only records with equal keys meet, so to group by a field, deploy with
`key_by` on it.

    TOTALS = Tumbling("totals", size_ms=60_000, initial=0)

    def transform(record: Record) -> None:
        TOTALS.update(record.key, record.timestamp, lambda total: total + int(record.value))

    def on_timer(timer: Timer) -> Iterator[Output]:
        if window := TOTALS.close(timer):
            yield Output(window.key, b"%d" % window.value)
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from . import _helper, state
from ._helper import GREATEST, SORTABLE, Timeline
from ._json_text import parse_json, to_json
from ._records import Timer

T = TypeVar("T")


@dataclass(slots=True)
class Window(Generic[T]):
    """A window that has closed."""

    key: bytes
    start: int
    end: int
    """The first millisecond after it."""
    value: T


def _encode(value: object) -> bytes:
    if value is None:
        raise TypeError("the function must return the window's new value, not None")
    return to_json(value)


class Hopping(Generic[T]):
    """Windows of one size that overlap: one starts at every hop from the Unix epoch.

    Each stays open for `grace_ms` after its end. State and timer keys start with `name/`.
    """

    def __init__(
        self, name: str, *, size_ms: int, hop_ms: int, initial: T, grace_ms: int = 0
    ) -> None:
        _helper.at_least(1, size_ms=size_ms, hop_ms=hop_ms)
        _helper.at_least(hop_ms, size_ms=size_ms)
        _helper.at_least(0, grace_ms=grace_ms)
        self._prefix, self._initial = _helper.prefix(name), to_json(initial)
        self._size, self._hop, self._grace = size_ms, hop_ms, grace_ms

    def update(self, key: bytes, timestamp: int | None, change: Callable[[T], T]) -> None:
        """Stores what `change` returns for the key's value, in every window that holds `timestamp`.
        If one of them has closed, it changes none and raises `Late`."""
        timestamp = _helper.required(timestamp)
        first = ((timestamp - self._size) // self._hop + 1) * self._hop
        _helper.check_before(first + self._size + self._grace)
        for start in range(first, timestamp + 1, self._hop):
            end = start + self._size
            state_key = b"%b%d/%d/%b" % (self._prefix, start, end, key)
            stored = state.get(state_key)
            state.put(state_key, _encode(change(parse_json(stored or self._initial))))
            if stored is None:
                _helper.emit_at(state_key, end + self._grace, end - 1)

    def close(self, timer: Timer) -> Window[T] | None:
        """Call this for every timer. If the timer ends one of these windows, it takes that window
        out of state and returns it, and the timer's outputs get its last millisecond."""
        if not timer.key.startswith(self._prefix) or not (stored := _helper.take(timer.key)):
            return None
        _, start, end, key = timer.key.split(b"/", 3)
        _helper.resume(timer, int(end) - 1)
        return Window(key, int(start), int(end), parse_json(stored))


class Tumbling(Hopping[T]):
    """Windows of one size, end to end from the Unix epoch."""

    def __init__(self, name: str, *, size_ms: int, initial: T, grace_ms: int = 0) -> None:
        super().__init__(name, size_ms=size_ms, hop_ms=size_ms, initial=initial, grace_ms=grace_ms)


class Sessions(Generic[T]):
    """Windows that last from a key's first record until it has been silent for a gap.

    Records less than `gap_ms` apart share a session. When one falls between two sessions, `merge`
    makes one value of the earlier's and the later's.
    """

    def __init__(
        self, name: str, *, gap_ms: int, initial: T, merge: Callable[[T, T], T], grace_ms: int = 0
    ) -> None:
        _helper.at_least(1, gap_ms=gap_ms)
        _helper.at_least(0, grace_ms=grace_ms)
        self._prefix, self._initial = _helper.prefix(name), to_json(initial)
        self._gap, self._grace, self._merge = gap_ms, grace_ms, merge

    def update(self, key: bytes, timestamp: int | None, change: Callable[[T], T]) -> None:
        """Stores what `change` returns for the value of the session that holds `timestamp`. More
        than the grace behind event time, where that session may have closed, it raises `Late`."""
        start = timestamp = _helper.required(timestamp)
        _helper.check_before(timestamp + self._grace + 1)
        # Each session is stored under its end, with its start and its value.
        sessions = Timeline(self._prefix, b"s", key)
        end = reach = timestamp + self._gap
        touched: dict[bytes, T] = {}
        # Sessions do not overlap and last a gap or more, so a record touches at most two.
        for state_key, stored in sessions.scan(timestamp + 1, GREATEST, 2):
            if (its_start := _helper.read_sortable(stored)) < reach:
                start = min(start, its_start)
                end = max(end, _helper.read_sortable(state_key[-SORTABLE:]))
                touched[state_key] = parse_json(stored[SORTABLE:])
        values = list(touched.values()) or [parse_json(self._initial)]
        value = change(self._merge(*values) if len(values) == 2 else values[0])

        state_key = sessions.at(end)
        state.put(state_key, _helper.sortable(start) + _encode(value))
        _helper.emit_at(state_key, end + self._grace, end - 1)
        for old in touched:
            if old != state_key:
                _helper.remove(old)

    def close(self, timer: Timer) -> Window[T] | None:
        """As `Hopping.close`. A session ends a gap after its last record."""
        if not timer.key.startswith(self._prefix) or not (stored := _helper.take(timer.key)):
            return None
        _, key, end = Timeline.parse(self._prefix, timer.key)
        _helper.resume(timer, end - 1)
        return Window(key, _helper.read_sortable(stored), end, parse_json(stored[SORTABLE:]))
