"""The helpers' wire format in C against that in Python, which unit tests run on the real host."""

from dataclasses import replace
from random import Random
from typing import Any

from batch_checks import TIMES, Data, OwnRecord, field, random_bytes, random_record, time
from comparing import agree, exactly, runs_no_python
from ichido import _native, _wire

ODD: list[Any] = [None, "é", "\ud800", 1.5, True, 256, -1, 2**31, 2**63, Data(), bytearray(b"x")]


def helpers(random: Random) -> None:
    requests(random)
    replies(random)
    records(random)


def requests(random: Random) -> None:
    numbers = random.randrange(10), random.choice(TIMES[1:]), random.choice(TIMES[1:])
    data = random_bytes(random) or b"", random_bytes(random), random_bytes(random)
    arguments: list[object] = [random.randbytes(40), *numbers, *data]
    agree(_native.pack_request, _wire.pack_request, *arguments)
    runs_no_python(_native.pack_request, *arguments)
    arguments[random.randrange(len(arguments))] = random.choice(ODD)
    agree(_native.pack_request, _wire.pack_request, *arguments)


def replies(random: Random) -> None:
    items = b""
    for _ in range(random.randrange(3)):
        items += b"".join(time(random.choice(TIMES)) for _ in range(3))
        items += b"".join(field(random_bytes(random)) for _ in range(3))
    for status in range(4):
        agree(_native.read_reply, _wire.read_reply, bytes([status]) + items)
    runs_no_python(_native.read_reply, b"\0" + items)
    agree(_native.read_reply, _wire.read_reply, (b"\0" + items)[: random.randrange(60)])


def records(random: Random) -> None:
    record = random_record(random, random.choice(["in", "入力"]), random.randrange(2**31))
    packed = _wire.pack_record(record)
    assert _native.pack_record(record) == packed
    assert exactly(_native.read_record(packed)) == exactly(record)
    runs_no_python(_native.pack_record, record)
    runs_no_python(_native.read_record, packed)
    name = random.choice(["key", "value", "headers", "topic", "partition", "offset", "timestamp"])
    for odd in replace(record, **{name: random.choice(ODD)}), OwnRecord(record.key), None:
        agree(_native.pack_record, _wire.pack_record, odd)
