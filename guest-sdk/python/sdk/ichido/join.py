"""Joins of two streams by key and time, and of two tables.

    def paid(order: Record, payment: Record | None) -> list[Output]:
        return [order.with_value(b"paid" if payment else b"unpaid")]

    PAID = Join.left("paid", paid, after_ms=600_000)
    on_timer = PAID.fire

    def transform(record: Record) -> list[Output]:
        return PAID.add("left" if record.topic == "orders" else "right", record.key, record)

Only records with equal keys meet, so to join by a field, deploy with `key_by` on it. State and
timer keys start with `name/`.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from ._fastest import pack_record, read_record
from ._helper import ADD_LEFT, ADD_RIGHT, Helper, at_least, required
from ._records import Output, Record, Timer
from ._timer_call import stamped
from ._wire import Item

Side = Literal["left", "right"]
Combine = Callable[[Record, Record | None], Iterable[Output] | None]
"""Gives the outputs for a left record and its partner, if it has one."""
OuterCombine = Callable[[Record | None, Record | None], Iterable[Output] | None]
"""Gives the outputs for a left record, a right one, or both."""
ForeignKey = Callable[[Record], bytes | None]
"""Gives the key of the right row that a left row refers to, if any. It gets no tombstones."""

_AnyCombine = Callable[..., Iterable[Output] | None]


class Join:
    """A join of two streams. The results do not depend on the order of arrival.

    A right record pairs with a left one if it is at most `before_ms` before it, or `after_ms` after
    it. Each of those is by default `within_ms`, or 0 if only the other is given. `partial` and
    `topics` are as in `ichido.window`; `topics` are those of the outputs that `fire` returns.
    """

    def __init__(
        self,
        kind: Literal["inner", "left", "outer", "as-of"],
        name: str,
        combine: _AnyCombine,
        within_ms: int | None = None,
        before_ms: int | None = None,
        after_ms: int | None = None,
        partial: bool = False,
        topics: Sequence[str] = (),
    ) -> None:
        before, after = _bounds(within_ms, before_ms, after_ms)
        self._helper = Helper(kind, name, before, after, partial=partial, topics=topics)
        self._combine = combine

    @classmethod
    def inner(
        cls,
        name: str,
        combine: Combine,
        *,
        within_ms: int | None = None,
        before_ms: int | None = None,
        after_ms: int | None = None,
        partial: bool = False,
        topics: Sequence[str] = (),
    ) -> "Join":
        """Combines each left and right record that pair, as soon as both have come. The outputs get
        the later of their timestamps."""
        return cls("inner", name, combine, within_ms, before_ms, after_ms, partial, topics)

    @classmethod
    def left(
        cls,
        name: str,
        combine: Combine,
        *,
        within_ms: int | None = None,
        before_ms: int | None = None,
        after_ms: int | None = None,
        partial: bool = False,
        topics: Sequence[str] = (),
    ) -> "Join":
        """As `inner`, but a left record that finds no partner is combined with `None` once its time
        is up. Those outputs get its timestamp."""
        return cls("left", name, combine, within_ms, before_ms, after_ms, partial, topics)

    @classmethod
    def outer(
        cls,
        name: str,
        combine: OuterCombine,
        *,
        within_ms: int | None = None,
        before_ms: int | None = None,
        after_ms: int | None = None,
        partial: bool = False,
        topics: Sequence[str] = (),
    ) -> "Join":
        """As `left`, and likewise for a right record that finds no partner."""
        return cls("outer", name, combine, within_ms, before_ms, after_ms, partial, topics)

    @classmethod
    def as_of(
        cls,
        name: str,
        combine: Combine,
        *,
        within_ms: int,
        partial: bool = False,
        topics: Sequence[str] = (),
    ) -> "Join":
        """Combines each left record, once event time has passed it, with the latest right record
        that is not after it. That is `None` if it is a tombstone or more than `within_ms` older. Of
        right records with one timestamp, the last to come counts. The outputs get the left's
        timestamp."""
        at_least(0, within_ms=within_ms)
        return cls("as-of", name, combine, before_ms=within_ms, partial=partial, topics=topics)

    def add(self, side: Side, key: bytes, record: Record) -> list[Output]:
        """Takes in a record of either side, and returns the outputs to emit. One older than event
        time raises `Late`."""
        required(record.timestamp)
        pairs = self._helper.call(_addition(side), key, value=pack_record(record))
        return [output for pair in pairs or () for output in _combined(pair, self._combine)]

    def fire(self, timer: Timer) -> list[Output]:
        """Call this for every timer. If the timer is this join's, it returns the outputs that are
        due and removes what is no longer needed."""
        pairs = self._helper.offer(timer)
        return _combined(pairs[0], self._combine) if pairs else []


class TableJoin:
    """A join of two tables, each the latest record by key. Its result follows a change on either
    side, so `combine` should give one output with the left's key.

    Rows pair by their keys, or by `foreign_key`, which needs a deployment with `tasks = 1`.
    """

    def __init__(
        self,
        kind: Literal["inner-tables", "left-tables"],
        name: str,
        combine: Combine,
        foreign_key: ForeignKey | None,
    ) -> None:
        self._helper = Helper(kind, name, has_foreign_key=foreign_key is not None)
        self._combine, self._foreign_key = combine, foreign_key

    @classmethod
    def inner(
        cls, name: str, combine: Combine, foreign_key: ForeignKey | None = None
    ) -> "TableJoin":
        """Has a result for each left row that has a right one."""
        return cls("inner-tables", name, combine, foreign_key)

    @classmethod
    def left(
        cls, name: str, combine: Combine, foreign_key: ForeignKey | None = None
    ) -> "TableJoin":
        """Has a result for each left row. One with no right row is combined with `None`."""
        return cls("left-tables", name, combine, foreign_key)

    def add(self, side: Side, key: bytes, record: Record) -> list[Output]:
        """Takes in a row of either side, or its tombstone, and returns the outputs to emit. A
        result that is gone gives a tombstone with the left's key, for the first output topic."""
        refers_to = None
        if self._foreign_key is not None and side == "left" and record.value is not None:
            refers_to = self._foreign_key(record)
        pairs = self._helper.call(_addition(side), key, extra=refers_to, value=pack_record(record))
        outputs = []
        for pair in pairs or ():
            if pair.first is None:
                outputs.append(Output(pair.key, None, timestamp=pair.timestamp))
            else:
                outputs += _combined(pair, self._combine)
        return outputs

    def fire(self, timer: Timer) -> list[Output]:
        """Call this for every timer, so that a deploy can check the join against its state. It
        returns no outputs."""
        self._helper.offer(timer)
        return []


def _bounds(within_ms: int | None, before_ms: int | None, after_ms: int | None) -> tuple[int, int]:
    if within_ms is None and before_ms is None and after_ms is None:
        raise TypeError("give within_ms, before_ms or after_ms")
    within = 0 if within_ms is None else within_ms
    before = within if before_ms is None else before_ms
    after = within if after_ms is None else after_ms
    at_least(0, within_ms=within, before_ms=before, after_ms=after)
    return before, after


def _addition(side: Side) -> int:
    if side not in ("left", "right"):
        raise ValueError('a side is "left" or "right"')
    return ADD_LEFT if side == "left" else ADD_RIGHT


def _combined(pair: Item, combine: _AnyCombine) -> list[Output]:
    left = None if pair.first is None else read_record(pair.first)
    right = None if pair.second is None else read_record(pair.second)
    return [stamped(output, pair.timestamp) for output in combine(left, right) or ()]
