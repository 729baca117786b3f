"""The requests, replies and records of calls to the host's helpers, as docs/batch-abi.md in
Ichido's repository lays them out. In a guest, `_native` takes the usual cases."""

from dataclasses import dataclass
from struct import Struct

from ._records import Late, Record

NO_TIME = -(2**63)

_LATE, _REFUSED, _NO = 1, 2, 3
_length, _item_head, _record_head = Struct("<i"), Struct("<qqq"), Struct("<iqq")
_operation_head = Struct("<Bqq")
_NULL = _length.pack(-1)


@dataclass(slots=True)
class Item:
    """One part of a reply. The operation decides what each field means."""

    start: int
    end: int
    timestamp: int | None
    key: bytes
    first: bytes | None
    second: bytes | None


def field(data: bytes | None) -> bytes:
    if data is None:
        return _NULL
    if not isinstance(data, (bytes, bytearray)):
        raise TypeError(f"keys and values must be bytes, not {type(data).__name__}")
    return _length.pack(len(data)) + data


def _read_field(data: bytes, at: int) -> tuple[bytes | None, int]:
    """The field at `at`, and where the next one starts."""
    (size,) = _length.unpack_from(data, at)
    at += 4
    return (None, at) if size < 0 else (data[at : at + size], at + size)


def pack_request(
    shape: bytes,
    operation: int,
    time: int,
    end: int,
    key: bytes,
    extra: bytes | None,
    value: bytes | None,
) -> bytes:
    if key is None:
        raise TypeError("the key must be bytes, not None")
    head = _operation_head.pack(operation, time, end)
    return b"".join((shape, head, field(key), field(extra), field(value)))


def read_reply(reply: bytes) -> list[Item] | None:
    """The items of a yes, or `None` for a no. Any other status raises."""
    status = reply[0]
    if status == _NO:
        return None
    if status == _LATE:
        raise Late("the record is late: event time has passed it")
    items, at = [], 1
    while at < len(reply):
        start, end, timestamp = _item_head.unpack_from(reply, at)
        key, at = _read_field(reply, at + _item_head.size)
        first, at = _read_field(reply, at)
        second, at = _read_field(reply, at)
        timestamp = None if timestamp == NO_TIME else timestamp
        items.append(Item(start, end, timestamp, key or b"", first, second))
    if status == _REFUSED:
        raise ValueError((items[0].first or b"").decode())
    return items


def pack_record(record: Record) -> bytes:
    timestamp = NO_TIME if record.timestamp is None else record.timestamp
    parts = [_record_head.pack(record.partition, record.offset, timestamp)]
    parts += field(record.topic.encode()), field(record.key), field(record.value)
    for name, value in record.headers:
        parts += field(name.encode()), field(value)
    return b"".join(parts)


def read_record(data: bytes) -> Record:
    partition, offset, timestamp = _record_head.unpack_from(data)
    topic, at = _read_field(data, _record_head.size)
    key, at = _read_field(data, at)
    value, at = _read_field(data, at)
    headers = []
    while at < len(data):
        name, at = _read_field(data, at)
        header_value, at = _read_field(data, at)
        headers.append(((name or b"").decode(), header_value))
    timestamp = None if timestamp == NO_TIME else timestamp
    return Record(key, value, headers, (topic or b"").decode(), partition, offset, timestamp)
