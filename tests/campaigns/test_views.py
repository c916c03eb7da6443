"""Prizes and exchanges whose code sets cannot serve them: draws, views and forecasts must agree."""

import pytest
from sqlalchemy import event

from fairdraw.campaigns.campaign_cache import CampaignCache
from fairdraw.errors import FairdrawError
from fairdraw.forecast import forecast
from fairdraw.values.times import system_clock
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, outcomes, players, prize, rules

MUG = prize(code_set="gifts", stock=100)
ENDS = "2027-03-20"


@pytest.fixture
def add_cards(app, tmp_path):
    """`add_cards("A", "B,2027-03-03")` imports a partner's codes, each with an optional expiry."""

    def add(*lines):
        path = tmp_path / "cards.csv"
        path.write_text(
            "code,expires\n" + "".join(f"CARD-{line}{'' if ',' in line else ','}\n" for line in lines)
        )
        app.code_sets.create("gifts", source="partner")
        app.code_sets.import_file("gifts", path)

    return add


def public(directory):
    return directory.reload()[CAMPAIGN].public_view(system_clock())


def foreseen(app, wanted):
    conditions = app.campaigns.conditions(wanted)
    return forecast(wanted, 20, now_ms=conditions.now_ms, supplies=conditions.supplies, budget=0)


def assert_all_agree(app, wins, cause=None):
    """Of 20 sure draws `wins` win, as every view said beforehand. They say the same after a draw found none."""
    wanted = rules(MUG, ends=ENDS)
    previewed = app.campaigns.dry_run(wanted)
    applied = app.campaigns.apply(wanted)
    assert previewed.warnings == applied.warnings == app.campaigns.get(CAMPAIGN).warnings
    assert [cause in warning for warning in applied.warnings] == ([True] if cause else [])
    assert (
        applied.campaign.prizes[0].sold_out
        == public(CampaignCache(app.storage)).prizes[0].sold_out
        == (wins == 0)
    )
    result = foreseen(app, wanted)
    assert result.prizes[0].wins.expected == wins
    assert ("out_of_codes" in [warning.kind for warning in result.warnings]) == (wins < 20)
    if wins == 0:
        assert (result.prizes[0].wins.high, set(result.prizes[0].remaining)) == (0, {0})

    assert outcomes(draw_batch(app, players(20))).count("mug") == wins
    after = app.campaigns.get(CAMPAIGN)
    assert after.prizes[0].sold_out == public(CampaignCache(app.storage)).prizes[0].sold_out == (wins < 20)
    assert bool(after.warnings) == (wins < 20)


def test_a_voided_set_is_sold_out(app):
    app.code_sets.create("gifts")
    assert_all_agree(app, 20)
    app.code_sets.void("gifts")
    assert_all_agree(app, 0, "was voided")


def test_an_expired_set_is_sold_out_until_its_expiry_moves(app):
    app.code_sets.create("gifts", expires="2027-03-02T12:00:00")
    assert_all_agree(app, 0, "has expired")
    app.code_sets.create("gifts", expires=ENDS)
    assert_all_agree(app, 20)


def test_an_empty_set_is_sold_out_until_codes_are_added(app, add_cards):
    app.code_sets.create("gifts", source="partner")
    assert_all_agree(app, 0, "has no codes")
    add_cards("A", "B", "C")
    assert_all_agree(app, 3)


def test_codes_that_expired_while_they_waited_do_not_count(app, add_cards, clock):
    add_cards("A,2027-03-03", "B,2027-03-03")
    clock.set("2027-03-04")
    assert_all_agree(app, 0, "only codes that have expired")
    add_cards("C,2027-03-05", "D,2027-04-01", "E")
    clock.set("2027-03-06")
    assert_all_agree(app, 2)


def test_a_short_format_is_sold_out_once_any_set_has_filled_it(app):
    app.code_sets.create("gifts", length=1)
    app.code_sets.create("rival", length=1)
    app.code_sets.generate("rival", 9)
    assert_all_agree(app, 0, "longer codes")


def test_a_short_format_gives_what_is_left_of_it(app):
    app.code_sets.create("gifts", length=1)
    app.code_sets.generate("gifts", 4)
    assert_all_agree(app, 5)


def test_the_preview_judges_sets_as_the_file_would_leave_them(app):
    declared = rules(MUG, code_sets=[{"id": "gifts", "source": "partner"}])
    assert "has no codes" in app.campaigns.dry_run(declared).warnings[0]
    assert foreseen(app, declared).prizes[0].wins.expected == 0
    app.code_sets.create("gifts", expires="2027-03-01")
    extended = rules(MUG, code_sets=[{"id": "gifts", "expires": "2028-01-01"}])
    assert app.campaigns.dry_run(extended).warnings == []
    assert foreseen(app, extended).prizes[0].wins.expected == 20


def test_a_set_that_expires_early_is_warned_of_and_cuts_the_forecast_short(app, clock):
    wanted = rules(MUG, starts="2027-03-11", ends=ENDS, code_sets=[{"id": "gifts", "expires": "2027-03-15"}])
    applied = app.campaigns.apply(wanted)
    assert "2027-03-15 24:00 UTC, before the campaign ends" in applied.warnings[0]
    assert not applied.campaign.prizes[0].sold_out
    for result in (foreseen(app, wanted), forecast(wanted, 20, now_ms=clock(), budget=0)):
        assert (result.prizes[0].wins.expected, result.prizes[0].sells_out.day) == (10, 16)
    assert "before the campaign starts" in apply(app, MUG, starts="2027-03-17").warnings[0]
    assert "has no end" in apply(app, MUG).warnings[0]


def test_codes_that_expire_early_by_their_own_dates_do_so_too(app, add_cards):
    add_cards(*(f"{number},2027-03-15" for number in range(30)))
    wanted = rules(MUG, starts="2027-03-11", ends=ENDS)
    assert "expire from 2027-03-15 24:00" in app.campaigns.apply(wanted).warnings[0]
    assert foreseen(app, wanted).prizes[0].wins.expected == 10


def test_a_stopped_prize_and_a_finished_campaign_are_not_warned_of(app):
    app.code_sets.create("gifts", source="partner")
    stopped = rules(prize(odds="0%", code_set="gifts"), prize("pen", stock=0, code_set="gifts"))
    assert app.campaigns.apply(stopped).warnings == []
    assert foreseen(app, stopped).warnings == []
    assert apply(app, MUG).warnings
    assert app.campaigns.close(CAMPAIGN).warnings == []


def test_the_public_view_counts_expired_codes_once_and_follows_time_and_imports(app, add_cards, clock):
    add_cards("A,2027-03-03", "B,2027-03-05")
    apply(app, MUG)
    directory, statements = CampaignCache(app.storage), []
    event.listen(
        app.storage.backend.engine, "before_cursor_execute", lambda *call: statements.append(call[2])
    )

    def sold_out_and_counts(day):
        clock.set(f"2027-03-{day}")
        statements.clear()
        return public(directory).prizes[0].sold_out, sum("FROM codes" in each for each in statements)

    days = ["03", "04", "05", "06", "07", "05", "07"]
    expected = [(False, 0), (False, 1), (False, 0), (True, 1), (True, 0), (False, 1), (True, 1)]
    assert list(map(sold_out_and_counts, days)) == expected
    add_cards("C")
    assert sold_out_and_counts("07") == (False, 1)


def test_an_exchange_that_cannot_work_says_why(app):
    def warnings(set_id, **settings):
        app.code_sets.create(set_id, **settings)
        return " ".join(apply(app, exchanges=[{"code_set": set_id}], ends=ENDS).warnings)

    assert warnings("packs", expires=ENDS) == ""
    assert "can never work: a partner's" in warnings("cards", source="partner")
    assert "has expired" in warnings("old", expires="2027-03-01")
    assert "will stop early" in warnings("short", expires="2027-03-10")
    assert "not valid until" in warnings("late", valid_from="2027-03-21")
    app.code_sets.void("packs")
    assert "was voided" in warnings("packs")
    assert "was voided" in app.campaigns.get(CAMPAIGN).warnings[0]


def test_every_view_has_the_state_that_a_draw_finds_whatever_the_clock_did(app, clock):
    def states():
        try:
            drawn = app.draw(CAMPAIGN, "ann") and "open"
        except FairdrawError as refusal:
            drawn = refusal.facts["state"]
        return {drawn, public(CampaignCache(app.storage)).state, app.campaigns.get(CAMPAIGN).state}

    clock.set("2090-03-02")  # this machine's clock is not the database's
    apply(app, starts="2090-03-01", ends="2090-03-31")
    assert states() == {"open"}
    clock.set("2091-03-02")
    app.campaigns.pause(CAMPAIGN)
    app.campaigns.resume(CAMPAIGN)
    clock.set("2090-03-03")
    assert states() == {"ended"}
    assert app.campaigns.conditions(rules()).now_ms > clock()
