from datetime import date, time
from zoneinfo import ZoneInfo

import pytest

from fairdraw.values.times import format_end, format_moment, from_ms, parse_instant

LONDON = ZoneInfo("Europe/London")


@pytest.mark.parametrize(
    ("value", "zone", "end", "expected"),
    [
        (date(2027, 3, 28), "Europe/London", False, "2027-03-28T00:00:00+00:00"),
        ("2027-03-28", "Europe/London", True, "2027-03-29T00:00:00+01:00"),
        ("2027/7/1 9:30", "Europe/London", True, "2027-07-01T09:30:00+01:00"),
        ("２０２７-０７-０１", "Asia/Shanghai", False, "2027-07-01T00:00:00+08:00"),
        ("2027-07-01T00:00:00.123999Z", "Asia/Shanghai", False, "2027-07-01T08:00:00.123000+08:00"),
        ("2018-11-03", "America/Sao_Paulo", True, "2018-11-04T01:00:00-02:00"),
        ("1971-06-01", "Africa/Monrovia", False, "1971-06-01T00:44:30+00:00"),
        ("9000-12-31", "UTC", True, "9001-01-01T00:00:00+00:00"),
    ],
)
def test_an_instant_gets_the_fixed_offset_of_its_zone(value, zone, end, expected):
    instant = parse_instant(value, ZoneInfo(zone), end=end)
    assert instant.isoformat() == expected
    assert instant.tzinfo.utcoffset(None) is not None
    assert parse_instant(expected, ZoneInfo(zone), end=end) == instant


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("2027-03-28T01:30:00", "skipped.*02:30:00"),
        ("2027-10-31T01:30:00", r"twice.*\+01:00.*\+00:00"),
        ("01/02/2027", "year first"),
        ("2027-02-30", "does not exist"),
        ("1970-12-31", "1971 to 9000"),
        ("9001-01-01", "1971 to 9000"),
        (date.max, "1971 to 9000"),
        (time(10), "not a date"),
        (20270301, "not a date"),
    ],
)
def test_an_unclear_instant_is_refused_with_a_remedy(value, message):
    with pytest.raises(ValueError, match=message):
        parse_instant(value, LONDON, end=False)


@pytest.mark.parametrize(
    ("typed", "zone", "written"),
    [
        ("2027-03-31", "Europe/Berlin", "2027-03-31 24:00 CEST"),
        ("2027-03-31 18:30", "Europe/Berlin", "2027-03-31 18:30 CEST"),
        ("2027-03-31 18:30:15", "UTC", "2027-03-31 18:30:15 UTC"),
        ("2027-12-31", "Asia/Singapore", "2027-12-31 24:00 UTC+08"),
        ("2027-09-04", "America/Santiago", "2027-09-04 24:00 UTC-04"),  # the next day has no midnight
    ],
)
def test_end_is_written_as_it_was_typed(typed, zone, written):
    assert format_end(parse_instant(typed, ZoneInfo(zone), end=True), ZoneInfo(zone)) == written


def test_moment_is_written_in_the_zone_that_is_given_and_midnight_starts_its_day():
    assert format_moment(from_ms(1_806_530_400_000), ZoneInfo("Europe/Berlin")) == "2027-04-01 00:00 CEST"
    assert format_moment(from_ms(1_806_530_400_250)) == "2027-03-31 22:00:00 UTC"
