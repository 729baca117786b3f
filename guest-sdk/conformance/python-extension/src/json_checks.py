"""`parse_json` and `to_json` against the standard library."""

import json
import math
import struct
from collections import Counter, OrderedDict
from decimal import Decimal
from enum import IntEnum
from random import Random
from typing import NamedTuple

from comparing import agree, exactly, outcome, runs_no_python
from ichido import ExactFloat, parse_json, to_json
from ichido._exact_float import read_float

DEEPEST = 1000
CHARACTERS = '"\\/\b\f\n\r\t\0\x1f !#[]{}~\x7f\x80é\xff\u07ff\u0800名\uffff😀\U0010ffff'
SURROGATES = "\ud800\udbff\udc00\udfff"
NUMBERS = [
    *["0", "-0", "0.0", "-0.0", "0e0", "-0E-0", "1e400", "-1e-400", "4e-324", "5e-324", "1.10"],
    *["90071992547409.93", "0.30000000000000004", "0.0001", "0.00001", "99999999999.9999"],
    *["NaN", "Infinity", "-Infinity", "1" * 700, "1" * 4301],
    *[str(sign * 2**bits + step) for sign in (1, -1) for bits in (31, 63, 64) for step in (-1, 0)],
]
DAMAGE = [
    *[bytes([byte]) for byte in b'"\\,:[]{}-+.eE01u \0\x0c\x1f\x7f\x80\xc3\xff'],
    *[b"", b"\\u", b"\\ud800", b"\\udc00", b"\\u00", b"\xed\xa0\x80", b"\xc0\x80", b"null"],
]


class Code(IntEnum):
    OK = 200


class Point(NamedTuple):
    x: int


class Text(str):
    pass


class Amount(float):
    pass


def loads(data: bytes) -> object:
    data.decode()
    return json.loads(data, parse_float=read_float)


def dumps(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def random_text(random: Random) -> str:
    odd = random.choice(["a", "aé\n", CHARACTERS, CHARACTERS, CHARACTERS + SURROGATES])
    runs = [
        "abcdefghijklmnopqrs"[: random.randrange(20)] + random.choice(odd)
        for _ in range(random.randrange(4))
    ]
    return "".join(runs) * (60 if random.random() < 0.01 else 1)


def digits(random: Random, most: int) -> str:
    return "".join(random.choices("00123456789999", k=random.randint(1, most)))


def number_json(random: Random) -> str:
    if random.random() < 0.1:
        return random.choice(NUMBERS)
    text = random.choice(["", "-"]) + str(int(digits(random, random.choice([3, 12, 22]))))
    if random.random() < 0.6:
        text += "." + digits(random, random.choice([2, 5, 18]))
    if random.random() < 0.15:
        text += random.choice(["e", "E", "e+", "e-"]) + digits(random, 3)
    return text


def string_json(random: Random) -> str:
    text = random_text(random)
    if random.random() < 0.2:
        units = text.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
        return '"' + "".join("\\u" + random.choice([unit, unit.upper()]) for unit in units) + '"'
    is_ascii = random.random() < 0.5 or any(character in SURROGATES for character in text)
    return json.dumps(text, ensure_ascii=is_ascii).replace("/", random.choice(["/", "\\/"]))


def random_json(random: Random, depth: int = 3) -> str:
    def spaced(text: str) -> str:
        return text.join(random.choices(["", "", "", "", " ", "\t\r\n"], k=2))

    def name() -> str:
        # Few enough to repeat in one object, or many enough to share a place in the cache.
        short = random.randrange(random.choice([3, 5000]))
        return spaced(f'"{short}"' if random.random() < 0.7 else string_json(random))

    size = range(random.randrange(5))
    match random.randrange(6 if depth else 3):
        case 0:
            return spaced(number_json(random))
        case 1:
            return spaced(string_json(random))
        case 2:
            return spaced(random.choice(["true", "false", "null"]))
        case 3:
            items = ",".join(random_json(random, depth - 1) for _ in size)
            return spaced(f"[{spaced(items)}]")
        case _:
            members = ",".join(f"{name()}:{random_json(random, depth - 1)}" for _ in size)
            return spaced(f"{{{spaced(members)}}}")


def random_float(random: Random) -> float:
    if random.random() < 0.2:
        return float(struct.unpack("d", random.randbytes(8))[0])
    number = float(number_json(random))
    return math.nextafter(number, random.choice([number, number, -math.inf, math.inf]))


def random_value(random: Random, depth: int = 3) -> object:
    if random.random() < 0.03:
        subclasses = [Code.OK, Point(1), Text("é"), Amount(0.5), OrderedDict(a=1), Counter("aab")]
        keys = [{key: 1} for key in (1, 1.5, True, None, Code.OK, Text("k"), (1,), b"")]
        return random.choice([*subclasses, *keys, b"", {1}, Decimal(1), 10**700, 10**4300])
    size = range(random.randrange(5))
    match random.randrange(8 if depth else 4):
        case 0:
            return random_text(random)
        case 1:
            return random.choice([1, -1]) * (2 ** random.randrange(70) - random.randrange(3))
        case 2:
            return random_float(random)
        case 3:
            return random.choice([True, False, None])
        case 4:
            return [random_value(random, depth - 1) for _ in size]
        case 5:
            return tuple(random_value(random, depth - 1) for _ in size)
        case _:
            return {random_text(random): random_value(random, depth - 1) for _ in size}


def reading(random: Random) -> None:
    data = random_json(random).encode()
    agree(parse_json, loads, random.choice([data] * 8 + [bytearray(data), b"\xef\xbb\xbf" + data]))


def reading_damaged(random: Random) -> None:
    data = random_json(random, random.randrange(3)).encode()
    for _ in range(4):
        at = random.randrange(len(data) + 1)
        rest = data[at + random.choice([0, 0, 1, 1, len(data)]) :]
        damaged = data[:at] + random.choice(DAMAGE) + rest
        # `json.loads` takes a NUL near the start for a sign of UTF-16, and fails in other words.
        if b"\0" not in damaged[:4]:
            agree(parse_json, loads, damaged)


def writing(random: Random) -> None:
    agree(to_json, dumps, random_value(random))


def numbers(random: Random) -> None:
    for _ in range(10):
        agree(to_json, dumps, random_float(random))
        text = number_json(random)
        agree(parse_json, loads, text.encode())
        if text != "NaN" and len(text) <= 4300:
            number = parse_json(text.encode())
            # The second goes by the standard library, since its key is no string.
            for written in to_json(number), to_json({1: number})[5:-1]:
                assert Decimal(written.decode()) == Decimal(text), text


def every_character(_: Random) -> None:
    # Strings are scanned eight bytes at a time, so each byte is tried at each place.
    for byte in range(256):
        for place in range(17):
            agree(to_json, dumps, "a" * place + chr(byte) + "b" * 9)
            agree(parse_json, loads, b'   "' + b"a" * place + bytes([byte]) + b'bbbbbbbbb"')
        agree(parse_json, loads, b'  ["\\%c", "\\u004a"]' % byte)
        agree(parse_json, loads, b'  ["\\u004%c"]' % byte)
        agree(parse_json, loads, b"  [1%c,%c2]" % (byte, byte))
    text = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000, 7)]))
    assert to_json(text) == dumps(text)
    assert parse_json(dumps(text)) == text
    assert parse_json(json.dumps(text, ensure_ascii=False).encode()) == text


def nesting(_: Random) -> None:
    too_deep = RecursionError, f"the JSON is over {DEEPEST} deep"
    endless = RecursionError, f"the value contains itself, or is over {DEEPEST} deep"
    # With NaN inside, the standard library does the work.
    for leaf in b"1", b"NaN", b'["\\"[[[",NaN]':
        for opening, closing in (b"[", b"]"), (b'{"a":', b"}"):
            depth = DEEPEST - leaf.startswith(b"[")
            data = opening * depth + leaf + closing * depth
            value = parse_json(data)
            assert to_json(value) == data
            assert outcome(parse_json, b"[" + data + b"]") == too_deep
            assert outcome(to_json, [value]) == endless
            assert outcome(parse_json, bytearray(opening * 200_000)) == too_deep
    items: list[object] = [b"not JSON"]
    items.append((items,))
    members = OrderedDict[str, object]()
    members["again"] = members
    assert outcome(to_json, items) == outcome(lambda: to_json(value=members)) == endless


def stays_in_c(_: Random) -> None:
    data = '{"a": [1, -2.50, true, false, null, {}], "é\\n": "\\ud83d\\ude00"}\n'.encode()
    runs_no_python(parse_json, data)
    runs_no_python(to_json, [parse_json(data), (2**70, 1e-7, "\ud800", ExactFloat("1e400"))])
    assert exactly(parse_json(data=data)) == exactly(loads(data))
    assert to_json(value=[1]) == b"[1]"
    assert outcome(parse_json, "1") == (AttributeError, "'str' object has no attribute 'decode'")
    assert outcome(to_json) == (
        TypeError,
        "to_json() missing 1 required positional argument: 'value'",
    )
