"""The SDK's C extension, which loads only in a guest. Its source is guest-sdk/python/native in
Ichido's repository."""

from collections.abc import Callable, Iterable
from typing import TypeAlias, TypeVar

from ._records import Output, Record
from ._standard_json import parse_json as parse_json
from ._standard_json import to_json as to_json
from ._wire import pack_record as pack_record
from ._wire import pack_request as pack_request
from ._wire import read_record as read_record
from ._wire import read_reply as read_reply

_T = TypeVar("_T")
_Handler: TypeAlias = Callable[[_T], Iterable[Output] | None]

def process_batch(
    batch: bytes, transform: _Handler[Record], proceed: Callable[[bool], bool], /
) -> bytes:
    """Runs `transform` on the records of a batch, and returns their results."""

def run_handler(handler: _Handler[_T], argument: _T, /) -> bytes:
    """Runs `handler`, and returns its one result."""
