"""A winner claims their prize on the player's page."""

import pytest
from playwright.sync_api import expect

from fairdraw.rules.play_texts import TEXTS
from tests.support.campaigns import prize
from tests.web.browsing import assert_sound
from tests.web.play.bygone import LONG_NAME, START, open_as
from tests.web.play.test_play import apply, press, requests_of, says, token
from tests.web.play.test_shared_device import tell, wheel_in

EN = TEXTS["en"]
CLAIMS = "**/claims"
KEPT = "JSON.stringify([{...localStorage}, {...sessionStorage}, history.state, document.cookie])"


@pytest.fixture
def shop(bygone):
    bygone.go_to(START)
    return bygone


def offer(shop, *fields, **more):
    return apply(shop, prizes=[prize("bike", claim_days=14, claim_fields=list(fields), **more)])


def answers_to(shop, win):
    return shop.wins.get(win.id, with_answers=True).answers


def test_an_instant_win_is_claimed_once_by_keyboard_and_then_corrected(shop, visit):
    campaign = offer(shop, "name", "address", "phone", "email", "shoe_size", name=LONG_NAME)
    page = open_as(visit, campaign, locale="zh-CN")
    expect(page.locator("#mine")).to_be_visible()
    asked = requests_of(page)
    press(page)
    expect(page.locator("#to-claim")).to_have_text("请在 2023年9月3日 12:00 前领取奖品")
    expect(page.locator("label")).to_have_text(["姓名", "收货地址", "手机号码", "电子邮箱", "Shoe size"])
    kinds = page.locator("label > *").evaluate_all(
        "all => all.map(each => `${each.type} ${each.autocomplete}`)"
    )
    assert kinds == ["text name", "textarea street-address", "tel tel", "email email", "text off"]
    assert_sound(page)
    typed = {
        "name": "王小明",
        "address": "幸福路 1 号\n上海",
        "phone": "138",
        "email": "a@b.cn",
        "shoe_size": "42",
    }

    page.locator("#to-claim").press("Enter")
    for text in typed.values():
        page.keyboard.type(text)
        page.keyboard.press("Tab")
    page.locator("[type=submit]").dblclick()

    expect(page.locator(".claim > p")).to_have_text("已于 2023年8月20日 12:00 收到你的领奖申请。")
    expect(page.locator("form")).to_be_hidden()
    expect(page.locator("#to-claim")).to_be_hidden()
    assert asked.count("claims") == 1
    [win] = shop.player(campaign, "alice").draws
    assert answers_to(shop, win) == typed
    assert "王小明" not in page.evaluate(KEPT)
    assert_sound(page)

    page.get_by_text("修改领奖信息").click()
    page.get_by_label("Shoe size").fill("43")
    page.keyboard.press("Enter")
    expect(page.locator(".claim > p")).to_be_focused()
    assert answers_to(shop, win) == typed | {"shoe_size": "43"}


def test_what_was_typed_outlives_a_fault_a_failure_and_an_edit_that_drops_the_claim(shop, visit):
    campaign = offer(shop, "name", "phone")
    win = shop.draw(campaign, "alice")
    apply(shop, campaign, prizes=[prize("bike", name="Now unclaimed")])
    shop.wait_for_public(campaign, "Now unclaimed")
    page = open_as(visit, campaign)
    page.get_by_label("Full name").fill("Ann Lee")
    page.get_by_label("Phone number").fill("  ")

    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Please check this: Phone number")
    expect(page.locator("[aria-invalid=true]")).to_be_focused()
    assert_sound(page)
    page.keyboard.type("555")
    page.route(CLAIMS, lambda route: route.abort(), times=1)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text(EN["claim_failed"])
    page.keyboard.press("Enter")

    expect(page.locator(".claim")).to_have_attribute("data-state", "answered")
    assert answers_to(shop, win) == {"name": "Ann Lee", "phone": "555"}
    page.reload()
    page.get_by_text(EN["claim_correct"]).click()
    expect(page.get_by_text(EN["claim_again"])).to_be_visible()
    expect(page.get_by_label("Full name")).to_have_value("")


def test_a_frame_sends_a_claim_with_its_next_token_and_forgets_it_on_signing_out(shop, visit):
    campaign = offer(shop, "name")
    win = shop.draw(campaign, "alice")
    page = visit("/healthz")
    headers = [{"authorization": f"Bearer {token(campaign, exp=1)}"}]  # for the first claim alone

    def send(route):
        route.continue_(headers=route.request.headers | (headers.pop() if headers else {}))

    page.route(CLAIMS, send)
    page.set_content(f'<iframe src="/play/{campaign}" width="360" height="640"></iframe>')
    wheel = wheel_in(page)
    says(wheel, "no_token")
    tell(page, type="fairdraw:token", token=token(campaign))
    wheel.get_by_label("Full name").fill("Ann Lee")

    wheel.get_by_label("Full name").press("Enter")
    expect(wheel.get_by_role("alert")).to_have_text(EN["expired"])
    tell(page, type="fairdraw:token", token=token(campaign))

    expect(wheel.locator(".claim")).to_have_attribute("data-state", "answered")
    assert answers_to(shop, win) == {"name": "Ann Lee"}
    tell(page, type="fairdraw:sign-out")
    expect(wheel.locator(".claim, input")).to_have_count(0)
    tell(page, type="fairdraw:token", token=token(campaign))
    wheel.get_by_text(EN["claim_correct"]).click()
    expect(wheel.get_by_label("Full name")).to_have_value("")


def test_a_claim_that_comes_too_late_says_so(shop, visit):
    campaign = offer(shop)
    shop.draw(campaign, "alice")
    page = open_as(visit, campaign)
    expect(page.locator("[type=submit]")).to_have_text(EN["claim"])
    shop.go_to("2023-09-03T12:00Z")

    page.locator("[type=submit]").click()

    expect(page.locator(".claim > p")).to_have_text(
        "The time to claim this prize ended on Sep 3, 2023, 12:00 PM."
    )
    expect(page.locator("form")).to_be_hidden()
    expect(page.locator("#to-claim")).to_be_hidden()
