"""Instants are whole milliseconds since the Unix epoch; days are counted in a time zone."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from fairdraw.values.text import narrow, shown

Clock = Callable[[], int]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)

YEAR_MIN = 1971

YEAR_MAX = 9000

_INSTANT = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
    r"(?:[T ](\d\d?)(:\d\d(?::\d\d(?:\.\d{1,9})?)?) ?(Z|[+-]\d\d(?::?[0-5]\d)?)?)?",
    re.ASCII,
)

_YEARS = f"must be within the years {YEAR_MIN} to {YEAR_MAX}; leave it out for no limit"


def system_clock() -> int:
    return time.time_ns() // 1_000_000


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def from_ms(instant_ms: int, zone: tzinfo = UTC) -> datetime:
    return (_EPOCH + instant_ms * _MILLISECOND).astimezone(zone)


def moment_or_none(instant_ms: int | None, zone: tzinfo = UTC) -> datetime | None:
    return None if instant_ms is None else from_ms(instant_ms, zone)


def day_of(instant_ms: int, zone: tzinfo) -> int:
    """The local date, as its ordinal."""
    return from_ms(instant_ms, zone).toordinal()


def day_start_ms(day: int, zone: tzinfo) -> int:
    """The first instant of a local date, also where a clock change skips or repeats midnight."""
    return to_ms(datetime.combine(date.fromordinal(day), datetime.min.time(), zone))


def format_moment(moment: datetime, zone: tzinfo | None = None) -> str:
    """A moment as pages and commands write it, in `zone` or else in its own: "2027-03-31 14:05:09 CEST".

    One on the very minute, as typed times are, has no seconds.
    """
    local = moment.astimezone(zone) if zone else moment
    seconds = f":{local:%S}" if local.second or local.microsecond else ""
    return f"{local:%Y-%m-%d %H:%M}{seconds} {_zone_name(local)}"


def format_minute(moment: datetime, zone: tzinfo | None = None) -> str:
    """An estimated moment, whose seconds would mean nothing."""
    return format_moment(moment.replace(second=0, microsecond=0), zone)


def format_end(end: datetime, zone: tzinfo | None = None) -> str:
    """The first instant after a span, as it was typed: one through 31 March is "2027-03-31 24:00 CEST"."""
    zone = zone or end.tzinfo or UTC
    if not ends_a_day(end, zone):
        return format_moment(end, zone)
    last = from_ms(to_ms(end) - 1, zone)
    return f"{last:%Y-%m-%d} 24:00 {_zone_name(last)}"


def ends_a_day(end: datetime, zone: tzinfo) -> bool:
    end_ms = to_ms(end)
    return end_ms == day_start_ms(day_of(end_ms, zone), zone)


def _zone_name(local: datetime) -> str:
    name = local.tzname() or ""
    # Many zones have only a number for a short name, such as "+08".
    return f"UTC{name}" if name.startswith(("+", "-")) else name


def parse_instant(value: object, zone: tzinfo, *, end: bool) -> datetime:
    """A date or a time as an instant in whole milliseconds, at the fixed offset that `zone` has then.

    A date alone means the start of that day, or with `end` the start of the next.
    """
    moment = _parse_date_text(value) if isinstance(value, str) else value
    if not isinstance(moment, date):
        raise ValueError(f"{shown(value)} is not a date; write 2027-03-07 or 2027-03-07T10:00:00")
    # A year's slack here, since the zone may move the date across New Year.
    if not YEAR_MIN - 1 <= moment.year <= YEAR_MAX + 1:
        raise ValueError(f"{shown(value)} {_YEARS}")
    if not isinstance(moment, datetime):
        instant_ms = day_start_ms(moment.toordinal() + (1 if end else 0), zone)
    else:
        instant_ms = to_ms(moment if moment.tzinfo else _localize(moment, zone))
    last_ms = instant_ms - 1 if end else instant_ms  # an end is the first instant after its span
    if not YEAR_MIN <= from_ms(last_ms, zone).year <= YEAR_MAX:
        raise ValueError(f"{shown(value)} {_YEARS}")
    offset = from_ms(instant_ms, zone).utcoffset()
    # RFC 3339 cannot write an offset with seconds, which Liberia had until 1972.
    return from_ms(instant_ms, timezone(offset) if offset and offset.seconds % 60 == 0 else UTC)


def as_typed(moment: datetime, zone: tzinfo, *, end: bool) -> date:
    """The shortest spelling of an instant: a date, a local time, or a time with its offset."""
    local = moment.astimezone(zone)
    day = local.date()
    if end:
        day -= timedelta(days=1)
    for spelling in (day, local.replace(tzinfo=None)):
        with suppress(ValueError):  # a local time that happens twice
            if to_ms(parse_instant(spelling, zone, end=end)) == to_ms(moment):
                return spelling
    return moment


def _parse_date_text(text: str) -> date:
    match = _INSTANT.fullmatch(narrow(text).upper())
    if not match:
        raise ValueError(
            f"{shown(text)} is not a date with the year first; write 2027-03-07 or 2027-03-07T10:00:00"
        )
    year, month, day, hour, rest, offset = match.groups()
    try:
        calendar_day = date(int(year), int(month), int(day))
        if hour is None:
            return calendar_day
        return datetime.fromisoformat(f"{calendar_day}T{int(hour):02}{rest}{offset or ''}")
    except ValueError:
        raise ValueError(
            f"{shown(text)} does not exist; write year-month-day, and a time from 00:00 to 23:59:59"
        ) from None


def _localize(moment: datetime, zone: tzinfo) -> datetime:
    first = moment.replace(tzinfo=zone, fold=0)
    second = moment.replace(tzinfo=zone, fold=1)
    if first.utcoffset() == second.utcoffset():
        return first
    if to_ms(first) > to_ms(second):
        raise ValueError(
            f"{moment.isoformat()} is skipped by a clock change in {zone}; "
            f"write a time that exists, such as {from_ms(to_ms(first), zone).isoformat()}"
        )
    raise ValueError(
        f"{moment.isoformat()} happens twice in {zone}, because of a clock change; "
        f"write {first.isoformat()} for the first or {second.isoformat()} for the second"
    )
