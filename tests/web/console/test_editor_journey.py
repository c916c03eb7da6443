"""A marketer builds a whole campaign in the form."""

import io
import random
import re

from PIL import Image
from playwright.sync_api import expect

from fairdraw.rules.play import PICTURES_CHARS_MAX
from tests.api.shop import as_player, new_id
from tests.web.browsing import AWKWARD, assert_sound_at_both_widths
from tests.web.console.test_editor import press

ON_POSTGRESQL = True


def photo(width, height):
    """A file of noise, which is the hardest to shrink."""
    pixels = random.Random(1).randbytes(width * height * 3)
    content = io.BytesIO()
    Image.frombytes("RGB", (width, height), pixels).save(content, "PNG")
    return {"name": "photo.png", "mimeType": "image/png", "buffer": content.getvalue()}


def press_key(within, words):
    """By keyboard, which the shield against double clicks does not hold back."""
    controls = within.locator("summary, button").filter(visible=True)
    controls.filter(has_text=re.compile(f"^{words}")).first.press("Enter")


def control(within, label):
    return within.get_by_label(re.compile(f"^{label}")).filter(visible=True).first


def fill(within, values):
    for label, value in values.items():
        control(within, label).fill(value)


def test_a_marketer_builds_looks_a_coupon_a_pack_code_and_a_drawing_with_no_file(visit, shop):
    id = new_id()
    shop.secrets.setdefault("marketer", shop.keys.create("marketer").secret)
    page = visit("/console/new-campaign", "marketer")
    expect(page.locator("#editor :is(input, select, textarea)").filter(visible=True)).to_have_count(5)

    fill(page, {"Name": AWKWARD, "Id": id})
    prize = page.locator("#prizes > *").first
    fill(prize, {"Name": "Five off", "Odds": "100%", "Stock": "5,000"})
    press_key(page, "Limits")
    fill(page, {"Draws per player": "0"})

    press_key(page, "Code sets")
    press_key(page, "Add a code set")
    fill(page.locator("#code_sets"), {"Id": f"{id}-off", "Amount off": "4,99", "Currency": "eur"})
    press_key(prize, "Code, cost and claim")
    fill(prize, {"Code set": f"{id}-off"})
    press_key(page, "Pack codes")
    press_key(page, "Add a pack code")
    fill(page.locator("#exchanges"), {"Code set": f"{id}-packs", "Chances": "2"})

    press_key(page, "Drawings")
    press_key(page, "Add a drawing")
    drawing = page.locator("#drawings > *")
    fill(drawing, {"Name": "Grand", "Closes": "2090-01-01"})
    press_key(drawing, "Add a prize")
    hat, car = drawing.locator(".entry").all()
    fill(hat, {"Name": "Hat", "Winners": "3"})
    fill(car, {"Name": "Car"})
    press_key(car, "Code, cost and claim")
    fill(car, {"Ask the winner for": "name, address"})
    press_key(car, "Move up")

    press_key(page, "Looks and texts")
    looks = page.locator("#looks")
    shown = page.frame_locator("#phone iframe:not(.loading)")
    expect(shown.locator("h1")).to_have_text(AWKWARD)
    fill(looks, {"Background": "red"})
    expect(page.locator("#looks-note")).to_contain_text('Background: "red" is not a colour')
    fill(looks, {"Pick: Background": "#fff3e0", "Terms": "One each.\nNo cash."})
    control(looks, "Game").select_option("grid")
    looks.locator("[type=file]").set_input_files(
        {"name": "a.png", "mimeType": "image/png", "buffer": b"text"}
    )
    expect(looks.get_by_role("alert")).to_contain_text("not a picture")
    looks.locator("[type=file]").set_input_files(photo(750, 240))
    press_key(prize, "Picture, label and id")
    prize.locator("[type=file]").set_input_files(photo(200, 200))
    expect(prize.get_by_alt_text("The chosen picture")).to_be_visible()
    press_key(looks, "Texts")
    press_key(looks, "Add a language")
    fill(page.locator("#texts"), {"Language": "en", "Spin": "Try your luck"})
    expect(shown.locator("#spin")).to_have_text("Try your luck")
    expect(shown.locator("img.banner")).to_be_visible()
    expect(page.locator("#looks-note")).to_be_hidden()
    assert_sound_at_both_widths(page)

    with page.expect_navigation():
        control(prize, "Stock").press("Enter")
    expect(page.locator("#difference")).to_contain_text("4.99 EUR off")
    expect(looks).to_be_visible()
    press(page, "Create the campaign")

    rules = shop.campaigns.get(id).rules
    play = rules.play
    assert (play.game, play.background, play.terms) == ("grid", "#fff3e0", "One each.\nNo cash.")
    assert len(play.banner) + len(play.pictures["five-off"]) <= PICTURES_CHARS_MAX
    ranked = [(each.name, each.count, each.claim_fields) for each in rules.drawings[0].prizes]
    assert ranked == [("Car", 1, ("name", "address")), ("Hat", 3, None)]
    [pack] = shop.codes.issue(f"{id}-packs")
    with shop.server.client() as client:
        headers = as_player(id) | {"Idempotency-Key": "a"}
        assert client.post(f"/v1/campaigns/{id}/exchanges", json={"code": pack}, headers=headers).is_success
    assert str(shop.codes.check(shop.draw(id, "alice").code).worth) == "4.99 EUR off"
