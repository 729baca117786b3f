"""Property tests of the Python SDK's C extension, which loads only in a guest.

A record's value is `CHECK SEED ROUNDS`. The check runs that often, on the seeds from there, and
then the record passes. A failure names the seed that repeats it.
"""

import gc
import sys
import tracemalloc
from array import array
from collections.abc import Callable
from random import Random

import batch_checks
import helper_checks
import json_checks
from ichido import Output, Record

PROPERTIES: dict[str, Callable[[Random], None]] = {
    "reading": json_checks.reading,
    "reading-damaged": json_checks.reading_damaged,
    "writing": json_checks.writing,
    "numbers": json_checks.numbers,
    "batches": batch_checks.batches,
    "helpers": helper_checks.helpers,
}
EXAMPLES: dict[str, Callable[[Random], None]] = {
    "every-character": json_checks.every_character,
    "nesting": json_checks.nesting,
    "json-stays-in-c": json_checks.stays_in_c,
    "mistakes": batch_checks.mistakes,
    "with-value": batch_checks.with_value,
}


def transform(record: Record) -> list[Output]:
    name, first, rounds = (record.value or b"").decode().split()
    seeds = range(int(first), int(first) + int(rounds))
    if name == "leaks":
        leaks(seeds)
    else:
        run((PROPERTIES | EXAMPLES)[name], seeds)
    return [record.with_value(record.value)]


def run(check: Callable[[Random], None], seeds: range) -> None:
    for seed in seeds:
        try:
            check(Random(seed))
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error


def leaks(seeds: range) -> None:
    """Once the caches are warm, the same work again leaves not a byte more."""

    def in_use_after_work() -> int:
        for check in PROPERTIES.values():
            run(check, seeds)
        run(batch_checks.mistakes, seeds[:1])
        run(batch_checks.with_value, seeds[:1])
        gc.collect()
        sys._clear_internal_caches()  # type: ignore[attr-defined,unused-ignore]
        return tracemalloc.get_traced_memory()[0]

    # Unlike a list, it takes no more memory as it is filled in.
    readings = array("q", [0, 0, 0])
    tracemalloc.start()
    try:
        for index in range(len(readings)):
            readings[index] = in_use_after_work()
    finally:
        tracemalloc.stop()
    assert readings[-1] <= readings[-2], readings
