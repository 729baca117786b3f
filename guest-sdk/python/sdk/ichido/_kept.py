"""How windows and `Expiring` store a value, so that it comes back as it was put.

A value that JSON keeps exactly is stored as JSON. Any other is stored as `~`, which starts no JSON,
and then a JSON tree in which each array is a tag and its parts: `~["tuple",1,["decimal","2.50"]]`.
Types must match exactly, since a subclass would come back as its base.
"""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import chain
from math import isfinite
from typing import Any

from ._exact_float import ExactFloat
from ._fastest import parse_json, to_json

_MARK = b"~"
_DEEPEST = 100
# Python refuses to write or read an integer of this size in decimal.
_HUGE = 10**4300
# JSON reads these two code points back as one.
_find_surrogate_pair = re.compile("[\ud800-\udbff][\udc00-\udfff]").search

_COLLECTIONS = {kind: kind.__name__ for kind in (list, tuple, set, frozenset)}


def encode(value: object) -> bytes:
    return to_json(value) if _is_json(value, 0) else _MARK + to_json(_tagged(value, 0))


def decode(stored: bytes) -> Any:  # noqa: ANN401
    return _untagged(parse_json(stored[1:])) if stored[:1] == _MARK else parse_json(stored)


def _is_json(value: object, depth: int) -> bool:
    if type(value) is int:
        return abs(value) < _HUGE
    if type(value) is str:
        return value.isascii() or not _find_surrogate_pair(value)
    if type(value) is float:
        return isfinite(value)
    if type(value) is list:
        depth = _deeper(depth)
        return all(_is_json(item, depth) for item in value)
    if type(value) is dict:
        depth = _deeper(depth)
        return all(
            type(key) is str and _is_json(key, depth) and _is_json(item, depth)
            for key, item in value.items()
        )
    return value is None or type(value) is bool


def _deeper(depth: int) -> int:
    if depth == _DEEPEST:
        raise ValueError(f"cannot keep a value that contains itself, or is over {_DEEPEST} deep")
    return depth + 1


def _tagged(value: Any, depth: int) -> object:  # noqa: ANN401
    kind = type(value)
    if kind in _COLLECTIONS:
        depth = _deeper(depth)
        return [_COLLECTIONS[kind], *[_tagged(item, depth) for item in value]]
    if kind is dict:
        depth = _deeper(depth)
        return ["dict", *[_tagged(part, depth) for part in chain(*value.items())]]
    if _is_json(value, depth):
        return value
    if kind not in _WRITERS:
        raise TypeError(
            f"cannot keep a value of type {kind.__name__}: use None, bool, int, float, Decimal, "
            "str, bytes, list, tuple, set, frozenset, dict, date, timedelta, or a datetime that is "
            "naive or has a datetime.timezone"
        )
    tag, *parts = _WRITERS[kind](value)
    return [tag, *[_tagged(part, 0) for part in parts]]


def _untagged(tree: object) -> object:
    if type(tree) is not list:
        return tree
    return _READERS[tree[0]](*[_untagged(part) for part in tree[1:]])


_WRITERS: dict[type, Callable[[Any], tuple[object, ...]]] = {
    int: lambda number: ("int", hex(number)),
    float: lambda number: ("float", repr(number)),
    ExactFloat: lambda number: ("exact-float", number.text),
    Decimal: lambda number: ("decimal", str(number)),
    str: lambda text: ("str", text.encode(errors="surrogatepass")),
    bytes: lambda data: ("bytes", data.hex()),
    date: lambda day: ("date", day.isoformat()),
    datetime: lambda at: ("datetime", at.replace(tzinfo=None).isoformat(), at.tzinfo, at.fold),
    timedelta: lambda span: ("timedelta", span.days, span.seconds, span.microseconds),
    # Its offset, and its name if it was given one.
    timezone: lambda zone: ("timezone", *zone.__getinitargs__()),
}

_READERS: dict[str, Callable[..., object]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "dict": lambda *parts: dict(zip(parts[::2], parts[1::2], strict=True)),
    "int": lambda digits: int(digits, 16),
    "float": float,
    "exact-float": ExactFloat,
    "decimal": Decimal,
    "str": lambda data: data.decode(errors="surrogatepass"),
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "datetime": lambda at, zone, fold: datetime.fromisoformat(at).replace(tzinfo=zone, fold=fold),
    "timedelta": timedelta,
    "timezone": timezone,
}
