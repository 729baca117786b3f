"""Puts records in order of time, for code whose result depends on their order."""

from ._fastest import pack_record, read_record
from ._helper import HOLD, Helper, required
from ._records import Record, Timer


class InOrder:
    """Holds each record until event time has passed it, under keys that start with `name/`."""

    def __init__(self, name: str) -> None:
        self._helper = Helper("in-order", name)

    def hold(self, record: Record) -> None:
        """Keeps a record for `release`. One older than event time raises `Late`."""
        required(record.timestamp)
        self._helper.call(HOLD, value=pack_record(record))

    def release(self, timer: Timer) -> Record | None:
        """Call this for every timer. If it is a held record's turn, it takes that record out of
        state and returns it, and the timer's outputs get the record's timestamp."""
        items = self._helper.offer(timer)
        return read_record(items[0].first or b"") if items else None
