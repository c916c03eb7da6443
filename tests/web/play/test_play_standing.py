"""What the page tells a player before they spend a chance, and how it learns that this has changed."""

import pytest
from playwright.sync_api import expect

from fairdraw.rules.play_texts import TEXTS
from tests.api.shop import new_id
from tests.support.beacon import drawing
from tests.support.campaigns import STICKER, prize
from tests.web.browsing import Visitor, assert_sound
from tests.web.play.bygone import SMALL_PHONE, START
from tests.web.play.test_play import apply, link, press, requests_of, says

EN = TEXTS["en"]
BERLIN = {"timezone": "Europe/Berlin"}
TOMORROW = "Aug 21, 2023, 12:00 AM"


@pytest.fixture
def shop(bygone):
    bygone.go_to(START)
    return bygone


@pytest.fixture(scope="module")
def shared_page(browser, bygone):
    visitor = Visitor(browser, bygone)
    page = visitor.open(
        "/healthz", viewport=SMALL_PHONE, reduced_motion="reduce", timezone_id="Europe/Berlin"
    )
    page.clock.install()
    yield page
    visitor.close()


@pytest.fixture
def page(shared_page):
    shared_page.goto("/healthz")
    return shared_page


def come_again(page):
    """A reload would lose the player, since the stand-in clock hides how a page was reached."""
    campaign = page.url.rpartition("/")[2]
    page.goto("/healthz")
    page.goto(link(campaign))


def reads(page, message, *, can_play=False):
    expect(page.locator("#message")).to_have_text(message)
    expect(page.locator("#spin")).to_be_enabled(enabled=can_play)


def test_each_closed_state_is_told_truly_in_the_campaigns_zone(shop, page):
    daily = {"draws_per_user_per_day": 1}
    for rules, message, chances in (
        (
            {"starts": "2023-12-01", "hours": "09:00-21:00"},
            "We start on Dec 1, 2023, 9:00 AM.",
            "Chances left: 1",
        ),
        (
            {"hours": "09:00-12:00"},
            "We are open 09:00-12:00 (Europe/Berlin) each day. Come back on Aug 21, 2023, 9:00 AM.",
            "Chances left: 1",
        ),
        ({"hours": "09:00-12:00", "ends": "2023-08-20"}, EN["ended"], ""),
        (
            {"starts": "2023-12-01", "timezone": "Asia/Tokyo"},
            "We start on Dec 1, 2023, 12:00 AM (UTC+09:00).",
            "Chances left: 1",
        ),
        ({"limits": daily | {"draws": 0}}, EN["all_drawn"], ""),
    ):
        page.goto(link(apply(shop, **BERLIN | {"limits": daily} | rules)))
        expect(page.locator("#mine")).to_be_visible()
        reads(page, message)
        expect(page.locator("#chances")).to_have_text(chances)


def test_tomorrow_is_promised_only_to_one_who_gets_a_chance_then(shop, page):
    daily = {"draws_per_user_per_day": 1}
    come_back = EN["come_back"].format(time=TOMORROW)
    for rules, granted, message in (
        ({"limits": daily}, 0, come_back),
        ({"limits": daily, "ends": "2023-08-20"}, 0, EN["no_chances"]),
        ({"limits": daily | {"draws_per_user": 1}}, 0, EN["no_chances"]),
        ({"limits": daily | {"draws_per_user": 2}}, 1, come_back),
    ):
        campaign = apply(shop, **BERLIN | rules)
        if granted:
            shop.grant(campaign, "alice", "order", granted)
            shop.draw(campaign, "alice")
        page.goto(link(campaign))
        expect(page.locator("#chances")).to_have_text("Chances left: 1")
        press(page)
        expect(page.locator("#chances")).to_have_text(message)
        expect(page.locator("#spin")).to_be_disabled()


def test_no_chance_is_spent_on_a_days_stock_that_is_gone_and_midnight_brings_it_back(shop, page):
    campaign = apply(shop, prizes=[prize(stock_per_day=1)], limits={"draws_per_user": 2}, **BERLIN)
    shop.draw(campaign, "bob")
    shop.wait_for_public(campaign, '"out_for":"today"')
    page.goto(link(campaign))
    expect(page.locator("#chances")).to_have_text("Chances left: 2")
    reads(page, EN["prizes_gone_today"].format(time=TOMORROW))
    expect(page.locator("#odds .aside")).to_have_text(EN["gone_today"])
    with page.expect_response("**/me?*"):
        press(page)
    assert shop.player(campaign, "alice").draws_made == 0
    assert_sound(page)

    shop.go_to("2023-08-20T22:00Z")
    shop.wait_for_public(campaign, '"out_for":null')
    page.clock.run_for(60_000)

    reads(page, EN["ready"], can_play=True)


def test_one_at_the_win_limit_is_told_so_and_plays_on_only_for_what_is_left(shop, page):
    limited = {"limits": {"wins_per_user": 1}}
    for rules, comfort in (
        (limited | {"prizes": [prize()]}, None),
        ({"prizes": [prize(per_user=1), prize("never", "0%")]}, None),
        (limited | {"prizes": [prize(), STICKER]}, EN["still_consolation"].format(prize="sticker")),
        (limited | {"prizes": [prize()], "drawings": [drawing()]}, EN["still_ticket"]),
    ):
        message = " ".join(filter(None, (EN["win_limit"], comfort)))
        page.goto(link(apply(shop, **rules)))
        expect(page.locator("#mine")).to_be_visible()
        press(page)
        expect(page.locator("#chances")).to_have_text(message)
        come_again(page)
        reads(page, message, can_play=bool(comfort))
        expect(page.locator("#odds .aside").first).to_have_text(EN["at_limit"])


def test_a_vouchers_last_day_and_a_claims_deadline_are_in_the_campaigns_zone(shop, page):
    campaign = new_id()
    voucher = prize(code_set=campaign, claim_days=14)
    apply(
        shop,
        campaign,
        prizes=[voucher],
        code_sets=[{"id": campaign, "expires": "2024-03-31"}],
        timezone="Asia/Tokyo",
    )
    page.goto(link(campaign))
    expect(page.locator("#mine")).to_be_visible()

    for learn in (press, come_again):
        learn(page)
        expect(page.locator("#wins .dates")).to_have_text("Valid until Mar 31, 2024")
        expect(page.locator("#to-claim")).to_have_text("Claim your prize by Sep 3, 2023, 9:00 PM (UTC+09:00)")


def test_a_close_that_was_typed_as_a_day_is_shown_on_that_day(shop, page):
    page.goto(link(apply(shop, drawings=[drawing(closes="2024-03-31")], **BERLIN)))

    expect(page.locator("article")).to_contain_text("Entries close on Mar 31, 2024, 11:59 PM.")


def test_a_code_that_lasts_some_days_is_dated_with_no_read_as_the_server_dates_it(shop, page):
    campaign = new_id()
    apply(shop, campaign, code_sets=[{"id": campaign, "valid_days": 90}], **BERLIN)
    page.goto(link(campaign))
    expect(page.locator("#mine")).to_be_visible()
    asked = requests_of(page)
    in_winter_time = "Valid until Nov 18, 2023, 1:00 PM"

    press(page)

    expect(page.locator("#wins .dates")).to_have_text(in_winter_time)
    assert "me" not in asked
    come_again(page)
    expect(page.locator("#wins .dates")).to_have_text(in_winter_time)


def test_an_open_page_takes_edited_texts_and_keeps_what_it_shows(shop, page):
    campaign = apply(shop, play={"terms": "Old terms"})
    page.goto(link(campaign))
    press(page)
    says(page, "won")
    texts = {"won": "Yours: {prize}", "my_prizes": "<b>Loot", "copy": "Take it"}
    apply(shop, campaign, name="Gala", play={"terms": "New terms", "accent": "#f00", "texts": {"en": texts}})
    shop.wait_for_public(campaign, "Gala")

    page.evaluate("dispatchEvent(new Event('online'))")

    expect(page.locator("h1, #message, #mine h2, #terms")).to_have_text(
        ["Gala", "Yours: 10 off", "<b>Loot", "New terms"]
    )
    expect(page.locator("#wins button").first).to_have_text("Take it")
