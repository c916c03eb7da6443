from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from fairdraw import Fairdraw
from tests.api.shop import new_id
from tests.web.browsing import AWKWARD, assert_sound_at_both_widths
from tests.web.signing_in import sign_in
from tests.web.stocking import awkward_campaign


@pytest.fixture
def till(visit):
    page = visit("/redeem", "redeem")
    expect(page.locator("#code")).to_be_focused()
    return page


def press(till, keys, verdict):
    till.keyboard.type(keys)
    expect(till.locator("#verdict")).to_contain_text(verdict)


def new_code(shop, **options):
    return shop.codes.issue(shop.code_sets.create(new_id(), **options).id)[0]


def test_cashier_serves_customers_by_keyboard_alone(till, shop):
    code = shop.draw(awkward_campaign(shop), "ann").code
    with Fairdraw(shop.url, clock=lambda: 1_577_836_800_000) as in_2020:
        expired = new_code(in_2020, expires="2020-06-15")

    press(till, f"{code}\n", "Valid")
    expect(till.locator("#what")).to_have_text(AWKWARD)
    assert_sound_at_both_widths(till)
    press(till, "r", "Redeemed")
    assert shop.codes.check(code).state == "redeemed"
    press(till, "u", "Undone")
    assert shop.codes.check(code).state == "issued"
    press(till, f"{code}\n", "Valid")
    press(till, "R", "Redeemed")
    till.keyboard.press("Escape")
    expect(till.locator("#answer")).to_have_text("ReadyEnter the customer's code.")

    press(till, f"{code}\n", "Already used")
    expect(till.locator("#detail")).to_contain_text(f", {datetime.now(UTC).year}")
    press(till, f"{expired}\n", "Expired")
    expect(till.locator("#detail")).to_contain_text("2020")
    press(till, "123456789012\n", "Unknown code")
    expect(till.locator("#redeem")).to_be_hidden()
    assert_sound_at_both_widths(till)


def test_lost_answer_counts_once(till, shop):
    code = new_code(shop, uses=3)

    def lose_answer(route):
        route.fetch()
        route.abort()

    till.route("**/redeem/redeem", lose_answer, times=1)
    press(till, f"{code}\n", "Valid")
    press(till, "r", "No answer")
    assert shop.codes.check(code).uses_left == 2
    press(till, "r", "Redeemed")
    assert shop.codes.check(code).uses_left == 2


def test_scanner_redeems_nothing(till, shop):
    code = new_code(shop)

    press(till, f"{code}\n\n", "Valid")
    press(till, "\n", "Valid")
    till.keyboard.type("R2\n")  # some other label, which starts with the key that redeems
    expect(till.locator("#verdict")).to_contain_text("Unknown code")

    assert shop.codes.check(code).state == "issued"


def test_till_keeps_to_its_keys_code_sets(shop):
    code, own = new_code(shop), shop.code_sets.create(new_id()).id
    client = sign_in(shop.server, shop.keys.create("redeem", "", [own]).secret)

    answer = client.post("/redeem/redeem", json={"code": code}, headers={"X-CSRF-Token": client.csrf})

    assert answer.json()["reason"] == "wrong_set"
    assert shop.codes.check(code).state == "issued"
