"""What the public view says of stock that is held back, of spent draws and of the next opening."""

import pytest
from sqlalchemy import event

from fairdraw.campaigns.campaign_cache import CampaignCache
from fairdraw.campaigns.prospects import prospects_of
from fairdraw.rules.state import Tally
from fairdraw.values.times import from_ms, system_clock
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, outcomes, players, prize, rules
from tests.support.clock import Clock

BERLIN = {"timezone": "Europe/Berlin"}
WEEK = BERLIN | {"starts": "2027-03-25", "ends": "2027-03-31"}
SHOP_HOURS = WEEK | {"hours": "09:00-21:00"}


def public(cache):
    return cache.reload()[CAMPAIGN].public_view(system_clock())


@pytest.mark.parametrize(
    ("fields", "now", "opens", "changes"),
    [
        (WEEK, "2026-11-01T12:00+01:00", "03-25 00:00+0100", "11-02 00:00+0100"),
        (WEEK, "2027-03-28T12:00+02:00", "03-29 00:00+0200", "03-29 00:00+0200"),
        (WEEK, "2027-03-31T12:00+02:00", None, "04-01 00:00+0200"),
        (SHOP_HOURS, "2027-03-24T12:00+01:00", "03-25 09:00+0100", "03-24 21:00+0100"),
        (SHOP_HOURS, "2027-03-27T08:00+01:00", "03-27 09:00+0100", "03-27 09:00+0100"),
        (SHOP_HOURS, "2027-03-27T09:00+01:00", "03-28 09:00+0200", "03-27 21:00+0100"),
        (SHOP_HOURS, "2027-03-31T21:00+02:00", None, "04-01 00:00+0200"),
        (
            SHOP_HOURS | {"starts": "2027-03-25T22:00"},
            "2027-03-25T21:30+01:00",
            "03-26 09:00+0100",
            "03-25 22:00+0100",
        ),
        (SHOP_HOURS | {"ends": "2027-03-31T08:00"}, "2027-03-30T12:00+02:00", None, "03-30 21:00+0200"),
    ],
)
def test_the_next_opening_and_the_next_change_follow_dates_and_hours(fields, now, opens, changes):
    campaign, clock = rules(**fields), Clock()
    clock.set(now)

    found = prospects_of(campaign, {}, Tally(), {}, clock())

    local = [
        ms and f"{from_ms(ms, campaign.zone):%m-%d %H:%M%z}"
        for ms in (found.next_opening_ms, found.changes_ms)
    ]
    assert local == [opens, changes]


@pytest.mark.parametrize(
    ("ration", "out_for", "back"),
    [
        ({"stock_per_day": 2}, "today", "2027-03-26T00:00+01:00"),
        ({"pace": "day", "pace_stock": 2}, "today", "2027-03-26T00:00+01:00"),
        ({"pace": "hour", "pace_stock": 2}, "this_hour", "2027-03-25T01:00+01:00"),
        ({"pace": "hour", "pace_stock": 2, "carry_over": False}, "this_hour", "2027-03-25T01:00+01:00"),
    ],
)
def test_a_prize_is_said_to_be_out_exactly_while_a_draw_cannot_win_it(app, clock, ration, out_for, back):
    clock.set("2027-03-24T12:00+01:00")
    apply(app, prize(stock=14, **ration), **WEEK)
    cache = CampaignCache(app.storage)
    assert public(cache).prizes[0].out_for is None

    for time in ("2027-03-25T00:30+01:00", back):
        clock.set(time)
        for expected, outcome in ((None, "mug"), (None, "mug"), (out_for, "lost")):
            assert public(cache).prizes[0].out_for == expected
            assert outcomes(draw_batch(app, ["ann"])) == [outcome]
        if time != back:
            assert public(cache).changes_at.isoformat(timespec="minutes") == back


def test_the_view_is_the_same_before_and_after_a_secret_moment(app, clock):
    clock.set("2027-03-25T10:00+01:00")
    apply(app, {"id": "phone", "moments": ["2027-03-25T12:00"]}, **WEEK)
    cache = CampaignCache(app.storage)
    before = public(cache)

    clock.set("2027-03-25T13:00+01:00")

    assert public(cache) == before
    assert outcomes(draw_batch(app, ["ann"])) == ["phone"]


def test_a_campaign_is_out_of_draws_for_the_day_and_then_for_good(app, clock):
    clock.set("2027-03-25T10:00+01:00")
    apply(app, limits={"draws_per_day": 2, "draws": 3}, **WEEK)
    cache = CampaignCache(app.storage)
    seen = []

    for time, count in (("25T10:00", 1), ("25T23:59", 1), ("26T00:00", 0), ("26T00:01", 1)):
        clock.set(f"2027-03-{time}+01:00")
        draw_batch(app, players(count))
        seen.append(public(cache).out_of_draws)

    assert seen == [None, "today", None, "for_good"]


def test_rationed_stock_costs_a_reload_no_further_statement(app, clock):
    def statements():
        cache, sent = CampaignCache(app.storage), []
        cache.reload()
        listener = (app.storage.backend.engine, "before_cursor_execute", lambda *call: sent.append(call[2]))
        event.listen(*listener)
        cache.reload()
        event.remove(*listener)
        return len(sent)

    clock.set("2027-03-25T10:00+01:00")
    apply(app, prize(stock=500), **WEEK)
    plain = statements()
    apply(app, prize(stock=500, stock_per_day=99, pace="hour"), **WEEK)

    assert statements() == plain > 0
