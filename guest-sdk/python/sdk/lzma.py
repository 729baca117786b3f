"""Stands in for a part of Python that its Wasm build lacks, so that libraries which import it load."""

from typing import NoReturn


class LZMAError(Exception):
    pass


def _unavailable(*_args: object, **_kwargs: object) -> NoReturn:
    raise NotImplementedError("lzma compression is not available in a transform")


compress = decompress = open = LZMAFile = LZMACompressor = LZMADecompressor = _unavailable
