"""What pages say of a won code: its worth, its dates and its state."""

from datetime import timedelta
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect

from fairdraw.codes.images import _qr
from tests.api.shop import new_id
from tests.web.browsing import AWKWARD, assert_sound
from tests.web.play.test_play import apply, link, press, requests_of

CAPPED = {"percent": "12.5", "currency": "CNY", "max_discount": "30", "min_spend": "1200"}


def open_wheel(visit, campaign, **options):
    options = {"reduced_motion": "reduce", "permissions": ["clipboard-read"], **options}
    page = visit(link(campaign), viewport={"width": 360, "height": 640}, **options)
    expect(page.locator("#mine")).to_be_visible()
    return page


def offer(shop, campaign=None, play=None, **code_set):
    campaign = campaign or new_id()
    return apply(shop, campaign, code_sets=[{"id": campaign, **code_set}], play=play or {})


@pytest.mark.parametrize(
    ("locale", "worth", "dates"),
    [
        ("en", ["12.5% off", "Up to CN¥30.00", "On orders from CN¥1,200.00"], "Valid until Mar 31, 2999"),
        ("zh-CN", ["优惠 12.5%", "最多减 ¥30.00", "满 ¥1,200.00 可用"], "有效期至 2999年3月31日"),
    ],
)
def test_a_lettered_code_is_won_with_its_worth_and_last_day(shop, visit, locale, worth, dates):
    shape = {"alphabet": "alphanumeric", "prefix": "GOLD", "length": 8}
    campaign = offer(shop, worth=CAPPED, expires="2999-03-31", timezone="Asia/Shanghai", **shape)
    page = open_wheel(visit, campaign, locale=locale, timezone_id="Pacific/Kiritimati")
    asked = requests_of(page)

    press(page)

    expect(page.locator(".worth > *")).to_have_text(worth)
    expect(page.locator(".dates")).to_have_text(dates)
    assert asked == ["draws"]
    code = shop.player(campaign, "alice").draws[0].code
    assert code.startswith("GOLD")
    expect(page.locator("code span")).to_have_text([code])
    copy, qr = page.locator("#wins button").all()
    copy.click()
    assert page.evaluate("navigator.clipboard.readText()") == code
    qr.click()
    expect(page.locator(".qr")).to_be_visible()
    assert unquote(page.locator(".qr").get_attribute("src")).endswith(_qr(code, "svg").decode())
    assert_sound(page)


def test_each_code_keeps_its_own_exact_worth_in_the_campaigns_words(shop, visit):
    campaign = new_id()
    for amount, currency in (("999999999999999.99", "EUR"), ("1500.50", "IDR"), ("500", "JPY")):
        play = {"texts": {"en": {"amount_off": "<b>Save {amount}"}}}
        offer(shop, campaign, play, worth={"amount": amount, "currency": currency})
        shop.draw(campaign, "alice")

    page = open_wheel(visit, campaign)

    saved = ["¥500", "IDR 1,500.50", "€999,999,999,999,999.99"]
    expect(page.locator(".worth")).to_have_text([f"<b>Save {amount}" for amount in saved])
    expect(page.locator(".dates").first).to_be_hidden()


def test_a_code_that_is_of_no_more_use_says_why_and_has_no_buttons(shop, visit):
    campaign = offer(shop, worth={"percent": "15"}, valid_days=14, timezone="Asia/Shanghai")
    used, voided, live = (shop.draw(campaign, "alice") for _ in range(3))
    shop.codes.redeem(used.code)
    shop.codes.void(voided.code)
    ends = live.at + timedelta(days=14, hours=8)
    until = f"Valid until {ends:%b %-d, %Y, %-I:%M %p}"
    lasts = [
        f"Last day: {each.at + timedelta(days=14, hours=8):%b %-d, %Y, %-I:%M %p}" for each in (voided, used)
    ]

    expect(open_wheel(visit, campaign, timezone_id="Asia/Shanghai").locator(".dates")).to_have_text(
        [until, *lasts]
    )
    page = open_wheel(visit, campaign, timezone_id="Europe/Paris")
    expect(page.locator(".dates")).to_have_text([f"{each} (UTC+08:00)" for each in (until, *lasts)])
    expect(page.locator(".over .aside")).to_have_text(["No longer valid", "Used"])
    expect(page.locator("#wins button")).to_have_count(2)
    assert_sound(page)

    offer(shop, campaign, valid_days=14, timezone="Asia/Shanghai", expires="2020-01-31")
    page.reload()
    expect(page.locator(".over .aside")).to_have_text(["Expired", "No longer valid", "Used"])
    expect(page.locator(".dates")).to_have_text(["Last day: Jan 31, 2020"] * 3)
    expect(page.locator("#wins button")).to_have_count(0)


def test_a_code_that_is_not_yet_valid_has_its_first_day(shop, visit):
    campaign = offer(shop, valid_from="2999-03-01")
    shop.draw(campaign, "alice")

    expect(open_wheel(visit, campaign).locator(".dates")).to_have_text("Valid from Mar 1, 2999")


def test_an_operator_sees_a_wins_worth_and_metadata(shop, visit):
    campaign = offer(shop, worth=CAPPED, metadata={"note": AWKWARD, "points": 200})
    shop.draw(campaign, campaign)
    page = visit(f"/console/campaigns/{campaign}/wins", "admin", phone=True)

    def assert_shown():
        page.get_by_text("Metadata").click()
        expect(page.locator("td pre")).to_have_text(f"note: {AWKWARD} points: 200")
        expect(page.get_by_text("12.5% off, up to 30.00 CNY")).to_be_visible()
        assert_sound(page)

    assert_shown()
    page.goto("/console/players")
    page.get_by_label("Your id for the player").fill(campaign)
    page.get_by_role("button", name="Look up").click()
    assert_shown()
