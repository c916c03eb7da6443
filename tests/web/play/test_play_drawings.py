"""What the player's page says of drawings, tiers and guarantees."""

import re

import pytest
from playwright.sync_api import expect

from fairdraw.rules.play_texts import TEXTS
from tests.api.shop import new_id
from tests.support.beacon import closes, drawing
from tests.support.campaigns import prize
from tests.web.browsing import AWKWARD, assert_sound
from tests.web.play.bygone import LONG_NAME, START, open_as
from tests.web.play.test_play import apply, link, press, requests_of, says

EN = TEXTS["en"]


@pytest.fixture
def shop(bygone):
    return bygone


def test_a_spin_earns_a_ticket_with_no_further_read(shop, visit):
    prizes = ({"id": "car", "name": AWKWARD}, {"id": "rest", "leftover_of": "mug"})
    once = drawing({"id": "bike", "count": 1200}, id="once", tickets="per_player", round=1000)
    campaign = shop.launch(drawing(*prizes), once, prizes=[prize(odds="0%", stock=5)], ends=closes())
    page = open_as(visit, campaign)
    expect(page.locator(".own")).to_have_text(["Your tickets: 0"] * 2)
    expect(page.locator("article .aside")).to_have_text(["× 1,200", "× 1", EN["leftover"]])
    expect(page.locator("article").last).to_contain_text("Entries close on Sep 15, 2023, 10:00 AM.")
    asked = requests_of(page)

    press(page)

    expect(page.locator("#message")).to_have_text(f"{EN['lost']} {EN['ticket_earned']}")
    expect(page.locator(".own")).to_have_text(["Your tickets: 1"] * 2)
    assert asked == ["draws"]
    press(page)
    expect(page.locator(".own")).to_have_text(["Your tickets: 1", "Your tickets: 2"])
    assert_sound(page)

    shop.hold_drawing(campaign, "once", 1000)
    page.reload()
    expect(page.locator("#message")).to_have_text("You won: bike")
    expect(page.locator("#message")).to_be_in_viewport(ratio=1)
    press(page)
    says(page, "lost")


def test_without_instant_prizes_the_page_enters_its_player_once(shop, visit):
    grand = drawing({"id": "trip", "name": LONG_NAME}, name=LONG_NAME, tickets="per_player")
    campaign = shop.launch(grand, name=LONG_NAME, play={"pictures": {"trip": "🏝️"}})
    page = open_as(visit, campaign, locale="zh-CN", reduced_motion="no-preference")
    expect(page.locator(".own")).to_have_text("我的抽奖券：0 张")
    expect(page.locator("#spin")).to_have_text("立即参与")
    expect(page.locator("#wheel")).to_be_hidden()
    expect(page.locator("#odds")).to_be_hidden()

    page.locator("#spin").dblclick()

    expect(page.locator("#message")).to_have_text("参与成功，祝你好运！")
    assert_sound(page)
    page.reload()
    says(page, "entered")
    expect(page.locator("#spin")).to_be_disabled()
    assert shop.player(campaign, "alice").draws_made == 1


def test_no_chance_is_spent_between_drawings_and_the_page_sees_the_next_open(shop, visit):
    days = [drawing(id=f"d{day}", opens=f"2023-09-0{day}", closes=f"2023-09-0{day}") for day in range(1, 6)]
    campaign = shop.launch(*days)
    page = visit("/healthz", timezone_id="UTC")
    page.clock.install()
    page.goto(link(campaign))
    expect(page.locator("#message")).to_have_text("Entries open on Sep 1, 2023, 12:00 AM.")
    expect(page.locator("#spin")).to_be_disabled()
    expect(page.locator("h3")).to_have_count(3)

    shop.go_to("2023-09-03T12:00Z")
    shop.wait_for_public(campaign, '"state":"open","opens"')
    page.clock.run_for(30_000)

    says(page, "ready")
    page.locator("#all-drawings").press("Enter")
    expect(page.locator("h3")).to_have_text(["d3", "d2", "d1", "d4", "d5"])
    expect(page.locator("article").nth(3)).to_be_focused()
    assert_sound(page)


def test_each_entrant_learns_their_outcome_after_the_campaign_has_closed(shop, visit):
    gift = {"id": new_id(), "worth": {"amount": "500", "currency": "EUR"}}
    grand = drawing({"id": "card", "name": "Gift card", "code_set": gift["id"]}, reserves=1)
    campaign = shop.launch(grand, code_sets=[gift])
    entrants = {"ann", "bob", "cat"}
    for name in entrants:
        shop.draw(campaign, name)
    drawn = shop.hold_drawing(campaign)
    shop.campaigns.close(campaign)
    shop.wait_for_public(campaign, '"state":"closed"')
    winner, reserve = drawn.winners[0].user_id, drawn.reserves[0].user_id

    page = open_as(visit, campaign, winner)

    expect(page.locator("#message")).to_have_text("You won: Gift card")
    expect(page.locator("#spin")).to_be_hidden()
    expect(page.locator("#wins .worth")).to_have_text("€500.00 off")
    expect(page.locator("#wins code")).to_have_text(shop.player(campaign, winner).drawing_wins[0].code)
    assert_sound(page)
    for name, kind in {
        reserve: "drawing_reserve",
        (entrants - {winner, reserve}).pop(): "drawing_not_picked",
        "stranger": "ended",
    }.items():
        page.goto(link(campaign, name))
        says(page, kind)
        expect(page.locator(".own strong")).to_have_text([] if kind == "ended" else [EN[kind]])
        expect(page.locator("#wins li")).to_have_count(0)


def test_the_odds_are_the_players_own_and_a_guarantee_is_stated(shop, visit):
    campaign = apply(shop, prizes=[prize(odds_by_segment={"gold": "0,5%"}, odds=None, guaranteed_by=5)])
    guarantee = EN["guarantee"].format(count=5)

    page = visit(f"/play/{campaign}")

    expect(page.locator("#odds .note")).to_have_text([EN["odds_differ"], guarantee])
    for segment, odds in (("gold", "0.5%"), ("tin", EN["by_guarantee"])):
        page.goto(link(campaign, segment, segment=segment))
        expect(page.locator("#odds .note")).to_have_text([guarantee])
        expect(page.locator("#odds .aside")).to_have_text(odds)


def test_a_plain_campaign_loads_none_of_it_until_an_edit_brings_a_drawing(shop, visit):
    shop.go_to(START)
    campaign = apply(shop)
    page = open_as(visit, campaign)
    expect(page.locator("#mine")).to_be_visible()
    assert not re.search("ticket|claim|wheel_full", page.content())

    apply(shop, campaign, drawings=[drawing()], ends="2023-09-10T12:00Z", limits={"draws_per_user": 5})
    shop.wait_for_public(campaign, "grand")
    page.evaluate("dispatchEvent(new Event('online'))")

    expect(page.locator(".own")).to_have_text("Your tickets: 0")
    expect(page.locator("article")).to_contain_text("Online entries close on Sep 10, 2023, 12:00 PM.")
    expect(page.locator("#chances")).to_have_text("Chances left: 5")

    shop.go_to("2023-09-11T12:00Z")
    shop.wait_for_public(campaign, '"state":"ended"')
    page.evaluate("dispatchEvent(new Event('online'))")

    expect(page.locator("article .note")).to_have_text(
        f"{EN['online_closed']} Winners are drawn from Sep 15, 2023, 11:00 AM."
    )
    expect(page.locator("#chances")).to_be_empty()
