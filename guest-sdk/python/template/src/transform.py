from collections.abc import Iterator

from ichido import Output, Record


def transform(record: Record) -> Iterator[Output]:
    """Called for each record. Yield any number of outputs, or raise to fail the record."""
    if record.value is None:
        yield record.with_value(None)  # a tombstone stays one
    else:
        yield record.with_value(record.value.upper())
