"""From entry, through the drawing, a lapsed claim and the reserve's claim, to the proof page."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from fairdraw.rules.play_texts import TEXTS
from tests.support.beacon import DRAWING, ROUND, SIGNATURES, closes, drawing, due
from tests.web.browsing import assert_sound
from tests.web.play.bygone import bygone_shop, open_as
from tests.web.play.test_play import press, says

EN = TEXTS["en"]


@pytest.fixture
def shop(database_url, tmp_path):
    with bygone_shop(database_url, tmp_path) as shop:
        yield shop


def test_a_prize_passes_from_a_silent_winner_to_the_reserve_and_the_proof_shows_both(shop, visit):
    car = {"id": "car", "name": "A small car", "claim_days": 14, "claim_fields": ["name", "address"]}
    campaign = shop.launch(drawing(car, reserves=1), name="Win a car", ends=closes(), public_proof=True)
    pages = {name: open_as(visit, campaign, name) for name in ("ann", "bob", "cat")}
    for page in pages.values():
        expect(page.locator(".own")).to_have_text("Your tickets: 0")
        press(page)
        says(page, "entered")

    drawn = shop.hold_drawing(campaign)
    for page in pages.values():
        page.reload()
    winner = pages.pop(drawn.winners[0].user_id)
    reserve = pages.pop(drawn.reserves[0].user_id)
    [other] = pages.values()
    expect(winner.locator("#message")).to_have_text("You won: A small car")
    expect(winner.locator("#to-claim")).to_have_text("Claim your prize by Sep 29, 2023, 11:00 AM")
    says(reserve, "drawing_reserve")
    says(other, "drawing_not_picked")

    shop.go_to(due() + timedelta(days=14))
    winner.reload()
    says(winner, "claim_missed")
    expect(winner.locator(".own strong")).to_contain_text("The time to claim this prize ended")
    shop.wins.lapse(campaign)
    winner.reload()
    says(winner, "drawing_forfeited")
    expect(winner.locator("#wins .aside")).to_have_text(EN["claim_lapsed"])
    expect(winner.locator("form")).to_be_hidden()

    reserve.reload()
    expect(reserve.locator("#to-claim")).to_have_text("Claim your prize by Oct 13, 2023, 11:00 AM")
    reserve.get_by_label("Full name").fill("Robin Reserve")
    reserve.get_by_label("Address").fill("1 High Street")
    reserve.get_by_text(EN["claim_send"]).click()
    expect(reserve.locator(".claim")).to_have_attribute("data-state", "answered")
    [holder] = shop.drawings.get(campaign, DRAWING).winners
    answers = shop.wins.get(holder.win, with_answers=True).answers
    assert (holder.place, answers) == (2, {"name": "Robin Reserve", "address": "1 High Street"})
    assert_sound(reserve)

    with reserve.expect_popup() as opened:
        reserve.locator("#wins a").click()
    proof = opened.value
    expect(proof.locator(".places code")).to_have_text([drawn.winners[0].alias, holder.alias])
    expect(proof.locator(".own-tickets")).to_contain_text("1")
    expect(proof.locator("#entries")).to_contain_text("A small car")
    for fact in (drawn.digest, SIGNATURES[ROUND]):
        expect(proof.locator(".drawing")).to_contain_text(fact)
    assert "Robin" not in proof.content()
