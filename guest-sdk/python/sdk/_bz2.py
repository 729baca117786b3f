"""Stands in for what Python's Wasm build lacks, so that libraries which import `bz2` load."""


class BZ2Compressor:
    def __init__(self, *_args: object) -> None:
        raise NotImplementedError("bz2 compression is not available in a transform")


BZ2Decompressor = BZ2Compressor
