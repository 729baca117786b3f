"""How the helpers keep a record in state. The first byte is a mark, which joins use."""

from struct import Struct

from ._helper import sortable
from ._records import Record

_head, _length = Struct("<?iqq"), Struct("<i")


def key(start: bytes, record: Record) -> bytes:
    """Ends a state key with `OFFSET TOPIC/PARTITION`, so that records of one time have a key each,
    in order of offset. Nothing may parse this ending: state can hold keys without the partition."""
    return start + sortable(record.offset) + f"{record.topic}/{record.partition}".encode()


def encode(record: Record, marked: bool = False) -> bytes:
    fields = [record.topic.encode(), record.key, record.value]
    for name, value in record.headers:
        fields += name.encode(), value
    parts = [_head.pack(marked, record.partition, record.offset, record.timestamp)]
    for field in fields:
        parts += _length.pack(-1 if field is None else len(field)), field or b""
    return b"".join(parts)


def decode(data: bytes) -> Record:
    _, partition, offset, timestamp = _head.unpack_from(data)
    fields, at = [], _head.size
    while at < len(data):
        (size,) = _length.unpack_from(data, at)
        at += _length.size
        fields.append(None if size < 0 else data[at : (at := at + size)])
    names = [(name or b"").decode() for name in fields[3::2]]
    headers = list(zip(names, fields[4::2], strict=True))
    topic = (fields[0] or b"").decode()
    return Record(fields[1], fields[2], headers, topic, partition, offset, timestamp)


def is_marked(data: bytes) -> bool:
    return data[0] == 1


def marked(data: bytes) -> bytes:
    return b"\1" + data[1:]
