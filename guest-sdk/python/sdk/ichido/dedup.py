"""Drops the duplicates that a source wrote, remembering each id for a while.

Duplicates must have equal keys; if the id is a field of the value, deploy with `key_by` on it. The
first copy to arrive passes at once. If copies differ, or an id is used again after it has expired,
put `order.InOrder` before it so that arrival plays no part.
"""

from . import _helper, state
from ._records import Timer


class Dedup:
    """Remembers ids for `keep_ms` of event time, under the keys `name/ID`."""

    def __init__(self, name: str, *, keep_ms: int) -> None:
        _helper.at_least(0, keep_ms=keep_ms)
        self._prefix, self._keep = _helper.prefix(name), keep_ms

    def insert(self, id: bytes, timestamp: int | None) -> bool:
        """Remembers `id`, and returns whether it is new. Duplicates do not put the expiry off.
        An id is new again from the timestamp of its expiry."""
        timestamp, key = _helper.required(timestamp), self._prefix + id
        stored = state.get(key)
        if stored is not None and not _has_expired(stored, timestamp):
            return False
        # Counted from its own timestamp, a late record's id could expire at once.
        now = _helper.now()
        expiry = (timestamp if now is None else max(now, timestamp)) + self._keep
        state.put(key, _helper.sortable(expiry))
        _helper.wake_at(key, expiry)
        return True

    def expire(self, timer: Timer) -> bool:
        """Call this for every timer. For one of this set's, it forgets the id and returns true."""
        return _helper.expire(timer, self._prefix)


def _has_expired(stored: bytes, timestamp: int) -> bool:
    """Event time can be far behind the records, so the answer must not wait for the timer. An id
    that is stored without its expiry lasts until its timer fires."""
    return len(stored) > 0 and timestamp >= _helper.read_sortable(stored)
