"""The batch loop against docs/batch-abi.md, which is written out again here."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from enum import Enum, IntEnum
from random import Random
from struct import pack
from typing import Any

from comparing import agree, exactly, outcome, runs_no_python
from ichido import Header, Output, Record
from ichido._native import process_batch, run_handler

DONE, OUTPUT, FAILED = b"\0", b"\1", b"\2"
NO_PARTITION, NO_TIME = -(2**31), -(2**63)
TIMES = [None, 0, -1, 1_700_000_000_000, 2**63 - 1, NO_TIME + 1]


class Topic(str, Enum):
    AUDIT = "監査"


class Lane(IntEnum):
    FAST = 3


class Data(bytes):
    pass


class OwnOutput(Output):
    pass


class OwnRecord(Record):
    pass


def field(data: bytes | None) -> bytes:
    return pack("<i", -1) if data is None else pack("<i", len(data)) + data


def time(timestamp: int | None) -> bytes:
    return pack("<q", NO_TIME if timestamp is None else timestamp)


def content(record: Record | Output) -> bytes:
    headers = [field(name.encode()) + field(value) for name, value in record.headers]
    return field(record.key) + field(record.value) + pack("<I", len(headers)) + b"".join(headers)


def batch_of(records: Sequence[Record], flags: int = 0) -> bytes:
    head = pack("<IIi", flags, len(records), records[0].partition)
    bodies = [pack("<q", each.offset) + time(each.timestamp) + content(each) for each in records]
    return head + field(records[0].topic.encode()) + b"".join(bodies)


def entry_of(output: Output) -> bytes:
    topic = field(None if output.topic is None else output.topic.encode())
    partition = pack("<i", NO_PARTITION if output.partition is None else output.partition)
    return OUTPUT + topic + partition + time(output.timestamp) + content(output)


def split_failure(results: bytes) -> tuple[str, bytes]:
    """The message of the failure that starts `results`, and what follows it."""
    assert results[:1] == FAILED, results
    end = 5 + int.from_bytes(results[1:5], "little")
    return results[5:end].decode(), results[end:]


def random_bytes(random: Random) -> bytes | None:
    return random.choice([None, random.randbytes(random.choice([0, 1, 9, 300, 1100]))])


def random_headers(random: Random) -> list[Header]:
    names = random.choices(["", "do", "名\0前"], k=random.choice([0, 0, 1, 3]))
    return [(name, random_bytes(random)) for name in names]


def random_record(random: Random, topic: str, partition: int) -> Record:
    key, value, headers = random_bytes(random), random_bytes(random), random_headers(random)
    offset = random.getrandbits(random.choice([4, 63]))
    return Record(key, value, headers, topic, partition, offset, random.choice(TIMES))


def random_output(random: Random) -> Output:
    output = Output(
        random_bytes(random),
        random_bytes(random),
        random.choice([list, tuple])(random_headers(random)),
        random.choice([None, "out", "出力"]),
        random.choice([None, 0, -1, 2**31 - 1]),
        random.choice(TIMES),
    )
    unusual: list[dict[str, Any]] = [
        {"key": bytearray(b"key"), "headers": [("name", bytearray())]},
        {"value": Data(b"value")},
        {"topic": Topic.AUDIT},
        {"partition": Lane.FAST},
        {"timestamp": True},
        {"headers": deque(output.headers)},
        {"headers": {"name": b"value"}.items()},
        {"headers": [("first", b""), [Topic.AUDIT, Data()]]},
    ]
    if random.random() < 0.05:
        return OwnOutput(output.key, output.value, output.headers)
    return replace(output, **random.choice(unusual)) if random.random() < 0.3 else output


def batches(random: Random) -> None:
    topic, partition = random.choice(["in", "入力"]), random.choice([0, 2**31 - 1])
    records = [random_record(random, topic, partition) for _ in range(random.randint(1, 5))]
    plans = [[random_output(random) for _ in range(random.randrange(3))] for _ in records]
    fails = [random.random() < 0.1 for _ in records]
    flags, allowed = random.randrange(4), random.randint(1, len(records))
    seen: list[Record] = []
    told: list[bool] = []

    def failing(outputs: list[Output]) -> Iterator[Output]:
        yield from outputs
        raise SystemExit("止\ud800")

    def transform(record: Record) -> Iterable[Output] | None:
        outputs, does_fail = plans[len(seen)], fails[len(seen)]
        seen.append(record)
        if does_fail:
            return failing(outputs)
        return random.choice([outputs or None, tuple(outputs), (each for each in outputs)])

    def proceed(failed: bool) -> bool:
        told.append(failed)
        return len(seen) < allowed

    results = process_batch(batch_of(records, flags), transform, proceed)

    is_stepwise = flags & 1
    count = allowed if is_stepwise else len(records)
    assert exactly(seen) == exactly(records[:count])
    assert told == (fails[: min(count, len(records) - 1)] if is_stepwise else [])
    for outputs, does_fail in zip(plans[:count], fails[:count], strict=True):
        if does_fail:
            message, results = split_failure(results)
            assert message.startswith("SystemExit: 止?\nTraceback"), message
            assert ", in failing" in message, message
        else:
            wanted = b"".join(map(entry_of, outputs)) + DONE
            assert results.startswith(wanted), outputs
            results = results.removeprefix(wanted)
    assert results == b""


def mistakes(_: Random) -> None:
    def complaint(outputs: Any) -> str:  # noqa: ANN401
        message, rest = split_failure(run_handler(lambda _: outputs, None))
        assert rest == b""
        return message.splitlines()[0]

    wrong_fields: list[tuple[dict[str, Any], str]] = [
        ({"key": "text"}, "TypeError: keys and values must be bytes or None, not str"),
        ({"value": 7}, "TypeError: keys and values must be bytes or None, not int"),
        ({"value": memoryview(b"")}, "TypeError: keys and values must be bytes or None, not mem"),
        ({"topic": b"out"}, "AttributeError: 'bytes' object has no attribute 'encode'"),
        ({"topic": "\ud800"}, "UnicodeEncodeError: 'utf-8' codec can't encode"),
        ({"partition": 2**31}, "error: 'i' format requires -2147483648 <= number <= 2147483647"),
        ({"partition": 2**32}, "error: 'i' format requires"),
        ({"partition": 1.0}, "error: required argument is not an integer"),
        ({"timestamp": 2**63}, "error: "),
        ({"timestamp": 1.5}, "error: required argument is not an integer"),
        ({"headers": None}, "TypeError: object of type 'NoneType' has no len()"),
        ({"headers": iter([])}, "TypeError: object of type 'list_iterator' has no len()"),
        ({"headers": [("name",)]}, "ValueError: not enough values to unpack"),
        ({"headers": [("name", b"", b"")]}, "ValueError: too many values to unpack"),
        ({"headers": [(None, b"")]}, "AttributeError: 'NoneType' object has no attribute"),
        ({"headers": [("name", "text")]}, "TypeError: keys and values must be bytes or None"),
    ]
    for fields, wanted in wrong_fields:
        assert complaint([Output(b"dropped"), Output(**fields)]).startswith(wanted), fields
    for name in "key", "value", "headers", "topic", "partition", "timestamp":
        output = Output()
        delattr(output, name)
        assert complaint([output]).endswith(f"object has no attribute '{name}'"), name
    assert complaint([Record()]) == "TypeError: expected an ichido.Output, not Record"
    assert complaint(Output()) == "TypeError: 'Output' object is not iterable"

    def reusing(_: None) -> Iterator[Output]:
        data: Any = bytearray(b"first")
        yield (output := Output(value=data))
        data[:] = b"second"
        yield output

    both = entry_of(Output(value=b"first")) + entry_of(Output(value=b"second")) + DONE
    assert run_handler(reusing, None) == both

    batch = batch_of([Record(b"key", b"value", [("name", b"")])])
    for size in range(len(batch)):
        cut = outcome(process_batch, batch[:size], lambda _: None, bool)
        assert cut == (ValueError, "a buffer from the host ends too soon"), size


def with_value(random: Random) -> None:
    record = random_record(random, "in", 1)
    wanted = Output(record.key, b"new", record.headers)
    own = OwnRecord(record.key, None, record.headers)
    for output in (
        record.with_value(b"new"),
        record.with_value(value=b"new"),
        own.with_value(b"new"),
    ):
        assert exactly(output) == exactly(wanted)
    runs_no_python(record.with_value, None)
    runs_no_python(run_handler, list, [replace(wanted, topic="出力", partition=1, timestamp=2)])
    del record.key
    agree(record.with_value, lambda _: record.key, None)
