import json
from collections import Counter
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from fairdraw import Fairdraw
from fairdraw.errors import InvalidRequest
from fairdraw.forecast import forecast
from fairdraw.forecast.traffic import batches_of
from fairdraw.values.times import from_ms, to_ms
from tests.support.campaigns import CAMPAIGN, STICKER, players, prize, rules, sql
from tests.support.load import draw_all
from tests.support.server import run_cli

NOW_MS = to_ms(datetime(2027, 3, 1, tzinfo=UTC))
DAY_MS = 86_400_000
WEEK = {"ends": "2027-03-07"}


def run(campaign, count=1000, **options):
    return forecast(campaign, count, **{"now_ms": NOW_MS, "budget": 0, **options})


@pytest.mark.parametrize(
    ("traffic", "hour", "share"), [("even", 0, 1 / 24), ("launch", 0, 0.606), ("daily", 20, 15 / 168)]
)
def test_traffic_has_its_shape(traffic, hour, share):
    batches = batches_of([(NOW_MS, NOW_MS + DAY_MS)], ZoneInfo("UTC"), traffic, 10_000)
    assert sum(batch.size for batch in batches) == 10_000
    in_hour = sum(batch.size for batch in batches if from_ms(batch.at_ms).hour == hour)
    assert in_hour == pytest.approx(share * 10_000, rel=0.01)


@pytest.mark.parametrize(
    ("campaign", "options", "kinds", "words"),
    [
        (rules(prize()), {}, [], ""),
        (rules(prize(stock=440)), {"traffic": "launch"}, ["gone_early"], "gone in the first 20 minutes"),
        (rules(prize(stock=5000)), {}, ["left_over"], "4,000 of 5,000"),
        (rules(prize(stock_per_day=10)), {}, ["gone_early_daily"], "7 of 7 days"),
        (rules({"id": "tv", "moments": "random", "stock": 3000}, **WEEK), {}, ["moments_unclaimed"], "2,000"),
        (rules({"id": "tv", "moments": "secret", "stock": 1}, **WEEK), {}, ["secret_moments"], "evenly"),
        (rules(limits={"draws_per_user": 2}), {"draws_per_player": 3}, ["turned_away"], "1,000 of 3,000"),
    ],
)
def test_warns_of_what_will_go_wrong(campaign, options, kinds, words):
    warnings = run(campaign, **options).warnings
    assert [warning.kind for warning in warnings] == kinds
    assert all(words in warning.message for warning in warnings)


@pytest.mark.parametrize(("day", "hours"), [("2027-03-28", 23), ("2027-10-31", 25)])
def test_a_clock_change_day_has_its_real_hours(day, hours):
    paced = prize(stock=hours * 2, pace="hour", pace_stock=2, carry_over=False)
    result = run(rules(paced, timezone="Europe/Berlin", starts=day, ends=day))
    assert to_ms(result.ends) - to_ms(result.starts) == hours * 3_600_000
    assert (result.draws, result.prizes[0].wins.expected, result.prizes[0].sells_out.hour) == (
        1000,
        hours * 2,
        23,
    )


def test_draws_keep_to_opening_hours_and_are_costed():
    result = run(rules(prize(stock=1000, value=2.5), hours="09:30-10:15"), traffic="launch", days=2)
    assert (result.draws, result.refused, result.cost.expected) == (1000, {}, 2500)
    assert result.prizes[0].remaining[:: len(result.times) - 1] == [1000, 0]


def test_the_range_of_one_run_holds_other_runs_for_every_kind_of_prize():
    campaign = rules(
        prize("plain", "20%"),
        prize("scarce", "10%", stock=30),
        prize("paced", "10%", stock=48, pace="hour", carry_over=False),
        {"id": "tv", "moments": "random", "stock": 20},
        STICKER,
        ends="2027-03-01",
    )
    results = [run(campaign, 300, seed=seed).prizes for seed in range(20)]
    for same in zip(*results, strict=True):
        inside = [one.wins.low <= other.wins.expected <= one.wins.high for one in same for other in same]
        assert sum(inside) >= 0.98 * len(inside)


@pytest.mark.parametrize(
    ("campaign", "options", "words"),
    [
        (rules(), {"count": 0}, "1 or more"),
        (rules(), {"count": 10**7 + 1}, "at most"),
        (rules(), {"count": 10**6 + 1, "draws_per_player": 2}, "at most"),
        (rules(), {"days": 0}, "days"),
        (rules(ends="2020-01-01"), {}, "no open time"),
        (rules(prize(stock=99, pace="day", pace_stock=1), **WEEK), {}, "raise pace_stock"),
    ],
)
def test_what_cannot_be_forecast_is_refused(campaign, options, words):
    with pytest.raises(InvalidRequest, match=words):
        run(campaign, **options)


def test_the_command_charts_in_ascii_and_makes_no_database(sqlite_url, tmp_path):
    (tmp_path / "c.toml").write_text('id = "c"\n[[prizes]]\nid = "mug"\nodds = "100%"\nstock = 5\n')
    words = ("campaign", "simulate", "c.toml", "--players", 20)
    shown = run_cli(sqlite_url, tmp_path, *words, env={"PYTHONIOENCODING": "ascii"}).stdout
    assert "|#" in shown
    assert "gone in the first" in shown
    assert [path.name for path in tmp_path.iterdir()] == ["c.toml"]


def test_a_served_campaign_falls_in_the_range_and_outside_a_wrong_one(sqlite_url, serve):
    def campaign(odds):
        return rules(prize("mug", odds), prize("pen", "20%", stock=50), STICKER, limits={"draws": 1000})

    def misses(odds):
        result = run(campaign(odds), days=1, budget=70_000)
        return [each.id for each in result.prizes if not each.wins.low <= won[each.id] <= each.wins.high]

    with Fairdraw(sqlite_url) as app:
        app.campaigns.apply(campaign("30%"))
        sql(app, f"UPDATE campaigns SET seed = x'{'01' * 32}', alias_key = x'{'02' * 32}'")
    key = run_cli(sqlite_url, ".", "keys", "create", "--role", "draw").stdout.strip()
    answers = draw_all(serve(sqlite_url).port, key, CAMPAIGN, players(1000)).drawn()
    won = Counter(json.loads(body)["prize"]["id"] for body in answers.values())
    assert won.total() == 1000
    assert misses("30%") == []
    assert misses("40%") == ["mug", "sticker"]
