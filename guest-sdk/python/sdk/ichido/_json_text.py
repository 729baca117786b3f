"""JSON through the C half of the standard library. In Wasm its Python half costs as much again."""

import json
from _json import encode_basestring_ascii, make_encoder, make_scanner
from typing import Any

_scan = make_scanner(json.JSONDecoder())  # type: ignore[arg-type]
_encode = make_encoder(
    None, json.JSONEncoder().default, encode_basestring_ascii, None, ":", ",", False, False, True
)


def parse_json(data: bytes) -> Any:  # noqa: ANN401
    """As `json.loads`, for UTF-8."""
    text = data.decode()
    try:
        value, end = _scan(text, 0)
        if end == len(text):
            return value
    except StopIteration:
        pass
    # It has white space around it, or is not JSON.
    return json.loads(data)


def to_json(value: object) -> bytes:
    """As `json.dumps`, with no spaces."""
    return "".join(_encode(value, 0)).encode()
