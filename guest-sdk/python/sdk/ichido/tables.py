"""Look-ups in the compacted topics that the deployment lists under `tables`."""

from ._host import checked, current


def get(topic: str, key: bytes) -> bytes | None:
    return current().table_get(topic, checked(key, "key"))
