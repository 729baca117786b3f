import pytest
from ichido import Record
from ichido.testing import FakeHost

from transform import init, transform


def test_reads_a_national_number_in_the_configured_region() -> None:
    FakeHost(config={"REGION": "US"})
    [output] = transform(Record(value=b'{"phone": "(202) 555-0143", "owes": 90071992547409.93}'))
    assert output.value == b'{"phone":"+12025550143","owes":90071992547409.93,"country":"US"}'


def test_refuses_an_unknown_region() -> None:
    FakeHost(config={"REGION": "Japan"})
    with pytest.raises(ValueError, match="country code"):
        init()
