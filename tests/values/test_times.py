from datetime import date, time
from zoneinfo import ZoneInfo

import pytest

from fairdraw.values.times import parse_instant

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
