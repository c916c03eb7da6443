"""The shared calendar gives what docs/reference/log.md defines by plain lists."""

from bisect import bisect_right
from datetime import datetime
from random import Random
from zoneinfo import ZoneInfo

import pytest

from fairdraw.rules.schedules import OpenTime, Plan, calendar_of, open_windows
from fairdraw.rules.state import HOUR_MS
from fairdraw.values.times import day_of, day_start_ms, from_ms, to_ms
from tests.support.campaigns import rules

DAY_MS = 24 * HOUR_MS
# Changes of an hour, of half an hour and of two; at midnight, up to it, and back over it.
CLOCK_CHANGES = [
    ("Europe/Berlin", "2027-03-28T01:00Z"),
    ("Europe/Berlin", "2027-10-31T01:00Z"),
    ("Australia/Lord_Howe", "2027-10-02T15:30Z"),
    ("Antarctica/Troll", "2027-03-28T01:00Z"),
    ("America/Havana", "2027-03-14T05:00Z"),
    ("America/Havana", "2027-11-07T05:00Z"),
    ("America/Nuuk", "2027-03-28T01:00Z"),
    ("America/St_Johns", "2010-11-07T02:31Z"),
]
HOURS = [None, "00:00-23:30", "00:30-02:15", "02:10-02:40", "09:00-21:00", "23:15-24:00"]


def listed_hours(windows, zone):
    for start, end in windows:
        yield start
        hours = range(day_start_ms(day_of(start, zone), zone), end, HOUR_MS)
        yield from (hour for hour in hours if hour > start)


@pytest.mark.parametrize(("timezone", "change"), CLOCK_CHANGES)
def test_open_time_agrees_with_lists_of_every_window_and_hour(timezone, change):
    random, change_ms = Random(change), to_ms(datetime.fromisoformat(change))
    for _ in range(40):
        reach = random.choice([HOUR_MS, 5 * DAY_MS])
        since_ms = change_ms + random.randrange(-reach, reach)
        starts_ms = since_ms + random.randrange(-9 * DAY_MS, DAY_MS)
        ends_ms = starts_ms + random.randrange(1, 16 * DAY_MS)
        stated = rules(
            timezone=timezone,
            hours=random.choice(HOURS),
            starts=from_ms(starts_ms) if random.random() < 0.9 else None,
            ends=from_ms(ends_ms),
        )
        time, windows = OpenTime(stated, Plan(since_ms)), open_windows(stated, Plan(since_ms))
        days, hours = [start for start, _ in windows], list(listed_hours(windows, ZoneInfo(timezone)))
        assert (time.days, time.hours) == (len(days), len(hours))
        for now_ms in (since_ms, ends_ms, *hours, *(hour - 1 for hour in hours)):
            assert time.days_begun(now_ms) == bisect_right(days, now_ms)
            assert time.hours_begun(now_ms) == bisect_right(hours, now_ms)
        open_ms = 0
        for start, end in windows:
            assert time.instant_at(open_ms) == start
            open_ms += end - start
            assert time.instant_at(open_ms - 1) == end - 1
        assert time.length_ms == open_ms


def test_the_longest_calendar_has_its_stated_size():
    assert 200_000 < calendar_of(rules(ends="9000-01-01", timezone="Europe/Berlin")).size_bytes() <= 270_000
