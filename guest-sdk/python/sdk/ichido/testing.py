"""An in-memory host for unit tests."""

from dataclasses import dataclass, field

from ._host import install
from ._records import Clock


@dataclass
class FakeHost:
    """Creating one makes it the host that `config`, `state`, `tables` and `timers` use.

    It does not undo the writes of a failed record, and fires no timers: call your own functions.
    """

    config: dict[str, str] = field(default_factory=dict)
    state: dict[bytes, bytes] = field(default_factory=dict)
    tables: dict[str, dict[bytes, bytes]] = field(default_factory=dict)
    now: dict[Clock, int] = field(default_factory=dict)
    timers: dict[tuple[Clock, bytes], int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        install(self)

    def config_get(self, name: str) -> str | None:
        return self.config.get(name)

    def table_get(self, topic: str, key: bytes) -> bytes | None:
        return self.tables[topic].get(key)

    def state_get(self, key: bytes) -> bytes | None:
        return self.state.get(key)

    def state_put(self, key: bytes, value: bytes) -> None:
        self.state[key] = value

    def state_delete(self, key: bytes) -> None:
        self.state.pop(key, None)

    def state_scan(self, start: bytes, end: bytes | None, limit: int) -> list[tuple[bytes, bytes]]:
        keys = sorted(key for key in self.state if start <= key and (end is None or key < end))
        return [(key, self.state[key]) for key in keys[:limit]]

    def timer_now(self, clock: Clock) -> int | None:
        return self.now.get(clock)

    def timer_set(self, clock: Clock, key: bytes, at: int) -> None:
        self.timers[clock, key] = at

    def timer_cancel(self, clock: Clock, key: bytes) -> None:
        self.timers.pop((clock, key), None)
