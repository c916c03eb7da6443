"""Whether a campaign is open: by its status, its dates and its daily hours."""

import re
from datetime import datetime, timedelta, tzinfo
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

from fairdraw.rules.model import Rules
from fairdraw.rules.state import Status
from fairdraw.values.text import narrow, shown
from fairdraw.values.times import day_of, to_ms

_HOURS = re.compile(r"([0-9]{1,2}):([0-5][0-9]) *[-–—~] *([0-9]{1,2}):([0-5][0-9])")
_DAY_MINUTES = 24 * 60


def parse_hours(value: object) -> str:
    """A span of the day, spelt like "09:00-21:00". Raises ValueError."""
    text = narrow(value).strip() if isinstance(value, str) else ""
    if not _HOURS.fullmatch(text):
        raise ValueError(f'{shown(value)} is not a span of the day; write one like "09:00-21:00"')
    opens, closes = _minutes(text)
    if not opens < closes <= _DAY_MINUTES:
        raise ValueError(f'{shown(value)} must close after it opens, on the same day; midnight is "24:00"')
    return "-".join(f"{minutes // 60:02}:{minutes % 60:02}" for minutes in (opens, closes))


@lru_cache(maxsize=256)
def _minutes(hours: str) -> tuple[int, int]:
    open_hour, open_minute, close_hour, close_minute = map(int, re.findall(r"[0-9]+", hours))
    return open_hour * 60 + open_minute, close_hour * 60 + close_minute


def open_span(hours: str | None, day: int, zone: tzinfo) -> tuple[int, int]:
    """When a local day opens and closes. Where the clocks change, a time takes the offset from before."""
    midnight = datetime.fromordinal(day).replace(tzinfo=zone)
    opens, closes = _minutes(hours) if hours else (0, _DAY_MINUTES)
    return to_ms(midnight + timedelta(minutes=opens)), to_ms(midnight + timedelta(minutes=closes))


Phase = Literal["not_started", "open", "outside_hours", "paused", "ended", "closed"]


def phase_of(rules: Rules, status: Status, now_ms: int) -> Phase:
    if status == "closed":
        return status
    if rules.ends and now_ms >= to_ms(rules.ends):
        return "ended"
    if status == "paused":
        return status
    if rules.starts and now_ms < to_ms(rules.starts):
        return "not_started"
    if rules.hours:
        zone = ZoneInfo(rules.timezone)
        opens_ms, closes_ms = open_span(rules.hours, day_of(now_ms, zone), zone)
        if not opens_ms <= now_ms < closes_ms:
            return "outside_hours"
    return "open"
