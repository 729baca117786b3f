import json
from copy import deepcopy
from decimal import Decimal
from random import Random

import pytest
from ichido import Clock, ExactFloat, Output, Record, parse_json, state, to_json
from ichido.testing import FakeHost

from transform import transform


def do(action: bytes, key: bytes = b"", value: bytes | None = None) -> list[bytes | None]:
    return [output.value for output in transform(Record(key, value, [("do", action)]))]


def test_the_fake_host_serves_every_call() -> None:
    host = FakeHost(config={"NAME": "value"}, tables={"prices": {b"tea": b"3"}})
    host.now[Clock.EVENT_TIME] = 7
    for key in (b"c", b"a", b"b", b"d"):
        do(b"put", key, key.upper())
    do(b"delete", b"b")
    do(b"set", b"kept", b"9")
    do(b"set", b"gone", b"9")
    do(b"cancel", b"gone")

    assert do(b"scan", b"a", b"d") == [b"A", b"C"]
    assert do(b"get", b"d") == [b"D"]
    assert do(b"config", b"NAME") == [b"value"]
    assert do(b"lookup", b"tea") == [b"3"]
    assert do(b"now") == [b"7"]
    assert host.timers == {(Clock.EVENT_TIME, b"kept"): 9}


def test_text_in_place_of_bytes_is_refused() -> None:
    FakeHost()
    with pytest.raises(TypeError, match="value must be bytes, not str"):
        state.put(b"key", "text")  # type: ignore[arg-type]


def test_a_misspelt_field_is_refused() -> None:
    with pytest.raises(TypeError, match="vaule"):
        Output(key=b"k", vaule=b"x")  # type: ignore[call-arg]
    with pytest.raises(AttributeError, match="vaule"):
        Output(key=b"k").vaule = b"x"  # type: ignore[attr-defined]


def test_json_is_the_standard_librarys() -> None:
    value = {"名": ["\ud800\n", 2**70, -1.5e300, None, True], "empty": {}}
    assert to_json(value) == json.dumps(value, separators=(",", ":")).encode()
    for text in (
        to_json(value),
        b"\xef\xbb\xbf\n" + json.dumps(value, indent=2).encode() + b"\r\n",
    ):
        assert parse_json(text) == value
    for text in (b"", b"{} {}", b'{"a":', b"[1,]", b'"\xff"'):
        with pytest.raises(ValueError):
            parse_json(text)
    with pytest.raises(TypeError, match="bytes is not JSON serializable"):
        to_json([b""])


@pytest.mark.parametrize(
    "text", ["90071992547409.93", "0." + "1" * 40, "1e400", "-1E-400", "4e-324", f"{2**53 + 1}.0"]
)
def test_json_keeps_a_number_that_a_float_would_change(text: str) -> None:
    data = f'{{"a":[{text},"{text}",0.1],"b":{{}}}}'.encode()
    value = parse_json(data)
    assert to_json(value) == to_json(deepcopy(value)) == to_json(parse_json(b" " + data)) == data
    number = value["a"][0]
    assert (type(number), str(number), number * 2) == (ExactFloat, text, float(text) * 2)
    assert to_json({1: (number,), None: True}) == f'{{"1":[{text}],"null":true}}'.encode()


def test_json_gives_plain_floats_for_the_rest() -> None:
    for text in ("0.1", "1.10", "-0.0", "0e999", "5e-324", "0.30000000000000004", "1." + "0" * 30):
        assert type(parse_json(text.encode())) is float


def test_json_keeps_the_value_of_any_number() -> None:
    random = Random(1)
    for _ in range(20_000):
        whole, fraction = (random.randrange(10 ** random.randrange(12)) for _ in range(2))
        text = f"{whole}.{fraction}" + random.choice(["", f"e{random.randrange(-340, 340)}"])
        assert Decimal(to_json(parse_json(text.encode())).decode()) == Decimal(text)
