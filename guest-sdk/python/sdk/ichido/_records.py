from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

Header = tuple[str, bytes | None]
"""A name and a value. Headers keep their order, and a name may repeat."""


@dataclass(slots=True)
class Output:
    """A record to write. `None` is Kafka's null, which differs from empty."""

    key: bytes | None = None
    value: bytes | None = None
    headers: Sequence[Header] = ()
    topic: str | None = None
    """One of the transform's declared outputs; by default the first."""
    partition: int | None = None
    """By default, chosen by the key."""
    timestamp: int | None = None
    """Milliseconds since the Unix epoch; by default the input's or the timer's."""


@dataclass(slots=True)
class Record:
    """One record of an input topic. The defaults are for tests."""

    key: bytes | None = None
    value: bytes | None = None
    headers: Sequence[Header] = ()
    topic: str = "input"
    partition: int = 0
    offset: int = 0
    timestamp: int | None = None
    """Milliseconds since the Unix epoch."""

    def header(self, name: str) -> bytes | None:
        """The value of the last header with this name."""
        for found, value in reversed(self.headers):
            if found == name:
                return value
        return None

    def with_value(self, value: bytes | None) -> Output:
        """An output with this record's key and headers, and a new value."""
        return Output(self.key, value, self.headers)


class Late(Exception):
    """Event time has passed a record, so a helper left it out. Uncaught, it fails the record."""


class Clock(Enum):
    """What a timer waits on: how far the inputs have come, or the host's own clock."""

    EVENT_TIME = 0
    WALL_TIME = 1


@dataclass(slots=True)
class Timer:
    """A timer that has come due."""

    partition: int
    """The number of the task whose store holds it."""
    clock: Clock
    key: bytes
    at: int
