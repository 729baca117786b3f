import json
from itertools import permutations, product
from pathlib import Path
from typing import Any

import pytest
from ichido import Clock, Output, Record
from ichido.testing import FakeHost

from transform import on_timer, transform

CASES = json.loads(Path(__file__).with_name("time-cases.json").read_bytes())
Case = dict[str, Any]


def outputs_of(host: FakeHost, words: list[str]) -> list[Output]:
    match words:
        case ["advance", to]:
            return host.advance(Clock.EVENT_TIME, int(to))
        case ["wall", to]:
            return host.advance(Clock.WALL_TIME, int(to))
        case ["watermark", topic, to]:
            return host.watermark(topic, int(to))
        case ["idle", topic]:
            return host.idle(topic)
    action, topic, key, time, text = words
    value, headers = None if text == "null" else text.encode(), [("do", action.encode())]
    try:
        return host.send(Record(key.encode(), value, headers, topic, timestamp=int(time)))
    except ValueError:
        return [Output(value=b"failed")]


def run(host: FakeHost, command: str) -> list[str]:
    lines = []
    for output in outputs_of(host, command.split()):
        stamp = None if output.timestamp is None else b"@%d" % output.timestamp
        lines.append(b" ".join(filter(None, [output.key, output.value or b"null", stamp])).decode())
    return lines


def check_nothing_is_left(host: FakeHost, case: Case) -> None:
    assert host.timers == {}
    if not case.get("keeps_state"):
        assert host.state == {}


@pytest.mark.parametrize("case", CASES["scripted"], ids=lambda case: case["name"])
def test_scripted(case: Case) -> None:
    host = FakeHost(
        transform=transform,
        on_timer=on_timer,
        inputs=case.get("inputs", ()),
        upstream_inputs=case.get("upstream_inputs", ()),
        out_of_order_ms=case.get("out_of_order_ms", 0),
        now={Clock.WALL_TIME: case["wall_time"]} if "wall_time" in case else {},
    )
    for command, *expected in [*case["steps"], ["advance 9999"]]:
        assert run(host, command) == expected, command
    check_nothing_is_left(host, case)


@pytest.mark.parametrize("case", CASES["any_order"], ids=lambda case: case["name"])
def test_any_order(case: Case) -> None:
    for records, keeps_up in product(permutations(case["records"]), [True, False]):
        host = FakeHost(transform=transform, on_timer=on_timer, upstream_inputs=["left", "right"])
        lines = []
        for index, record in enumerate(records):
            if keeps_up:
                lines += run(host, f"advance {min(int(r.split()[2]) for r in records[index:])}")
            lines += run(host, f"{case['do']} {record}")
        lines += run(host, "advance 9999")
        assert sorted(lines) == sorted(case["outputs"]), (records, keeps_up)
        assert host.watermark_hold_ms == case["hold"]
        check_nothing_is_left(host, case)
