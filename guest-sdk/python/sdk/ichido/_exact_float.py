"""Numbers of JSON that a float would change."""

from decimal import Decimal


class ExactFloat(float):
    """A JSON number such as 90071992547409.93 or 1e400.

    In arithmetic it is the nearest float. `str` gives all its digits, and `to_json` writes them.
    """

    __slots__ = ("text",)
    text: str
    alive = 0
    """How many there are. While there are none, `to_json` need not look for them."""

    def __new__(cls, text: str) -> "ExactFloat":
        number = super().__new__(cls, text)
        ExactFloat.alive += 1
        number.text = text
        return number

    def __del__(self) -> None:
        ExactFloat.alive -= 1

    def __reduce__(self) -> tuple[type["ExactFloat"], tuple[str]]:
        return ExactFloat, (self.text,)

    def __repr__(self) -> str:
        return self.text


def read_float(text: str) -> float:
    """A plain float, if it has the same value once it is written again."""
    number = float(text)
    # A float keeps any number of up to 15 digits, unless it is extreme.
    if len(text) <= 16 and 1e-300 < abs(number) < 1e300:
        return number
    written = repr(number)
    return number if written == text or Decimal(written) == Decimal(text) else ExactFloat(text)
