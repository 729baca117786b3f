"""What the SDK adds to the host's helpers, and how the test host uses its child."""

import os
import subprocess
import sys
from dataclasses import replace
from typing import Any

import pytest
from ichido import Clock, Output, Record, Timer, state
from ichido.join import Join, TableJoin
from ichido.order import InOrder
from ichido.testing import FakeHost
from ichido.window import Calendar, Hopping, Tumbling


def partner(_: Record, right: Record | None) -> list[Output]:
    return [Output(value=right.value if right else None)]


@pytest.mark.parametrize(
    ("bounds", "wanted"),
    [
        ({"within_ms": 1}, [-1, 0, 1]),
        ({"before_ms": 1}, [-1, 0]),
        ({"after_ms": 2}, [0, 1, 2]),
        ({"within_ms": 2, "before_ms": 0}, [0, 1, 2]),
        ({"within_ms": 2, "after_ms": 1}, [-2, -1, 0, 1]),
    ],
)
def test_each_bound_has_its_default(bounds: dict[str, Any], wanted: list[int]) -> None:
    FakeHost()
    join = Join.inner("join", partner, **bounds)
    for time in range(-3, 4):
        join.add("right", b"key", Record(value=b"%d" % time, timestamp=time))
    outputs = join.add("left", b"key", Record(timestamp=0))
    assert outputs == [Output(value=b"%d" % time, timestamp=max(time, 0)) for time in wanted]


def test_a_held_record_comes_back_whole() -> None:
    host, order = FakeHost(), InOrder("order")
    headers = [("名", None), ("名", b"")]
    record = Record(None, b"x" * 200_000, headers, "topic", 3, 2**40, -5)
    order.hold(record)
    [((clock, key), at)] = host.timers.items()
    assert order.release(Timer(0, clock, key, at)) == record


def test_a_foreign_key_is_asked_only_of_left_rows() -> None:
    FakeHost()
    asked: list[Record] = []
    join = TableJoin.left("join", partner, foreign_key=asked.append)
    row = Record(b"key", b"row")
    join.add("right", b"key", row)
    assert join.add("left", b"key", row) == [Output()]
    assert join.add("left", b"key", replace(row, value=None)) == [Output(b"key", None)]
    assert asked == [row]


def test_an_error_changes_no_window() -> None:
    host = FakeHost()
    values = iter([1, None])
    windows = Hopping[Any]("totals", size_ms=100, hop_ms=50, initial=0)
    with pytest.raises(TypeError, match="not None"):
        windows.update(b"key", 0, lambda _: next(values))
    assert (host.state, host.timers) == ({}, {})


def test_a_refusal_has_the_hosts_message() -> None:
    FakeHost()
    with pytest.raises(ValueError, match="Mars/Olympus"):
        Calendar("days", initial=0).update(b"key", 0, abs, zone="Mars/Olympus")


def test_mistaken_arguments_are_refused() -> None:
    FakeHost()
    with pytest.raises(TypeError, match="give within_ms"):
        Join.left("join", partner)
    with pytest.raises(ValueError, match="topics must be a list"):
        Tumbling("totals", size_ms=1, initial=0, topics="totals")
    with pytest.raises(TypeError, match="key must be bytes"):
        Tumbling("totals", size_ms=1, initial=0).update(None, 0, abs)  # type: ignore[arg-type]


def test_each_fake_host_has_its_own_state_and_time() -> None:
    first = FakeHost(state={b"a": b"1"}, now={Clock.EVENT_TIME: 7})
    second = FakeHost()
    state.put(b"b", b"")
    assert (first.state, second.state) == ({b"a": b"1"}, {b"b": b""})
    assert (first.now.get(Clock.EVENT_TIME), second.now.get(Clock.EVENT_TIME)) == (7, None)
    first.state = {b"c": b"3"}
    assert first.state == {b"c": b"3"}
    with pytest.raises(ValueError, match="cannot go back"):
        first.now[Clock.EVENT_TIME] = 6


WITHOUT_A_CHILD = """
from ichido import Record, state
from ichido.testing import FakeHost

host = FakeHost(transform=lambda record: [record.with_value(b"ok")], inputs=["input"])
print(host.send(Record(timestamp=1))[0].value.decode())
state.get(b"key")
"""


@pytest.mark.parametrize(
    ("program", "advice"), [("./no-such-program", "set ICHIDO_BIN"), ("false", "has ended")]
)
def test_only_state_and_timers_need_the_program(program: str, advice: str) -> None:
    env = {**os.environ, "ICHIDO_BIN": program, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", WITHOUT_A_CHILD]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)
    assert result.stdout == "ok\n"
    assert advice in result.stderr
