"""A forecast that goes on from where a stored campaign stands."""

import json

import pytest
from msgspec.structs import replace

from fairdraw import Fairdraw
from fairdraw.errors import InvalidRequest
from fairdraw.forecast import forecast
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, players, prize, rules
from tests.support.server import run_cli

TODAY = {"ends": "2027-03-02"}


def going_on(app, edit=None, count=500, **options):
    edit = edit or app.campaigns.get(CAMPAIGN).rules
    found = app.campaigns.conditions(edit)
    known = {"now_ms": found.now_ms, "supplies": found.supplies, "standing": found.standing}
    return forecast(edit, count, budget=0, **known, **options)


def counts(wins):
    return wins.low, wins.expected, wins.high


def test_raising_a_sold_out_stock_gives_only_what_was_added(app):
    apply(app, prize(stock=100, value=2))
    draw_batch(app, players(100))
    as_it_is = going_on(app)
    assert (counts(as_it_is.prizes[0].wins), as_it_is.warnings) == ((0, 0, 0), [])

    raised = going_on(app, rules(prize(stock=120, value=2)))
    [mug] = raised.prizes
    assert (counts(mug.wins), mug.given, raised.cost.expected) == ((20, 20, 20), 100, 40)
    assert (mug.remaining[0], mug.remaining[-1], raised.draws, raised.draws_before) == (20, 0, 500, 100)
    assert "gone in the next" in raised.warnings[0].message


@pytest.mark.parametrize(("carry_over", "wins"), [(True, 110), (False, 100)])
def test_paced_campaign_goes_on_with_its_own_schedule(app, clock, carry_over, wins):
    apply(app, prize(stock=120, pace="hour", pace_stock=10, carry_over=carry_over), **TODAY)
    clock.advance(minutes=90)
    draw_batch(app, players(10))
    assert going_on(app).prizes[0].wins.expected == wins


def test_todays_wins_and_the_draws_so_far_count_toward_limits(app):
    apply(app, prize(stock_per_day=30), limits={"draws": 100, "draws_per_day": 80}, **TODAY)
    draw_batch(app, players(25))
    result = going_on(app)
    assert (result.draws, result.refused) == (55, {"draws_per_day": 445})
    assert (result.prizes[0].wins.expected, result.prizes[0].wins.high) == (5, 5)
    tighter = rules(prize(stock_per_day=30), limits={"draws": 40}, **TODAY)
    assert going_on(app, tighter).refused == {"draws": 485}


def test_campaigns_that_differ_only_in_their_secrets_get_the_same_forecast(app, clock):
    for name, later in (("early", ["14:00", "14:10"]), ("late", ["22:00", "23:50"])):
        listed = {"id": "tv", "moments": [f"2027-03-02T{time}" for time in ("12:00", *later)]}
        apply(app, listed, {"id": "pen", "moments": "random", "stock": 1}, id=name, **TODAY)
    results = []
    for name in ("early", "late"):
        assert app.draw(name, "ann").prize.id == "tv"
        results.append(replace(going_on(app, app.campaigns.get(name).rules), campaign=""))
    assert results[0] == results[1]
    assert [each.wins.expected for each in results[0].prizes] == [2, 1]


def test_drawing_gets_what_is_left_and_one_that_has_closed_is_left_out(app, clock):
    first = {
        "id": "first",
        "closes": "2027-03-02T13:00",
        "prizes": [{"id": "car", "count": 1, "value": 9000}],
    }
    last = {"id": "last", "prizes": [{"id": "rest", "leftover_of": "mug"}]}
    apply(app, prize(stock=50, value=1), drawings=[first, last], **TODAY)
    draw_batch(app, players(30))
    clock.advance(hours=2)
    result = going_on(app, count=5)
    assert [(each.id, each.wins.expected) for each in result.drawing_prizes] == [("rest", 15)]
    assert (result.cost.expected, result.warnings) == (20, [])


def test_draws_between_the_drawings_of_a_campaign_with_no_instant_prize_are_refused(clock):
    def drawing(day):
        return {
            "id": f"d{day}",
            "opens": f"2027-03-{day}",
            "closes": f"2027-03-{day}",
            "prizes": [{"id": "tv", "count": 1}],
        }

    campaign = rules(prizes=[], drawings=[drawing(10), drawing(13)], starts="2027-03-10", ends="2027-03-13")
    result = forecast(campaign, 960, now_ms=clock(), budget=0)
    assert (result.draws, result.refused) == (480, {"not_open": 480})
    assert "480 of 960 draws come while no drawing takes tickets" in result.warnings[0].message


def test_closed_campaign_has_no_forecast(app):
    apply(app)
    app.campaigns.close(CAMPAIGN)
    with pytest.raises(InvalidRequest, match="closed"):
        going_on(app)


def test_command_goes_on_by_id_or_with_an_edit(sqlite_url, tmp_path):
    def simulate(*words):
        return run_cli(sqlite_url, tmp_path, "campaign", "simulate", *words, "--players", 200).stdout

    with Fairdraw(sqlite_url) as app:
        apply(app, prize(stock=110))
        draw_batch(app, players(100))
    (tmp_path / "c.toml").write_text(
        f'id = "{CAMPAIGN}"\nprizes = [{{ id = "mug", odds = "100%", stock = 120 }}]'
    )
    assert "10 of 110" in simulate(CAMPAIGN)
    assert json.loads(simulate("c.toml", "--stored", "--json"))["prizes"][0]["wins"]["high"] == 20
