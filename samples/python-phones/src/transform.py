"""Rewrites the `phone` of each JSON contact in E.164, with the `phonenumbers` library."""

from collections.abc import Iterator

import phonenumbers
from ichido import Output, Record, config, parse_json, to_json

# The library imports each country's rules on first use, but a module holds only what was imported
# at build time.
phonenumbers.PhoneMetadata.load_all()


def init() -> None:
    region = config.get("REGION")
    if region is not None and region not in phonenumbers.SUPPORTED_REGIONS:
        raise ValueError(f"REGION must be a country code such as JP, not {region!r}")


def transform(record: Record) -> Iterator[Output]:
    if record.value is None:
        yield record.with_value(None)
        return
    contact = parse_json(record.value)
    number = phonenumbers.parse(contact["phone"], config.get("REGION"))
    if not phonenumbers.is_valid_number(number):
        raise ValueError("phone is not a valid number")
    contact["phone"] = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    contact["country"] = phonenumbers.region_code_for_number(number)
    yield record.with_value(to_json(contact))
