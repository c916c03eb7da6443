from datetime import datetime
from functools import partial

from fairdraw.campaigns import sell_out_estimate
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, players, prize


def run_out(app, draws_per_s=0):
    return app.storage.read(
        partial(sell_out_estimate.run_out_times, app.campaigns.get(CAMPAIGN), draws_per_s)
    )


def at(text):
    return datetime.fromisoformat(f"2027-03-{text}Z")


def win_30_in_a_minute(app, clock, **fields):
    apply(app, prize(**fields))
    draw_batch(app, players(30))
    clock.advance(minutes=1)


def test_stock_runs_out_at_the_pace_of_recent_wins_only(app, clock):
    win_30_in_a_minute(app, clock, stock=330)
    assert run_out(app) == {"mug": at("02T12:11")}
    clock.advance(minutes=10)
    assert run_out(app) == {}


def test_spike_that_fills_the_sample_in_a_second_is_taken_at_its_speed(app, clock, monkeypatch):
    monkeypatch.setattr(sell_out_estimate, "WINS_SAMPLED", 30)
    apply(app, prize(stock=330))
    draw_batch(app, players(30))
    clock.advance(seconds=1)
    assert run_out(app) == {"mug": at("02T12:00:11")}


def win_each_second(app, clock, count, seconds):
    for _ in range(seconds):
        draw_batch(app, players(count))
        clock.advance(seconds=1)


def seconds_left(app, clock, draws_per_s=0):
    return run_out(app, draws_per_s)["mug"].timestamp() - clock() / 1000


def test_rush_after_a_test_draw_and_three_quiet_minutes_is_taken_at_its_own_pace(app, clock):
    apply(app, prize(stock=2101))
    app.draw(CAMPAIGN, "tester")
    clock.advance(minutes=3)
    win_each_second(app, clock, 10, 10)
    assert seconds_left(app, clock) == 200


def test_rush_after_a_trickle_and_the_trickle_after_it_are_each_followed(app, clock):
    apply(app, prize(stock=1210))
    win_each_second(app, clock, 1, 10)
    win_each_second(app, clock, 40, 5)
    assert seconds_left(app, clock) == 25
    win_each_second(app, clock, 2, 15)
    assert seconds_left(app, clock) == 485


def test_time_outside_the_hours_does_not_count(app, clock):
    win_30_in_a_minute(app, clock, stock=330)
    apply(app, prize(stock=330), hours="09:00-12:05")
    assert run_out(app) == {"mug": at("03T09:06")}


def test_limits_on_draws_put_the_end_off_or_out_of_reach(app):
    apply(app, prize(odds="10%", stock=100), limits={"draws_per_day": 400})
    assert run_out(app, 10) == {"mug": at("04T00:00:20")}
    apply(app, prize(odds="10%", stock=100), limits={"draws": 900})
    assert run_out(app, 10) == {"mug": None}


def test_daily_stock_puts_the_end_on_the_day_of_the_last_prize(app, clock):
    win_30_in_a_minute(app, clock, stock=110, stock_per_day=40)
    assert run_out(app) == {"mug": at("04T00:01")}


def test_rare_prize_goes_by_its_odds_and_may_outlast_the_campaign(app):
    apply(app, prize("car", "1/600", stock=5), prize("pin", "1%", stock=10**9), ends="2027-03-09")
    assert run_out(app, 10) == {"car": at("02T12:05"), "pin": None}


def test_rare_prize_goes_by_the_odds_of_the_segments_that_are_drawing(app):
    apply(app, {"id": "car", "odds_by_segment": {"gold": "1 in 1,000,000,000"}, "stock": 3})
    assert run_out(app, 10**7) == {}
    app.draw(CAMPAIGN, "ann", segment="gold")
    app.draw(CAMPAIGN, "bob")
    assert run_out(app, 10**7) == {"car": at("02T12:10")}


def test_guaranteed_prize_goes_by_its_wins_however_few(app, clock):
    apply(app, {"id": "pen", "guaranteed_by": 1, "stock": 22})
    draw_batch(app, players(2))
    clock.advance(minutes=1)
    assert run_out(app) == {"pen": at("02T12:11")}


def test_paced_prize_and_paused_campaign_get_no_estimate(app):
    apply(app, prize("pen", "1%", stock=50, pace="day"), prize("pin", "1%", stock=50), ends="2027-03-09")
    assert list(run_out(app, 10)) == ["pin"]
    app.campaigns.pause(CAMPAIGN)
    assert run_out(app, 10) == {}
