"""Joins two inputs by a key and by time. The results do not depend on the order of arrival.

Only records with equal keys meet, so to join by a field, deploy with `key_by` on it.

    def paid(order: Record, payment: Record | None) -> list[Output]:
        return [order.with_value(b"paid" if payment else b"unpaid")]

    PAID = Join.left("paid", paid, within_ms=600_000)
    on_timer = PAID.fire

    def transform(record: Record) -> list[Output]:
        return PAID.add("left" if record.topic == "orders" else "right", record.key, record)
"""

from collections.abc import Callable, Iterable
from typing import Literal

from . import _held, _helper, state
from ._helper import GREATEST, Timeline
from ._records import Output, Record, Timer

Side = Literal["left", "right"]
Combine = Callable[[Record, Record | None], Iterable[Output] | None]
"""Gives the outputs for a left record and its partner, if it has one."""

_LEFT, _RIGHT = b"l", b"r"
# The right side of an as-of join. Its times are inverted, so that a scan goes back in time.
_VERSION = b"v"


class Join:
    """A join, under state and timer keys that start with `name/`."""

    def __init__(
        self, kind: Literal["inner", "left", "as-of"], name: str, combine: Combine, within_ms: int
    ) -> None:
        _helper.at_least(0, within_ms=within_ms)
        self._kind, self._prefix = kind, _helper.prefix(name)
        self._combine, self._within = combine, within_ms

    @classmethod
    def inner(cls, name: str, combine: Combine, *, within_ms: int) -> "Join":
        """Combines each left and right record that are at most `within_ms` apart, as soon as both
        have come. The outputs get the later of their timestamps."""
        return cls("inner", name, combine, within_ms)

    @classmethod
    def left(cls, name: str, combine: Combine, *, within_ms: int) -> "Join":
        """As `inner`, but a left record that finds no partner is combined with `None` once its time
        is up. Those outputs get its timestamp."""
        return cls("left", name, combine, within_ms)

    @classmethod
    def as_of(cls, name: str, combine: Combine, *, within_ms: int) -> "Join":
        """Combines each left record, once event time has passed it, with the latest right record
        that is not after it. That is `None` if it is a tombstone or more than `within_ms` older. Of
        right records with one timestamp, the last to come counts. The outputs get the left's
        timestamp."""
        return cls("as-of", name, combine, within_ms)

    def add(self, side: Side, key: bytes, record: Record) -> list[Output]:
        """Takes in a record of either side, and returns the outputs to emit. One older than event
        time raises `Late`."""
        tag = {"left": _LEFT, "right": _RIGHT}[side]
        time = _helper.required(record.timestamp)
        # Records of this very time may come until event time is past it.
        due = time + 1
        _helper.check_before(due)
        outputs, is_matched = list[Output](), False
        state_key = _held.key(Timeline(self._prefix, tag, key).at(time), record)
        if self._kind != "as-of":
            due += self._within
            outputs, is_matched = self._pair(tag, key, record, time)
        elif tag == _RIGHT:
            state_key = Timeline(self._prefix, _VERSION, key).at(~time)
        state.put(state_key, _held.encode(record, is_matched))
        if tag == _LEFT and self._kind != "inner":
            _helper.emit_at(state_key, due, time)
        else:
            _helper.wake_at(state_key, due)
        return outputs

    def fire(self, timer: Timer) -> list[Output]:
        """Call this for every timer. If the timer is this join's, it returns the outputs that are
        due and removes what is no longer needed."""
        if not timer.key.startswith(self._prefix):
            return []
        tag, key, time = Timeline.parse(self._prefix, timer.key)
        if tag == _VERSION:
            self._age_version(timer, key, ~time)
            return []
        if tag == _RIGHT or self._kind == "inner":
            state.delete(timer.key)
            return []
        if not (left := _helper.take(timer.key)) or _held.is_marked(left):
            return []
        right = self._version_at(key, time) if self._kind == "as-of" else None
        _helper.resume(timer, time)
        return self._outputs(_held.decode(left), right, time)

    def _outputs(self, left: Record, right: Record | None, timestamp: int) -> list[Output]:
        return [_helper.stamped(output, timestamp) for output in self._combine(left, right) or ()]

    def _pair(self, tag: bytes, key: bytes, record: Record, time: int) -> tuple[list[Output], bool]:
        """Combines a record with its partners so far, and says whether it has any."""
        others = Timeline(self._prefix, _RIGHT if tag == _LEFT else _LEFT, key)
        partners = others.scan(time - self._within, time + self._within)
        outputs = []
        for state_key, stored in partners:
            if tag == _RIGHT and self._kind == "left" and not _held.is_marked(stored):
                state.put(state_key, _held.marked(stored))
            other = _held.decode(stored)
            left, right = (record, other) if tag == _LEFT else (other, record)
            outputs += self._outputs(left, right, max(time, _helper.required(other.timestamp)))
        return outputs, bool(partners)

    def _version_at(self, key: bytes, time: int) -> Record | None:
        found = Timeline(self._prefix, _VERSION, key).scan(~time, ~(time - self._within), 1)
        version = _held.decode(found[0][1]) if found else None
        return version if version and version.value is not None else None

    def _age_version(self, timer: Timer, key: bytes, time: int) -> None:
        """A version's timer fires when it replaces the one before, and again when it is too old."""
        for older, _ in Timeline(self._prefix, _VERSION, key).scan(~time + 1, GREATEST, 1):
            _helper.remove(older)
        # One millisecond after the last record that may use it is combined.
        too_old = min(time + self._within + 2, GREATEST)
        stored = state.get(timer.key)
        if timer.at < too_old and stored and _held.decode(stored).value is not None:
            _helper.wake_at(timer.key, too_old)
        else:
            state.delete(timer.key)
