"""Compares what C does with what Python does."""

import sys
from collections.abc import Callable
from dataclasses import fields, is_dataclass


def exactly(value: object) -> object:
    """A form in which 1, 1.0 and True differ, as do 0.0 and -0.0, and the order of keys counts."""
    if isinstance(value, dict):
        return type(value), [exactly(entry) for entry in value.items()]
    if isinstance(value, (list, tuple)):
        return type(value), [exactly(item) for item in value]
    if is_dataclass(value):
        return type(value), [exactly(getattr(value, field.name)) for field in fields(value)]
    if isinstance(value, float):
        return type(value), repr(value), value.hex()
    return type(value), value


def outcome(function: Callable[..., object], *arguments: object) -> object:
    """What a call returns, or its error's type and message."""
    try:
        value = function(*arguments)
    except Exception as error:
        return type(error), str(error)
    return exactly(value)


def agree(ours: Callable[..., object], theirs: Callable[..., object], *arguments: object) -> None:
    got, wanted = outcome(ours, *arguments), outcome(theirs, *arguments)
    assert got == wanted, f"{arguments!a} gives {got!a}, not {wanted!a}"


def runs_no_python(function: Callable[..., object], *arguments: object) -> None:
    """Without this, an extension that left everything to Python would pass every comparison."""
    events: list[str] = []
    sys.setprofile(lambda _frame, event, _argument: events.append(event))
    try:
        function(*arguments)
    finally:
        sys.setprofile(None)
    assert "call" not in events, f"{function.__name__} left {arguments!a} to Python"
