"""Drops the duplicates that a source wrote, remembering each id for a while.

Duplicates must have equal keys; if the id is a field of the value, deploy with `key_by` on it. The
first copy to arrive passes at once. If copies differ, or an id is used again after it has expired,
put `order.InOrder` before it so that arrival plays no part.
"""

from ._helper import INSERT, Helper, at_least, required
from ._records import Timer


class Dedup:
    """Remembers ids for `keep_ms` of event time, under the keys `name/ID`."""

    def __init__(self, name: str, *, keep_ms: int) -> None:
        at_least(0, keep_ms=keep_ms)
        self._helper = Helper("dedup", name, keep_ms)

    def insert(self, id: bytes, timestamp: int | None) -> bool:
        """Remembers `id`, and returns whether it is new. Duplicates do not put the expiry off.
        An id is new again from the timestamp of its expiry."""
        return self._helper.call(INSERT, id, required(timestamp)) is not None

    def expire(self, timer: Timer) -> bool:
        """Call this for every timer. For one of this set's, it forgets the id and returns true."""
        return self._helper.offer(timer) is not None
