"""Usage: python ichido_mend.py COMPONENT OUTPUT.wasm

Mends a leak in componentize-py's runtime. Its `wit_dylib_pop_list` copies every `bytes` that goes
to the host, as a result or an argument, and never frees the copy. Python cannot reach the copy,
so this wraps that function in one that has it freed when the call ends.
"""

import sys
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

# In a version that frees the copy itself, the wrapper would free it twice.
_LEAKING_VERSION = "0.25.1"
_POP_LIST, _DEALLOCATE = b"wit_dylib_pop_list", b"wit_dylib_dealloc_bytes"

_PREAMBLE_SIZE = 8
_CORE_MODULE, _IMPORTS, _FUNCTIONS, _EXPORTS, _CODE = 1, 2, 3, 7, 10
_FUNCTION, _TABLE, _MEMORY = 0, 1, 2


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, 0

    def number(self) -> int:
        byte = self.data[self.at]
        self.at += 1
        return byte if byte < 0x80 else byte & 0x7F | self.number() << 7

    def sized(self) -> bytes:
        size = self.number()
        self.at += size
        return self.data[self.at - size : self.at]


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)


def _sized(data: bytes) -> bytes:
    return _number(len(data)) + data


def _sections(wasm: bytes) -> Iterable[tuple[int, bytes]]:
    reader = _Reader(wasm[_PREAMBLE_SIZE:])
    while reader.at < len(reader.data):
        yield reader.number(), reader.sized()


def _with_sections(wasm: bytes, sections: Iterable[tuple[int, bytes]]) -> bytes:
    return wasm[:_PREAMBLE_SIZE] + b"".join(_number(id) + _sized(body) for id, body in sections)


def _appended(section: bytes, entry: bytes) -> bytes:
    reader = _Reader(section)
    return _number(reader.number() + 1) + section[reader.at :] + entry


def _count_imported_functions(section: bytes) -> int:
    reader, count = _Reader(section), 0
    for _ in range(reader.number()):
        _module, _name, kind = reader.sized(), reader.sized(), reader.number()
        count += kind == _FUNCTION
        if kind not in (_FUNCTION, _MEMORY):
            reader.number()  # The type of the elements, or of the global.
        has_maximum = reader.number() & 1
        if kind in (_TABLE, _MEMORY):
            for _ in range(1 + has_maximum):
                reader.number()
    return count


def _wrapper(pop_list: int, deallocate: int) -> bytes:
    """The body of `(call, type, out) -> size`. `*out` is the copy, or null if it is not bytes."""
    call, type_, out, size = (bytes([0x20, local]) for local in range(4))
    copy = out + b"\x28\x02\x00"  # i32.load
    one = b"\x41\x01"
    return b"".join(
        [
            b"\x01\x01\x7f",  # One more i32 local: size.
            call + type_ + out + b"\x10" + _number(pop_list) + b"\x21\x03",  # size = pop_list(…)
            copy + b"\x04\x40",  # if
            call + copy + size + one + one + b"\x10" + _number(deallocate),  # align 1, deferred
            b"\x0b" + size + b"\x0b",  # end, and return size
        ]
    )


def _mend_module(module: bytes) -> bytes:
    sections = dict(_sections(module))
    reader = _Reader(sections.get(_EXPORTS, b"\0"))
    exports = {reader.sized(): (reader.number(), reader.number()) for _ in range(reader.number())}
    if _POP_LIST not in exports:
        return module
    pop_list, deallocate = exports[_POP_LIST][1], exports[_DEALLOCATE][1]
    imported = _count_imported_functions(sections[_IMPORTS])
    reader = _Reader(sections[_FUNCTIONS])
    types = [reader.number() for _ in range(reader.number())]

    exports[_POP_LIST] = _FUNCTION, imported + len(types)
    entries = [_sized(name) + _number(kind) + _number(at) for name, (kind, at) in exports.items()]
    changed = {
        _FUNCTIONS: _appended(sections[_FUNCTIONS], _number(types[pop_list - imported])),
        _EXPORTS: _number(len(entries)) + b"".join(entries),
        _CODE: _appended(sections[_CODE], _sized(_wrapper(pop_list, deallocate))),
    }
    return _with_sections(module, ((id, changed.get(id, body)) for id, body in _sections(module)))


def mend(component: bytes) -> bytes:
    sections = _sections(component)
    return _with_sections(
        component,
        ((id, _mend_module(body) if id == _CORE_MODULE else body) for id, body in sections),
    )


if __name__ == "__main__":
    source, output = map(Path, sys.argv[1:])
    wasm = source.read_bytes()
    if version("componentize-py") == _LEAKING_VERSION:
        wasm = mend(wasm)
    else:
        print(f"warning: only componentize-py {_LEAKING_VERSION} has its memory leak mended")
    output.write_bytes(wasm)
    source.unlink()
