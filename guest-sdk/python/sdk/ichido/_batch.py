"""The buffers of the batch world, as docs/batch-abi.md in Ichido's repository lays them out."""

import traceback
from collections.abc import Callable, Iterable
from struct import Struct
from typing import TypeVar

from ._records import Header, Output, Record

T = TypeVar("T")
Handler = Callable[[T], Iterable[Output] | None]

_STEPWISE = 1
_DONE, _OUTPUT, _FAILED = b"\0", b"\1", b"\2"
_NO_PARTITION, _NO_TIMESTAMP = -(2**31), -(2**63)

_int, _batch_head, _record_head = Struct("<i"), Struct("<IIii"), Struct("<qqi")
_pack_int, _unpack_int, _pack_place = _int.pack, _int.unpack_from, Struct("<iq").pack
_unpack_record_head = _record_head.unpack_from
_NULL, _NO_HEADERS = _pack_int(-1), _pack_int(0)
_DEFAULT_DESTINATION = _OUTPUT + _NULL + _pack_place(_NO_PARTITION, _NO_TIMESTAMP)


def process(batch: bytes, transform: Handler[Record], proceed: Callable[[bool], bool]) -> bytes:
    flags, count, partition, size = _batch_head.unpack_from(batch)
    at = _batch_head.size + size
    topic = batch[_batch_head.size : at].decode()
    results: list[bytes] = []
    stepwise, failed = bool(flags & _STEPWISE), False
    for index in range(count):
        if stepwise and index and not proceed(failed):
            break
        offset, timestamp, size = _unpack_record_head(batch, at)
        at += 20
        key = None if size < 0 else batch[at : (at := at + size)]
        (size,) = _unpack_int(batch, at)
        at += 4
        value = None if size < 0 else batch[at : (at := at + size)]
        (header_count,) = _unpack_int(batch, at)
        at += 4
        headers: list[Header] = []
        while len(headers) < header_count:
            (size,) = _unpack_int(batch, at)
            name = batch[at + 4 : (at := at + 4 + size)].decode()
            (size,) = _unpack_int(batch, at)
            at += 4
            headers.append((name, None if size < 0 else batch[at : (at := at + size)]))
        if timestamp == _NO_TIMESTAMP:
            timestamp = None
        record = Record(key, value, headers, topic, partition, offset, timestamp)
        failed = not append_result(results, transform, record)
    return b"".join(results)


def append_result(results: list[bytes], handler: Handler[T], argument: T) -> bool:
    """Runs the author's function, and says whether it succeeded."""
    start = len(results)
    try:
        outputs = handler(argument)
        if outputs is not None:
            for output in outputs:
                # Calls are dear in Wasm, so the usual output makes none of its own.
                if (
                    type(output) is Output
                    and type(key := output.key) is bytes
                    and type(value := output.value) is bytes
                    and output.topic is None
                    and output.partition is None
                    and output.timestamp is None
                    and len(output.headers) == 0
                ):
                    results += (
                        _DEFAULT_DESTINATION,
                        _pack_int(len(key)),
                        key,
                        _pack_int(len(value)),
                        value,
                        _NO_HEADERS,
                    )
                else:
                    _append_output(results, output)
    except BaseException as error:
        del results[start:]
        results.append(_FAILED)
        _append_bytes(results, describe(error).encode())
        return False
    results.append(_DONE)
    return True


def describe(error: BaseException) -> str:
    """The message first, since a one-line summary shows only that, and then the stack."""
    text = f"{type(error).__name__}: {error}\n{''.join(traceback.format_exception(error))}"
    return text.rstrip().encode(errors="replace").decode()


def _append_output(results: list[bytes], output: Output) -> None:
    if not isinstance(output, Output):
        raise TypeError(f"expected an ichido.Output, not {type(output).__name__}")
    topic, partition, timestamp = output.topic, output.partition, output.timestamp
    results.append(_OUTPUT)
    _append_bytes(results, None if topic is None else topic.encode())
    results.append(
        _pack_place(
            _NO_PARTITION if partition is None else partition,
            _NO_TIMESTAMP if timestamp is None else timestamp,
        )
    )
    _append_bytes(results, output.key)
    _append_bytes(results, output.value)
    results.append(_pack_int(len(output.headers)))
    for name, value in output.headers:
        _append_bytes(results, name.encode())
        _append_bytes(results, value)


def _append_bytes(results: list[bytes], data: bytes | None) -> None:
    if data is None:
        results.append(_NULL)
    elif isinstance(data, (bytes, bytearray)):
        # A bytearray is copied, since its author may go on to change it.
        results += (_pack_int(len(data)), data if type(data) is bytes else bytes(data))
    else:
        raise TypeError(f"keys and values must be bytes or None, not {type(data).__name__}")
