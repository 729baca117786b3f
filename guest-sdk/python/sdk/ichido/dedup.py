"""Drops the duplicates that a source wrote, remembering each id for a while.

Ids are remembered by partition, so duplicates must share one, as records with one key do. The first
copy to arrive passes at once. If copies differ, or an id is used again after it may have expired,
put `order.InOrder` before it so that arrival plays no part.
"""

from . import _helper, state
from ._records import Timer


class Dedup:
    """Remembers ids for at least `keep_ms` of event time, under the keys `name/ID`."""

    def __init__(self, name: str, *, keep_ms: int) -> None:
        _helper.at_least(0, keep_ms=keep_ms)
        self._prefix, self._keep = _helper.prefix(name), keep_ms

    def insert(self, id: bytes, timestamp: int | None) -> bool:
        """Remembers `id`, and returns whether it is new. Duplicates do not put the expiry off."""
        timestamp, key = _helper.required(timestamp), self._prefix + id
        if state.get(key) is not None:
            return False
        # Counted from its own timestamp, a late record's id could expire at once.
        now = _helper.now()
        state.put(key, b"")
        _helper.wake_at(key, (timestamp if now is None else max(now, timestamp)) + self._keep)
        return True

    def expire(self, timer: Timer) -> bool:
        """Call this for every timer. For one of this set's, it forgets the id and returns true."""
        return _helper.expire(timer, self._prefix)
