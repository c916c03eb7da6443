"""Moments and pacing. Berlin's 28 March 2027 has 23 hours, and its 31 October has 25."""

from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import pytest

from fairdraw.errors import InvalidDocument
from fairdraw.rules.schedules import Moments, Plan
from fairdraw.values.times import from_ms, to_ms
from tests.support.campaigns import (
    CAMPAIGN,
    all_rows,
    apply,
    draw_batch,
    moments_of,
    outcomes,
    players,
    prize,
    rules,
)

BERLIN = "Europe/Berlin"
HOUR = 3_600_000
LISTED = ["2027-03-02T13:37:11", "2027-03-02T14:41:19", "2027-03-03T09:53:23"]
WEEK = {"ends": "2027-03-08"}


def phone(moments="random", **fields):
    return {"id": "phone", "moments": moments, **fields}


def won(app, count, prize_id="mug"):
    return outcomes(draw_batch(app, players(count))).count(prize_id)


@pytest.mark.parametrize(
    ("first", "last", "hours", "open_hours"),
    [
        ("03-27", "03-29", None, 71),
        ("10-30", "11-01", None, 73),
        ("03-27", "03-29", "01:00-05:00", 11),
        ("10-30", "11-01", "01:00-05:00", 13),
    ],
)
def test_each_slice_of_open_time_has_one_random_moment(first, last, hours, open_hours):
    compiled = rules(
        phone(stock=open_hours), timezone=BERLIN, starts=f"2027-{first}", ends=f"2027-{last}", hours=hours
    )
    slices = [
        start
        for start in range(to_ms(compiled.starts), to_ms(compiled.ends), HOUR)
        if not hours or 1 <= from_ms(start, ZoneInfo(BERLIN)).hour < 5
    ]
    seen = set()
    for seed in range(10):
        moments = Moments(compiled, compiled.prizes[0], Plan(0), bytes([seed]) * 32)
        instants = tuple(map(moments.at, range(open_hours)))
        assert [at - at % HOUR for at in instants] == slices
        assert moments.at(open_hours) is None
        seen.update(instants)
    assert len(seen) == 10 * open_hours


@pytest.mark.parametrize(("first", "last"), [("03-27", "03-29"), ("10-30", "11-01")])
def test_first_draw_at_a_moment_wins_ahead_of_odds(app, clock, first, last):
    dates = {"timezone": BERLIN, "starts": f"2027-{first}", "ends": f"2027-{last}", "hours": "01:00-05:00"}
    apply(app, prize(), phone(stock=4), **dates)
    for at in moments_of(app, "phone"):
        clock.set(from_ms(at - 1).isoformat())
        assert won(app, 1, "phone") == 0
        clock.advance(milliseconds=1)
        assert outcomes(draw_batch(app, ["a", "b"])) == ["phone", "mug"]
    clock.set(f"2027-{last}T12:00Z")
    assert draw_batch(app, ["a"])[0].facts["state"] == "outside_hours"
    assert app.check().problems == []


def test_unclaimed_moments_roll_forward_past_capped_and_blocked_players(app, clock):
    apply(app, phone(LISTED, per_user=1), when_blocked="no_prize", **WEEK)
    app.blocks.add("account", "bot")
    assert won(app, 1, "phone") == 0
    clock.set("2027-03-03T00:00")

    drawn = [app.draw(CAMPAIGN, player) for player in ("bot", "a", "a", "b", "c")]

    assert outcomes(drawn) == ["lost", "phone", "lost", "phone", "lost"]
    assert app.check().problems == []


def test_reapplying_or_renaming_keeps_random_moments(app, clock):
    apply(app, phone(stock=5), **WEEK)
    before = moments_of(app, "phone")
    app.draw(CAMPAIGN, "a")
    clock.advance(days=1)

    assert apply(app, phone(stock=5), **WEEK).changes == []
    assert apply(app, prize(), phone(stock=5, name="Handy"), name="Other", **WEEK).changes
    assert moments_of(app, "phone") == before


def test_no_answer_shows_a_listed_moment_and_secret_keeps_the_list(app):
    shown = [apply(app, prize(), **WEEK), apply(app, prize(), phone(LISTED[:2]), **WEEK)]
    shown += [app.draw(CAMPAIGN, "a"), apply(app, prize(), phone(LISTED), **WEEK), app.campaigns.list()]
    with pytest.raises(InvalidDocument) as refused:
        apply(app, prize(), phone("secret"), ends="2027-03-02")

    text = msgspec.json.encode([shown, str(refused.value)]).decode()
    assert "prizes.phone.moments: changed" in text
    assert not [at for at in LISTED if at[11:] in text]
    assert apply(app, prize(), phone("secret"), **WEEK).changes == []
    assert moments_of(app, "phone") == [to_ms(datetime.fromisoformat(f"{at}Z")) for at in LISTED]


@pytest.mark.parametrize(("day", "hours"), [("2027-03-28", 23), ("2027-10-31", 25)])
@pytest.mark.parametrize("carry_over", [True, False])
def test_hourly_pace_follows_the_real_hours_of_a_day(app, clock, day, hours, carry_over):
    mug = prize(stock=2 * hours, pace="hour", carry_over=carry_over)
    clock.set(apply(app, mug, timezone=BERLIN, starts=day, ends=day).campaign.starts.isoformat())
    for _ in range(4):
        assert won(app, 3) == 2
        clock.advance(minutes=59)
        assert won(app, 1) == 0
        clock.advance(minutes=1)
    clock.advance(hours=hours - 5)

    assert won(app, 60) == (2 * (hours - 4) if carry_over else 2)
    assert app.check().problems == []


@pytest.mark.parametrize(
    ("first", "last", "hours"), [("2027-03-28", "2027-03-30", 23), ("2027-10-31", "2027-11-02", 25)]
)
@pytest.mark.parametrize(("carry_over", "last_day"), [(True, 5), (False, 3)])
def test_daily_pace_turns_at_local_midnight(app, clock, first, last, hours, carry_over, last_day):
    mug = prize(stock=9, pace="day", carry_over=carry_over)
    clock.set(apply(app, mug, timezone=BERLIN, starts=first, ends=last).campaign.starts.isoformat())
    assert won(app, 9) == 3
    clock.advance(hours=hours, milliseconds=-1)
    assert won(app, 1) == 0
    clock.advance(milliseconds=1)
    assert won(app, 1) == 1
    clock.advance(days=1)
    assert won(app, 9) == last_day


def test_pace_added_midway_spreads_what_is_left_over_the_time_left(app, clock):
    apply(app, prize(stock=10), ends="2027-03-05")
    assert won(app, 4) == 4
    clock.advance(days=1)
    apply(app, prize(stock=10, pace="day"), ends="2027-03-05")
    for _ in range(3):
        assert won(app, 9) == 2
        clock.advance(days=1)
    assert app.check().problems == []


def assert_refused(app, cases):
    before = all_rows(app)
    for words, prizes, fields in cases:
        with pytest.raises(InvalidDocument, match=words):
            apply(app, *prizes, **{**WEEK, **fields})
    assert all_rows(app) == before


def test_moments_and_pacing_that_cannot_fit_change_nothing(app):
    cases = [
        ("needs the campaign to end", [phone(stock=1)], {"ends": None}),
        ("needs the campaign to end", [prize(stock=1, pace="day")], {"ends": None}),
        ("stock: is missing", [phone()], {}),
        ("outside starts and ends", [phone(["2027-03-09T00:00:00"])], {}),
        ("outside starts and ends", [phone(LISTED)], {"starts": "2027-03-03"}),
        ("passed already", [phone(["2026-03-03T10:00:00"])], {}),
        ("number of moments", [phone(LISTED, stock=2)], {}),
        ("list of 1 to", [phone([])], {}),
        ("give the instants", [phone("secret")], {}),
        ("in place of odds", [phone(stock=1, odds="1%")], {}),
        ("pace themselves", [phone(stock=1, pace="day")], {}),
        ("no open time", [phone(stock=1)], {"ends": "2027-03-02", "hours": "08:00-09:00"}),
        ("three years", [phone(stock=1)], {"ends": "2031-01-01"}),
        ("cannot give 8 in 7 days", [phone(stock=8, stock_per_day=1)], {}),
        ("raise pace_stock to 3", [prize(stock=15, pace="day", pace_stock=2)], {}),
        ("needs a pace", [prize(stock=1, carry_over=False)], {}),
        ("close after it opens", [prize()], {"hours": "22:00-02:00"}),
    ]
    assert_refused(app, cases)


def test_edits_that_rewrite_the_past_change_nothing(app, clock):
    random, listed, mug = phone(stock=2, id="car"), phone(LISTED), prize(stock=9)
    apply(app, random, listed, mug, **WEEK)
    clock.set("2027-03-02T14:00")
    draw_batch(app, players(5))
    same = [random, listed, mug]
    cases = [
        ("new stock would move", [{**random, "stock": 3}, listed, mug], {}),
        ("new ends would move", same, {"ends": "2027-03-09"}),
        ("new hours would move", same, {"hours": "09:00-21:00"}),
        ("have passed", [random, phone(LISTED[1:]), mug], {}),
        ("have passed", [random, phone(["2027-03-02T13:00:00", *LISTED]), mug], {}),
        ("changed in kind", [random, phone(stock=3), mug], {}),
        ("changed in kind", [random, listed, phone(id="mug", stock=9)], {}),
        ("cannot be removed", [random, mug], {}),
        ("already were", [random, listed, prize(stock=1)], {}),
        ("timezone: is frozen", same, {"timezone": "Europe/London"}),
        ("starts: is after draws", [random, phone(LISTED[1:]), mug], {"starts": "2027-03-02T14:30:00"}),
        ("ends: is before draws", [mug], {"ends": "2027-03-02T13:59:00"}),
    ]
    assert_refused(app, cases)
    assert apply(app, random, phone(LISTED[:2]), mug, **WEEK).changes
