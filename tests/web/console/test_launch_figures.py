"""What the launch view and the list of campaigns say, read without a browser."""

import re

import pytest

from fairdraw.draws.messages import draw_request
from tests.api.shop import new_id
from tests.support.campaigns import STICKER, apply, commit_requests, draw_batch, players, prize
from tests.web.signing_in import sign_in


@pytest.fixture(scope="module")
def read(shop):
    """The text of a page, as a marketer sees it."""
    client = sign_in(shop.server, shop.keys.create("marketer").secret)
    return lambda path: " ".join(re.sub(r"<[^>]*>", " ", client.get(path).text).split())


def test_wins_leave_out_consolations_and_a_spent_daily_stock_shows(shop, read):
    campaign = new_id()
    mug = prize(stock=50, stock_per_day=3, code_set=campaign)
    apply(shop, mug, STICKER, id=campaign, code_sets=[{"id": campaign}])
    won = draw_batch(shop, players(10, "customer"), campaign=campaign)

    text = read(f"/console/campaigns/{campaign}")
    assert "Draws 10 Wins 3 Consolations 7" in text
    assert "3 of 3 today 47 gone for today" in text
    assert "customer" not in text and won[0].code not in text
    assert f"{campaign} open 10 3 " in read(f"/console?after={campaign[:-1]}")


def test_dates_limits_and_the_logs_head_are_shown(shop, read):
    campaign = new_id()
    limits = {"draws": 5, "draws_per_day": 1000, "draws_per_user": 2, "wins_per_user": 1}
    dates = {
        "timezone": "Asia/Tokyo",
        "starts": "2020-03-01T10:00",
        "ends": "2091-03-31",
        "hours": "00:00-24:00",
    }
    apply(shop, id=campaign, limits=limits, when_blocked="no_prize", **dates)
    bot = draw_request(campaign, "bot", None)
    bot.blocked = True
    commit_requests(shop, [bot])
    draw_batch(shop, players(5), campaign=campaign)

    text = read(f"/console/campaigns/{campaign}")
    assert (
        "Started 2020-03-01 10:00 JST Ends 2091-03-31 24:00 JST Hours 00:00 to 24:00 Time zone Asia/Tokyo"
        in text
    )
    assert "Draws 6 " in text  # the bot's counts toward no limit
    assert "Draws in all 5 of 5 reached Draws today 5 of 1,000 Free draws a player 2 Wins a player 1" in text
    assert f"after entry 8 {shop.campaigns.get(campaign).log_head}" in text


def test_nothing_is_said_to_come_once_the_campaign_is_closed_or_before_a_drawing_opens(shop, read):
    paced, later = new_id(), new_id()
    apply(shop, prize(stock=9, pace="day"), id=paced, starts="2091-03-01", ends="2091-03-09")
    assert "on its schedule" in read(f"/console/campaigns/{paced}")
    shop.campaigns.close(paced)
    assert "on its schedule" not in read(f"/console/campaigns/{paced}")

    grand = {"id": "grand", "opens": "2091-03-01", "closes": "2091-03-09", "prizes": [{"id": "car"}]}
    apply(shop, id=later, drawings=[grand])
    assert "grand not started" in read(f"/console/campaigns/{later}")
    assert "entries from 2091-03-01 00:00 UTC until" in read(f"/console/campaigns/{later}/drawings/grand")
