"""State that is removed some event time after it was last written.

Like all state, it sees records in the order that they come. If that order can change your result,
put `order.InOrder` before it.
"""

from typing import Generic, TypeVar

from . import _kept
from ._helper import DELETE, GET, PUT, Helper, at_least, required
from ._records import Timer

T = TypeVar("T")


class Expiring(Generic[T]):
    """A value for each key, kept for `keep_ms` under the keys `name/KEY`. `ichido.window` lists
    what a value may be made of."""

    def __init__(self, name: str, *, keep_ms: int) -> None:
        at_least(0, keep_ms=keep_ms)
        self._helper = Helper("expiring", name, keep_ms)

    def get(self, key: bytes, timestamp: int | None) -> T | None:
        """The value of `key`, unless it has expired by `timestamp`."""
        items = self._helper.call(GET, key, required(timestamp))
        return _kept.decode(items[0].first or b"") if items else None

    def put(self, key: bytes, timestamp: int | None, value: T) -> None:
        """Stores `value` until `keep_ms` after `timestamp`, or for as long as the key had left if
        that is longer. If event time is past the first of these, it raises `Late`."""
        self._helper.call(PUT, key, required(timestamp), value=_kept.encode(value))

    def delete(self, key: bytes) -> None:
        self._helper.call(DELETE, key)

    def expire(self, timer: Timer) -> bool:
        """Call this for every timer. For one of these values', it removes that and returns true."""
        return self._helper.offer(timer) is not None
