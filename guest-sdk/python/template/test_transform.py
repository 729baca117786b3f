from ichido import Output, Record

from transform import transform


def test_upper_cases_the_value_and_keeps_the_key() -> None:
    outputs = transform(Record(key=b"id", value=b"hello"))
    assert list(outputs) == [Output(key=b"id", value=b"HELLO")]
