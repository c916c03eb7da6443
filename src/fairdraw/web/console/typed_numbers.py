"""Numbers as people of any country type them into a form: 5,000 or 5 000 or 5.000, and 4.99 or 4,99."""

import re

from fairdraw.values.money import places_of
from fairdraw.values.text import narrow, shown

PERCENT_PLACES = 4

_FRACTION = r"(?:(?P<point>[.,])(?P<fraction>[0-9]+))?"
# Groups of two before the last are India's way.
_GROUPED = re.compile(
    r"(?P<whole>[1-9][0-9]{0,2}(?P<mark>[,. '’])(?:(?:[0-9]{3}(?P=mark))*|(?:[0-9]{2}(?P=mark))+)[0-9]{3})"
    + _FRACTION
)
_UNGROUPED = re.compile(r"(?P<whole>[0-9]*)" + _FRACTION)
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")


def plain_number(typed: str, places: int = 0) -> str:
    """The number with no mark but a decimal point, for a field that takes this many decimal places.

    Text that is no number comes back as it is, for the field's own reader to refuse. Raises ValueError where
    the number has two meanings.
    """
    text = narrow(typed)
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        return _thousands_or_decimals(text, places)
    found = _GROUPED.fullmatch(text)
    if found is None or found["point"] == found["mark"]:
        found = _UNGROUPED.fullmatch(text)
    if found is None or not text:
        return typed
    whole = re.sub("[^0-9]", "", found["whole"]) or "0"
    if not found["fraction"]:
        return whole
    return f"{whole}.{found['fraction']}" if places else typed


def places_in(key: str, currency: str) -> int:
    """The decimal places of a part of a worth, given what was typed as its currency."""
    return PERCENT_PLACES if key == "percent" else places_of(narrow(currency).upper())


def _thousands_or_decimals(text: str, places: int) -> str:
    """A lone mark before three digits is read as in English, but only where the field has room for that reading."""
    thousands = re.sub("[.,]", "", text)
    decimals = text.replace(",", ".")
    if places == 0 or ("," in text and places < 3):
        return thousands
    if "." in text and places >= 3:
        return decimals
    small = decimals.rstrip("0").rstrip(".") if decimals.endswith("0") else f"{decimals}0"
    raise ValueError(f"{shown(text)} has two meanings; write {thousands} or {small}")
