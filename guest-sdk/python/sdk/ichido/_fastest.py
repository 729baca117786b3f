"""The functions that have a version in C: that one in a guest, and Python's in a unit test."""

import sys

if sys.platform == "wasi":
    try:
        from ._native import pack_record, pack_request, parse_json, read_record, read_reply, to_json
    except ModuleNotFoundError as error:
        raise ImportError(
            "the SDK's C extension is missing, or is for another version of Python: keep "
            "componentize-py at 0.25.1, delete ichido-sdk/, and build again"
        ) from error
else:
    from ._standard_json import parse_json, to_json
    from ._wire import pack_record, pack_request, read_record, read_reply

__all__ = ["pack_record", "pack_request", "parse_json", "read_record", "read_reply", "to_json"]
