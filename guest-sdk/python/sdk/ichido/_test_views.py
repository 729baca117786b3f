"""A test host's state, timers and clocks as dictionaries. Each read and write goes to the child."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, MutableMapping
from typing import TypeVar

from ._records import Clock
from ._test_link import Command, Link
from ._wire import NO_TIME

K = TypeVar("K")
V = TypeVar("V")


class _View(MutableMapping[K, V]):
    def __init__(self, link: Link) -> None:
        self._link = link

    @abstractmethod
    def copy(self) -> dict[K, V]: ...

    def replace(self, contents: Mapping[K, V]) -> None:
        wanted = dict(contents)
        for key in self.copy().keys() - wanted.keys():
            del self[key]
        self.update(wanted)

    def __getitem__(self, key: K) -> V:
        return self.copy()[key]

    def __iter__(self) -> Iterator[K]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def __repr__(self) -> str:
        return repr(self.copy())


class State(_View[bytes, bytes]):
    def copy(self) -> dict[bytes, bytes]:
        return {entry.key: entry.first or b"" for entry in self._link.ask(Command.LIST_ENTRIES)}

    def __getitem__(self, key: bytes) -> bytes:
        if not (items := self._link.ask(Command.GET, a=key)):
            raise KeyError(key)
        return items[0].first or b""

    def __setitem__(self, key: bytes, value: bytes) -> None:
        self._link.ask(Command.PUT, a=key, b=value)

    def __delitem__(self, key: bytes) -> None:
        self._link.ask(Command.PUT, a=key, b=None)


class Timers(_View[tuple[Clock, bytes], int]):
    def copy(self) -> dict[tuple[Clock, bytes], int]:
        timers = self._link.ask(Command.LIST_TIMERS)
        return {(Clock(timer.end), timer.key): timer.timestamp or 0 for timer in timers}

    def __setitem__(self, timer: tuple[Clock, bytes], at: int) -> None:
        clock, key = timer
        self._link.ask(Command.SET_TIMER, n=clock.value, m=at, a=key)

    def __delitem__(self, timer: tuple[Clock, bytes]) -> None:
        self[timer] = NO_TIME


class Clocks(_View[Clock, int]):
    _has_wall_time = False

    def copy(self) -> dict[Clock, int]:
        return {clock: time for clock in Clock if (time := self.read(clock)) is not None}

    def read(self, clock: Clock) -> int | None:
        if clock is Clock.WALL_TIME and not self._has_wall_time:
            return None
        return self._link.ask(Command.READ_CLOCK, n=clock.value)[0].timestamp

    def advance(self, clock: Clock, to: int) -> None:
        if clock is Clock.WALL_TIME and not self._has_wall_time:
            self._has_wall_time = True
            self._link.tell(Command.START_WALL_TIME, m=to)
        self._link.tell(Command.ADVANCE, n=clock.value, m=to)

    def __setitem__(self, clock: Clock, time: int) -> None:
        self.advance(clock, time)
        if self.read(clock) != time:
            raise ValueError("a clock cannot go back; create another FakeHost")

    def __delitem__(self, clock: Clock) -> None:
        raise ValueError("a clock cannot go back; create another FakeHost")
