"""The shape of generated codes, and random codes of that shape."""

import os

from msgspec import Struct

_DOUBLED = str.maketrans("0123456789", "0246813579")


def luhn_digit(digits: str) -> str:
    weighted = digits[::-2].translate(_DOUBLED) + digits[-2::-2]
    return str((ord("0") * len(weighted) - sum(weighted.encode())) % 10)


class Format(Struct, frozen=True):
    """Codes of `length` digits that never start with 0. The last may be a Luhn check digit."""

    length: int
    check_digit: bool

    @property
    def numbers(self) -> range:
        """The codes without their check digits."""
        digits = self.length - self.check_digit
        return range(10 ** (digits - 1), 10**digits)

    @property
    def is_boundless(self) -> bool:
        """No database holds this many rows, so the format never fills."""
        return self.length - self.check_digit >= 10

    def spell(self, numbers: list[int]) -> list[str]:
        codes = list(map(str, numbers))
        return [code + luhn_digit(code) for code in codes] if self.check_digit else codes

    def random_numbers(self, count: int) -> list[int]:
        """Uniform and independent, from the operating system, so two may be equal."""
        low, span = self.numbers.start, len(self.numbers)
        unbiased_below = 2**64 - 2**64 % span
        numbers: list[int] = []
        while missing := count - len(numbers):
            words = memoryview(os.urandom(8 * missing)).cast("Q")
            numbers += [low + word % span for word in words if word < unbiased_below]
        return numbers
