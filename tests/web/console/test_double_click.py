"""No page puts the reverse of an action, or the next row's, under the pointer."""

import pytest
from playwright.sync_api import expect

from tests.api.shop import new_id
from tests.web.console.tours import CONTROL_AT, SHIELD_MS, Operator, take_every_tour

pytestmark = pytest.mark.parametrize("phone", [False, True], ids=["desktop", "phone"])


def test_a_second_click_does_nothing_after_any_action(visit, shop, phone):
    take_every_tour(Operator(visit, phone), shop)


def test_a_list_says_why_it_takes_no_click_until_the_pointer_moves(visit, shop, phone):
    campaign, operator = shop.new_campaign(), Operator(visit, phone)
    for player in "abc":
        shop.draw(campaign, player)
    page = operator.page
    page.goto(f"/console/campaigns/{campaign}/wins?status=pending")
    box = operator.control("Fulfil").bounding_box()
    x, y = box["x"] + 10, box["y"] + 10
    with page.expect_event("load"):
        page.mouse.click(x, y)
    hint = page.get_by_text("Move the pointer")

    page.mouse.click(x, y)
    expect(hint).to_have_count(0)  # a double click needs no word
    page.clock.run_for(SHIELD_MS)
    page.mouse.click(x, y)
    expect(hint).to_be_in_viewport(ratio=1)

    page.mouse.move(x + 5, y)
    expect(hint).to_have_count(0)
    assert page.evaluate(CONTROL_AT, [x, y]) == "Fulfil"
    assert len(operator.posts) == 1


def test_double_clicking_redeem_redeems_once(visit, shop, phone):
    code = shop.codes.issue(shop.code_sets.create(new_id(), uses=3).id)[0]
    page = visit("/redeem", "redeem", phone=phone)
    page.locator("#code").fill(code)
    page.keyboard.press("Enter")
    expect(page.locator("#redeem")).to_be_visible()
    box = page.locator("#redeem").bounding_box()
    page.mouse.move(box["x"] + box["width"] - 4, box["y"] + 4)

    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        expect(page.locator("#verdict")).to_have_text("Redeemed")

    assert shop.codes.check(code).uses_left == 2
