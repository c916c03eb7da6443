"""Dates as spreadsheets write them."""

import re
from datetime import tzinfo
from functools import lru_cache
from typing import Literal

from fairdraw.errors import InvalidRequest, Remedy
from fairdraw.values.text import narrow, shown
from fairdraw.values.times import parse_instant, to_ms

DateOrder = Literal["dmy", "mdy"]

_CHOOSE_ORDER = Remedy(
    cli="add --date-order dmy or --date-order mdy",
    api="add date_order=dmy or date_order=mdy",
    console="choose a Date order under Reading options",
)

_MONTHS = "january february march april may june july august september october november december"
_CLOCK = re.compile(r"(.+?)(?:,? +|T)(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) ?([AP]M)? ?(Z|UTC|[+-][\d:]+)?")
_PARTS = re.compile(r"(\d+|[A-Z]+)[-/., 年]+(\d+|[A-Z]+)[-/., 月]+(\d+)[.日]?")


@lru_cache(maxsize=4096)
def instant_ms(text: str, zone: tzinfo, order: DateOrder | None, *, end: bool) -> int:
    day, clock = narrow(text).upper(), ""
    if timed := _CLOCK.fullmatch(day):
        day, hour, rest, half, offset = timed.groups()
        if half and int(hour) <= 12:
            hour = int(hour) % 12 + 12 * (half == "PM")
        clock = f"T{hour}{rest}{(offset or '').replace('UTC', 'Z')}"
    return to_ms(parse_instant(_year_first(day, order) + clock, zone, end=end))


def _month(word: str) -> str | None:
    names = enumerate(_MONTHS.upper().split(), 1)
    return next((str(n) for n, name in names if len(word) >= 3 and name.startswith(word)), None)


def _year_first(text: str, order: DateOrder | None) -> str:
    if compact := re.fullmatch(r"(20\d\d)(\d\d)(\d\d)", text):
        return "-".join(compact.groups())
    if not (parts := _PARTS.fullmatch(text)):
        return text
    first, second, year = parts.groups()
    if len(first) == 4 and first.isdigit():
        return f"{first}-{_month(second) or second}-{year}"
    if month := _month(first):
        first, order = month, "mdy"
    elif month := _month(second):
        second, order = month, "dmy"
    if not (first + second).isdigit():
        return text
    if order is None:
        # A short year might as well come first.
        if len(year) != 4 or (int(first) != int(second) and max(int(first), int(second)) <= 12):
            raise InvalidRequest(f"{shown(text)} is ambiguous", _CHOOSE_ORDER)
        order = "dmy" if int(first) > 12 else "mdy"
    day, month = (first, second) if order == "dmy" else (second, first)
    return f"{'20' * (len(year) == 2)}{year}-{month}-{day}"
