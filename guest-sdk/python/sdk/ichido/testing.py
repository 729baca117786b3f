"""An in-memory host for unit tests."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import count

from ._event_clock import EventClock
from ._helper import run_timer
from ._host import install
from ._records import Clock, Output, Record, Timer


@dataclass
class FakeHost:
    """Creating one makes it the host that `config`, `state`, `tables` and `timers` use.

    Call your own functions, or give them as `transform` and `on_timer` and `send` records. Then it
    stands for one task: it moves event time after every record, fires timers, and undoes the writes
    of a call that raises. Once `now` has a wall time, a timestamp ahead of that counts only when it
    is reached. For the real rules of keys and time, use `ichido test`.
    """

    config: dict[str, str] = field(default_factory=dict)
    state: dict[bytes, bytes] = field(default_factory=dict)
    tables: dict[str, dict[bytes, bytes]] = field(default_factory=dict)
    now: dict[Clock, int] = field(default_factory=dict)
    timers: dict[tuple[Clock, bytes], int] = field(default_factory=dict)
    _: KW_ONLY
    transform: Callable[[Record], Iterable[Output] | None] | None = None
    on_timer: Callable[[Timer], Iterable[Output] | None] | None = None
    inputs: Sequence[str] = ()
    """Each holds event time back until it has a record or goes `idle`. Any other topic becomes an
    input with its first record."""
    upstream_inputs: Sequence[str] = ()
    """Those that another transform writes. Only `watermark` moves their time."""
    out_of_order_ms: int = 0
    """Stands for the spec's `time.out_of_order_seconds`."""
    watermark_hold_ms: int = field(default=0, init=False)
    """The greatest value given to `timers.hold_watermark`."""

    def __post_init__(self) -> None:
        self._clock = EventClock(self.inputs, self.upstream_inputs, self.out_of_order_ms)
        self._offsets = count()
        install(self)

    def send(self, record: Record) -> list[Output]:
        """Runs a record, at the next offset, and then the timers that have become due."""
        if (transform := self.transform) is None:
            raise ValueError("give FakeHost a transform")
        self._clock.inputs.add(record.topic)
        outputs = self._attempt(lambda: transform(replace(record, offset=next(self._offsets))))
        self._clock.see(record.topic, record.timestamp)
        return outputs + self._fire_due_timers()

    def advance(self, clock: Clock, to: int) -> list[Output]:
        """Moves a clock forward, and runs the timers that have become due."""
        self._move(clock, to)
        return self._fire_due_timers()

    def idle(self, topic: str) -> list[Output]:
        """Stops an input from holding the others back until its next record, and runs timers."""
        self._clock.idle.add(topic)
        return self._fire_due_timers()

    def watermark(self, topic: str, to: int) -> list[Output]:
        """Moves the time of an upstream input forward, and runs timers."""
        self._clock.move(topic, to)
        return self._fire_due_timers()

    def _move(self, clock: Clock, to: int) -> None:
        self.now[clock] = max(to, self.now.get(clock, to))

    def _attempt(self, call: Callable[[], Iterable[Output] | None]) -> list[Output]:
        before = dict(self.state), dict(self.timers)
        try:
            return list(call() or ())
        except BaseException:
            self.state, self.timers = before
            raise

    def _fire_due_timers(self) -> list[Output]:
        if (reached := self._clock.read(self.now.get(Clock.WALL_TIME))) is not None:
            self._move(Clock.EVENT_TIME, reached)
        outputs = []
        while due := [
            Timer(0, clock, key, at)
            for (clock, key), at in self.timers.items()
            if clock in self.now and at <= self.now[clock]
        ]:
            outputs += self._fire(min(due, key=lambda t: (t.at, t.clock.value, t.key)))
        return outputs

    def _fire(self, timer: Timer) -> list[Output]:
        if (on_timer := self.on_timer) is None:
            raise ValueError("a timer is due; give FakeHost an on_timer")
        del self.timers[timer.clock, timer.key]
        return self._attempt(lambda: run_timer(on_timer, timer))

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

    def hold_watermark(self, ms: int) -> None:
        self.watermark_hold_ms = max(self.watermark_hold_ms, ms)
