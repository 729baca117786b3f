"""What windows and `Expiring` keep comes back as it was put, or is refused."""

import json
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from enum import IntEnum
from random import Random
from typing import Any, NamedTuple

import pytest
from ichido import Clock, ExactFloat, Record, Timer
from ichido.expiring import Expiring
from ichido.testing import FakeHost
from ichido.window import Sessions, Tumbling

JSON_LEAVES = [None, True, 0, -1, 2**70, 0.1, -0.0, 1e22, 5e-324, "", "~", "tuple", "名\ud800\0"]
OTHER_LEAVES = [
    *map(float, ["inf", "-inf", "nan"]),
    *map(Decimal, ["2.50", "-0", "1E+3", "NaN", "0." + "1" * 40]),
    ExactFloat("90071992547409.93"),
    -(10**5000),
    "\ud83d\ude00",
    b"",
    b"\0\xff",
    date(2026, 3, 8),
    datetime(2026, 11, 1, 1, 30, 0, 7, fold=1),
    datetime(2026, 3, 8, tzinfo=timezone.utc),
    datetime(2026, 3, 8, tzinfo=timezone(timedelta(hours=-5), "EST")),
    timedelta(-1, 2, 3),
]


def exactly(value: Any) -> object:  # noqa: ANN401
    """A form in which 1, 1.0 and True differ, as do 2.5 and 2.50, and NaN equals itself."""
    if isinstance(value, dict):
        return type(value), [exactly(entry) for entry in value.items()]
    if isinstance(value, (list, tuple)):
        return type(value), [exactly(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return type(value), sorted(str(exactly(item)) for item in value)
    return hex(value) if type(value) is int else repr(value)


def random_value(random: Random, depth: int, hashable: bool = False) -> object:
    if depth == 0 or random.random() < 0.3:
        return random.choice([*JSON_LEAVES, *OTHER_LEAVES])
    size = range(random.randrange(4))
    keys = [random_value(random, depth - 1, hashable=True) for _ in size]
    items = [random_value(random, depth - 1, hashable) for _ in size]
    if hashable:
        return random.choice([tuple(items), frozenset(keys)])
    by_text = {str(index): item for index, item in enumerate(items)}
    by_any = dict(zip(keys, items, strict=True))
    return random.choice([items, tuple(items), set(keys), frozenset(keys), by_text, by_any])


def closed_value(windows: Tumbling[Any] | Sessions[Any], host: FakeHost) -> object:
    [((clock, key), at)] = host.timers.items()
    window = windows.close(Timer(0, clock, key, at))
    assert window is not None
    return window.value


def test_any_value_comes_back_as_it_was_put() -> None:
    FakeHost()
    kept = Expiring[object]("kept", keep_ms=100)
    randoms = [random_value(Random(seed), 4) for seed in range(1000)]
    for index, value in enumerate([*JSON_LEAVES, *OTHER_LEAVES, *randoms]):
        kept.put(b"key", 0, value)
        assert exactly(kept.get(b"key", 0)) == exactly(value), index


def test_a_window_counts_by_an_integer_key() -> None:
    host = FakeHost()
    counts = Tumbling[dict[int, int]]("counts", size_ms=100, initial={})
    for _ in range(3):
        counts.update(b"key", 0, lambda by_code: {200: by_code.get(200, 0) + 1})
    assert closed_value(counts, host) == {200: 3}


def test_sessions_merge_decimals_from_a_decimal_initial() -> None:
    host = FakeHost()
    totals = Sessions("totals", gap_ms=100, initial=Decimal("0.00"), merge=lambda a, b: a + b)
    for timestamp in 0, 150, 75:
        totals.update(b"key", timestamp, lambda total: total + Decimal("0.1"))
    assert repr(closed_value(totals, host)) == "Decimal('0.30')"


def test_what_json_keeps_is_stored_as_json() -> None:
    host = FakeHost()
    value = {"leaves": JSON_LEAVES, "nested": [["tuple", 1], {}]}
    Tumbling("totals", size_ms=100, initial=value).update(b"key", 0, lambda same: same)
    assert host.state[b"totals/0/100/key"] == json.dumps(value, separators=(",", ":")).encode()


def test_a_window_goes_on_from_stored_json() -> None:
    key = b"totals/0/100/key"
    host = FakeHost(
        state={key: b'[Infinity,{"200":1},["set"],18446744073709551617]'},
        timers={(Clock.EVENT_TIME, key): 100},
    )
    totals = Tumbling[list[object]]("totals", size_ms=100, initial=[])
    totals.update(b"key", 0, lambda items: [*items, 1])
    assert closed_value(totals, host) == [float("inf"), {"200": 1}, ["set"], 2**64 + 1, 1]


class Code(IntEnum):
    OK = 200


class Point(NamedTuple):
    x: int


class Text(str):
    pass


class Zone(tzinfo):
    def utcoffset(self, _: datetime | None) -> None: ...
    def dst(self, _: datetime | None) -> None: ...
    def tzname(self, _: datetime | None) -> None: ...


UNKEEPABLE: list[tuple[str, object]] = [
    ("Counter", Counter[int]()),
    ("defaultdict", defaultdict[int, int](int)),
    ("OrderedDict", OrderedDict[int, int]()),
    ("Code", {Code.OK: 1}),
    ("Point", Point(1)),
    ("Text", {Text("key"): 1}),
    ("Zone", datetime(2026, 1, 1, tzinfo=Zone())),
    ("Record", [Record()]),
    ("function", (lambda: 1,)),
    ("bytearray", bytearray()),
]


@pytest.mark.parametrize(("name", "value"), UNKEEPABLE)
def test_any_other_type_is_refused(name: str, value: object) -> None:
    host = FakeHost()
    uses: Iterable[Callable[[], object]] = [
        lambda: Tumbling("totals", size_ms=100, initial=value),
        lambda: Tumbling[object]("totals", size_ms=100, initial=0).update(b"k", 0, lambda _: value),
        lambda: Expiring[object]("kept", keep_ms=100).put(b"k", 0, value),
    ]
    for use in uses:
        with pytest.raises(TypeError, match=f"cannot keep a value of type {name}:"):
            use()
    assert (host.state, host.timers) == ({}, {})


@pytest.mark.parametrize("first", [1, b"not JSON"])
def test_a_cycle_is_refused(first: object) -> None:
    cycle = [first]
    cycle.append({"again": cycle})
    with pytest.raises(ValueError, match="contains itself"):
        Tumbling("totals", size_ms=100, initial=cycle)
