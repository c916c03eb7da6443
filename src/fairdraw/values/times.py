"""Instants are whole milliseconds since the Unix epoch; days are counted in a time zone."""

import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo

Clock = Callable[[], int]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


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
