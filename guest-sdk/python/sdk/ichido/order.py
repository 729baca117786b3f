"""Puts records in order of time, for code whose result depends on their order."""

from . import _held, _helper, state
from ._records import Record, Timer


class InOrder:
    """Holds each record until event time has passed it, under keys that start with `name/`."""

    def __init__(self, name: str) -> None:
        self._prefix = _helper.prefix(name)

    def hold(self, record: Record) -> None:
        """Keeps a record for `release`. One older than event time raises `Late`."""
        time = _helper.required(record.timestamp)
        _helper.check_before(time + 1)
        key = _held.key(self._prefix + _helper.sortable(time), record)
        state.put(key, _held.encode(record))
        _helper.emit_at(key, time + 1, time)

    def release(self, timer: Timer) -> Record | None:
        """Call this for every timer. If it is a held record's turn, it takes that record out of
        state and returns it, and the timer's outputs get the record's timestamp."""
        if not timer.key.startswith(self._prefix) or not (stored := _helper.take(timer.key)):
            return None
        _helper.resume(timer, timer.at - 1)
        return _held.decode(stored)
