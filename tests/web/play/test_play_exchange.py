"""A player types a pack's code into the page."""

import pytest
from playwright.sync_api import expect

from fairdraw.rules.play_texts import TEXTS
from tests.api.shop import new_id
from tests.web.browsing import assert_sound
from tests.web.play.bygone import open_as
from tests.web.play.test_play import apply, link, press, says

EN = TEXTS["en"]
EXCHANGES = "**/exchanges"
SETS = {
    "packs": {},
    "old": {},
    "early": {"valid_from": "2999-03-01"},
    "owned": {"owner_only": True},
    "shared": {"uses": 5, "uses_per_user": 1},
}


@pytest.fixture
def campaign(shop):
    campaign = new_id()
    sets = [{"id": f"{campaign}-{name}", **keys} for name, keys in SETS.items()]
    exchanges = [{"code_set": each["id"], "chances": 2} for each in sets]
    return apply(
        shop, campaign, code_sets=[{"id": campaign}, *sets], exchanges=exchanges, limits={"draws_per_user": 0}
    )


@pytest.fixture
def pack(shop, campaign):
    return lambda name="packs", owner="bob": shop.codes.issue(f"{campaign}-{name}", user_id=owner)[0]


def enter(page, code):
    page.get_by_label(EN["pack_label"]).fill(code)
    page.keyboard.press("Enter")


def test_a_newcomer_is_shown_the_field_and_each_code_counts_once(shop, visit, campaign, pack):
    def lose(route):
        route.fetch()
        route.abort()

    page = open_as(visit, campaign, campaign)
    says(page, "pack_needed")
    expect(page.get_by_text(EN["pack_how"])).to_be_in_viewport(ratio=1)
    code = pack()

    page.get_by_label(EN["pack_label"]).fill(f" {code[:4]} {code[4:]} ")
    page.get_by_role("button", name="Add").dblclick()

    expect(page.locator("#pack-status")).to_have_text(EN["pack_added"].format(count=2))
    expect(page.locator("#chances")).to_have_text("Chances left: 2")
    page.route(EXCHANGES, lose, times=1)
    enter(page, pack())
    expect(page.locator("#pack-status")).to_have_text(EN["pack_failed"])
    assert_sound(page)
    page.keyboard.press("Enter")
    expect(page.locator("#chances")).to_have_text("Chances left: 4")
    press(page)
    says(page, "won")
    assert shop.player(campaign, campaign).draws_left == 3

    page.get_by_label(EN["pack_label"]).fill("half a code")
    page.goto(link(campaign, "the next player"))
    says(page, "pack_needed")
    expect(page.get_by_label(EN["pack_label"])).to_have_value("")


def test_each_refusal_is_in_the_players_words(shop, visit, campaign, pack):
    used, voided, held, old, shared = pack(), pack(), pack(), pack("old"), pack("shared")
    shop.exchange(campaign, "bob", used)
    shop.codes.void(voided)
    shop.codes.hold(held)
    shop.code_sets.create(f"{campaign}-old", expires="2020-01-01")
    shop.exchange(campaign, campaign, shared)
    page = open_as(visit, campaign, campaign)

    for code, message in {
        "0000 0000 0000": EN["pack_unknown"],
        "-": EN["pack_unknown"],
        used: EN["pack_used"],
        shared: EN["pack_used"],
        voided: EN["pack_voided"],
        held: EN["pack_held"],
        old: EN["pack_expired"],
        pack("early"): EN["pack_not_yet"].format(time="Mar 1, 2999, 12:00 AM"),
        pack("owned"): EN["pack_not_yours"],
        shop.draw(campaign, "bob").code: EN["pack_wrong"],
    }.items():
        enter(page, code)
        expect(page.locator("#pack-status")).to_have_text(message)
        expect(page.get_by_label(EN["pack_label"])).to_have_value(code)
    for guess in range(10):
        with page.expect_response(EXCHANGES):
            enter(page, f"{guess:012}")
    expect(page.locator("#pack-status")).to_contain_text(EN["pack_wait"].partition("{")[0])

    shop.campaigns.close(campaign)
    enter(page, pack())
    expect(page.locator("#pack-status")).to_have_text(EN["ended"])
    assert shop.player(campaign, campaign).draws_left == 2
