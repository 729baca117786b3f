"""The durable key-value store of the current task, which records with equal keys share. It needs a
deployment with `state`."""

from ._host import checked, current


def get(key: bytes) -> bytes | None:
    return current().state_get(checked(key, "key"))


def put(key: bytes, value: bytes) -> None:
    current().state_put(checked(key, "key"), checked(value, "value"))


def delete(key: bytes) -> None:
    current().state_delete(checked(key, "key"))


def scan(start: bytes, end: bytes | None, limit: int) -> list[tuple[bytes, bytes]]:
    """Up to `limit` keys and values with `start <= key < end`, in byte order."""
    end = None if end is None else checked(end, "end")
    return current().state_scan(checked(start, "start"), end, limit)
