"""Stands in for what Python's Wasm build lacks, so that libraries which import `lzma` load."""

from typing import NoReturn

FORMAT_AUTO, FORMAT_XZ = 0, 1


class LZMAError(Exception):
    pass


def _unavailable(*_args: object, **_kwargs: object) -> NoReturn:
    raise NotImplementedError("lzma compression is not available in a transform")


LZMACompressor = LZMADecompressor = _unavailable
_encode_filter_properties = _decode_filter_properties = _unavailable
