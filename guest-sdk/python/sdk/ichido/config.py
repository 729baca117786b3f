"""The deployment's settings and secrets."""

from ._host import current


def get(name: str) -> str | None:
    return current().config_get(name)
