"""Tumbling, hopping, calendar and session windows on event time.

    TOTALS = Tumbling("totals", size_ms=60_000, initial=0)

    def transform(record: Record) -> None:
        TOTALS.update(record.key, record.timestamp, lambda total: total + int(record.value))

    def on_timer(timer: Timer) -> Iterator[Output]:
        if window := TOTALS.close(timer):
            yield Output(window.key, b"%d" % window.value)

Only records with equal keys meet, so to group by a field, deploy with `key_by` on it. State and
timer keys start with `name/`.

A value comes back as it was put. It may be made of `None`, `bool`, `int`, `float`, `Decimal`,
`str`, `bytes`, `list`, `tuple`, `set`, `frozenset`, `dict`, `date`, `timedelta`, and a `datetime`
that is naive or has a `datetime.timezone`. Anything else raises, a subclass of these too.

The options that windows share:

- `grace_ms`: how long a window stays open after its end.
- `corrections_ms`: how long it is kept after that. A record that comes meanwhile closes it again,
  with `Window.replaces` set. Sessions have no corrections.
- `partial`: lets it take a key that belongs to another task, and so see only this task's part of
  that key's records. Otherwise such a record fails.
- `topics`: the outputs that its results go to, so that the others do not wait for them. By default,
  all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from . import _kept
from ._helper import OPEN, STORE, Helper, at_least, required
from ._records import Timer
from ._wire import Item

T = TypeVar("T")


@dataclass(slots=True)
class Window(Generic[T]):
    """A window that has closed."""

    key: bytes
    start: int
    end: int
    """The first millisecond after it."""
    value: T
    replaces: T | None = None
    """In a correction, the value with which it last closed."""


class _Windows(Generic[T]):
    def __init__(self, helper: Helper, initial: T) -> None:
        self._helper, self._initial = helper, _kept.encode(initial)

    def update(self, key: bytes, timestamp: int | None, change: Callable[[T], T]) -> None:
        """Stores what `change` returns for the key's value, in every window that holds `timestamp`.
        If it is too late for one of them, it changes none and raises `Late`."""
        self._update(key, timestamp, change, None)

    def close(self, timer: Timer) -> Window[T] | None:
        """Call this for every timer. If the timer closes one of these windows, it returns that
        window, and the timer's outputs get its last millisecond."""
        if not (items := self._helper.offer(timer)):
            return None
        [closed] = items
        value = _kept.decode(closed.first or b"")
        replaces = None if closed.second is None else _kept.decode(closed.second)
        return Window(closed.key, closed.start, closed.end, value, replaces)

    def _update(
        self, key: bytes, timestamp: int | None, change: Callable[[T], T], zone: bytes | None
    ) -> None:
        # Every value is made before any is stored, so that an error changes no window.
        changed = []
        for window in self._helper.call(OPEN, key, required(timestamp), extra=zone) or ():
            value = change(self._value_of(window))
            if value is None:
                raise TypeError("the function must return the window's new value, not None")
            changed.append((window, _kept.encode(value)))
        for window, stored in changed:
            self._helper.call(STORE, key, window.start, end=window.end, value=stored)

    def _value_of(self, window: Item) -> T:
        value: T = _kept.decode(self._initial if window.first is None else window.first)
        return value


class Hopping(_Windows[T]):
    """Windows of one size that overlap: one starts at every hop from the Unix epoch."""

    def __init__(
        self,
        name: str,
        *,
        size_ms: int,
        hop_ms: int,
        initial: T,
        grace_ms: int = 0,
        corrections_ms: int = 0,
        partial: bool = False,
        topics: Sequence[str] = (),
    ) -> None:
        at_least(1, size_ms=size_ms, hop_ms=hop_ms)
        at_least(hop_ms, size_ms=size_ms)
        helper = Helper(
            "fixed",
            name,
            size_ms,
            hop_ms,
            grace_ms=grace_ms,
            corrections_ms=corrections_ms,
            partial=partial,
            topics=topics,
        )
        super().__init__(helper, initial)


class Tumbling(Hopping[T]):
    """Windows of one size, end to end from the Unix epoch."""

    def __init__(
        self,
        name: str,
        *,
        size_ms: int,
        initial: T,
        grace_ms: int = 0,
        corrections_ms: int = 0,
        partial: bool = False,
        topics: Sequence[str] = (),
    ) -> None:
        super().__init__(
            name,
            size_ms=size_ms,
            hop_ms=size_ms,
            initial=initial,
            grace_ms=grace_ms,
            corrections_ms=corrections_ms,
            partial=partial,
            topics=topics,
        )


class Calendar(_Windows[T]):
    """The days, weeks or months of a time zone such as `America/New_York`. A week starts on Monday,
    and a day on which the clocks change is shorter or longer."""

    def __init__(
        self,
        name: str,
        *,
        unit: Literal["day", "week", "month"] = "day",
        zone: str = "UTC",
        initial: T,
        grace_ms: int = 0,
        corrections_ms: int = 0,
        partial: bool = False,
        topics: Sequence[str] = (),
    ) -> None:
        if unit not in ("day", "week", "month"):
            raise ValueError('unit must be "day", "week" or "month"')
        helper = Helper(
            unit,
            name,
            zone=zone,
            grace_ms=grace_ms,
            corrections_ms=corrections_ms,
            partial=partial,
            topics=topics,
        )
        super().__init__(helper, initial)

    def update(
        self, key: bytes, timestamp: int | None, change: Callable[[T], T], zone: str | None = None
    ) -> None:
        """As `Hopping.update`. For this record, `zone` stands in for the calendar's own."""
        self._update(key, timestamp, change, None if zone is None else zone.encode())


class Sessions(_Windows[T]):
    """Windows that last from a key's first record until a gap after its last.

    Records less than `gap_ms` apart share a session. When one falls between two sessions, `merge`
    makes one value of the earlier's and the later's. A record is late if it is more than the grace
    behind event time, where its session may have closed.
    """

    def __init__(
        self,
        name: str,
        *,
        gap_ms: int,
        initial: T,
        merge: Callable[[T, T], T],
        grace_ms: int = 0,
        partial: bool = False,
        topics: Sequence[str] = (),
    ) -> None:
        at_least(1, gap_ms=gap_ms)
        helper = Helper("sessions", name, gap_ms, grace_ms=grace_ms, partial=partial, topics=topics)
        super().__init__(helper, initial)
        self._merge = merge

    def _value_of(self, window: Item) -> T:
        value = super()._value_of(window)
        return value if window.second is None else self._merge(value, _kept.decode(window.second))
