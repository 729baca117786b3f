"""JSON through the standard library. It defines what `parse_json` and `to_json` do: `_native` takes
only the usual cases, and leaves the rest and every error to these."""

import json
from _json import encode_basestring_ascii, make_encoder, make_scanner
from typing import Any

from ._exact_float import ExactFloat, read_float

_scan = make_scanner(json.JSONDecoder(parse_float=read_float))  # type: ignore[arg-type]
_encode = make_encoder(
    None, json.JSONEncoder().default, encode_basestring_ascii, None, ":", ",", False, False, True
)


def parse_json(data: bytes) -> Any:  # noqa: ANN401
    """As `json.loads`, for UTF-8. A number that a float would change becomes an `ExactFloat`."""
    text = data.decode()
    try:
        value, end = _scan(text, 0)
        if end == len(text):
            return value
    except StopIteration:
        pass
    # It has white space around it, or is not JSON.
    return json.loads(data, parse_float=read_float)


def to_json(value: object) -> bytes:
    """As `json.dumps`, with no spaces, and with all the digits of an `ExactFloat`."""
    return (_exactly(value) if ExactFloat.alive else "".join(_encode(value, 0))).encode()


def _exactly(value: object) -> str:
    """The slow way, since the C half takes any subclass of float for a float."""
    if isinstance(value, ExactFloat):
        return value.text
    if isinstance(value, (list, tuple)):
        return "[" + ",".join([_exactly(item) for item in value]) + "]"
    if isinstance(value, dict):
        return "{" + ",".join([_name(key) + _exactly(item) for key, item in value.items()]) + "}"
    return "".join(_encode(value, 0))


def _name(key: object) -> str:
    """A member's name and colon. The standard library has rules for a key that is no string."""
    member = {key.text if isinstance(key, ExactFloat) else key: 0}
    return "".join(_encode(member, 0))[1:-2]
