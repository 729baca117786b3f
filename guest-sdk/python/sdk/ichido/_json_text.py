"""`parse_json` and `to_json`: the C ones in a guest, and the standard library's in a unit test."""

import sys

if sys.platform == "wasi":
    from ._native import parse_json, to_json
else:
    from ._standard_json import parse_json, to_json

__all__ = ["parse_json", "to_json"]
