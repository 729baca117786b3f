"""State that is removed some event time after it was last written.

Like all state, it sees records in the order that they come. If that order can change your result,
put `order.InOrder` before it.
"""

from typing import Generic, TypeVar

from . import _helper, state
from ._json_text import parse_json, to_json
from ._records import Timer

T = TypeVar("T")


class Expiring(Generic[T]):
    """A value for each key, kept as JSON for `keep_ms` under the keys `name/KEY`."""

    def __init__(self, name: str, *, keep_ms: int) -> None:
        _helper.at_least(0, keep_ms=keep_ms)
        self._prefix, self._keep = _helper.prefix(name), keep_ms

    def get(self, key: bytes, timestamp: int | None) -> T | None:
        """The value of `key`, unless it has expired by `timestamp`."""
        timestamp, stored = _helper.required(timestamp), state.get(self._prefix + key)
        if stored is None or timestamp >= _helper.read_sortable(stored):
            return None
        value: T = parse_json(stored[_helper.SORTABLE :])
        return value

    def put(self, key: bytes, timestamp: int | None, value: T) -> None:
        """Stores `value` until `keep_ms` after `timestamp`, or for as long as the key had left if
        that is longer. If event time is past the first of these, it raises `Late`."""
        expiry, key = _helper.required(timestamp) + self._keep, self._prefix + key
        _helper.check_before(expiry + 1)
        if stored := state.get(key):
            expiry = max(expiry, _helper.read_sortable(stored))
        state.put(key, _helper.sortable(expiry) + to_json(value))
        # At the expiry itself, `InOrder` releases the last records that may still read it.
        _helper.wake_at(key, expiry + 1)

    def delete(self, key: bytes) -> None:
        _helper.remove(self._prefix + key)

    def expire(self, timer: Timer) -> bool:
        """Call this for every timer. For one of these values', it removes that and returns true."""
        return _helper.expire(timer, self._prefix)
