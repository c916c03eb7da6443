"""What the pages and the API say of code sets that change, or that cannot serve."""

from playwright.sync_api import expect

from tests.api.shop import new_id
from tests.support.campaigns import apply, prize
from tests.web.browsing import assert_sound_at_both_widths
from tests.web.signing_in import sign_in


def press(page, button):
    with page.expect_navigation():
        page.locator(f'button:text-is("{button}")').click()


def test_new_code_set_changes_none_that_exists_and_the_sets_own_page_does(visit, shop):
    gifts = new_id()
    before = shop.code_sets.create(gifts, expires="2090-12-31")
    page = visit("/console/code-sets", "admin")
    page.fill("#new [name=id]", gifts)
    page.fill("#new [name=expires]", "2091-12-31")
    press(page, "Create set")
    expect(page.locator("[name=id] + .fault")).to_contain_text("exists already")
    assert shop.code_sets.get(gifts).expires == before.expires

    page.goto(f"/console/code-sets/{gifts}")
    page.click("#dates summary")
    page.fill("#dates [name=valid_from]", "2091-06-01")
    press(page, "Change for all its codes")
    expect(page.locator("[name=expires] + .fault")).to_contain_text("would expire before it is valid")
    assert_sound_at_both_widths(page)
    page.fill("#dates [name=expires]", "2091-12-31")
    press(page, "Change for all its codes")
    expect(page.locator(".notice.good")).to_contain_text("2090-12-31 24:00 UTC → 2091-12-31 24:00 UTC")
    later = shop.code_sets.create(gifts, expires="2092-12-31")
    page.reload()
    assert shop.code_sets.get(gifts).expires == later.expires, "a reload sent the form again"
    page.goto("/console/actions")
    recorded = page.locator("tr", has_text="code_set.redate").filter(has_text=gifts).last
    expect(recorded).to_contain_text("valid_from: not set -> 2091-06-01")
    expect(recorded).to_contain_text(shop.secrets["admin"].split("_")[1])


def test_a_prize_with_no_codes_is_sold_out_on_every_page_until_codes_come(visit, shop, tmp_path):
    campaign, cards = new_id(), new_id()
    shop.code_sets.create(cards, source="partner")
    page = visit("/console/new-campaign?paste=1", "admin")
    page.fill(
        "[name=file]",
        f'id = "{campaign}"\ncode_sets = [{{ id = "{cards}", expires = 2090-12-31 }}]\n'
        f'prizes = [{{ id = "card", odds = "50%", stock = 80, code_set = "{cards}" }}]\n',
    )
    press(page, "Preview")
    expect(page.locator("#difference .changes")).to_contain_text("expires: not set → 2090-12-31")
    expect(page.locator("#difference .warn")).to_contain_text("has no codes to give")
    expect(page.locator("[aria-label='Forecast by prize'] td")).to_contain_text(["card", "0", "0 to 0"])
    press(page, "Create the campaign")
    expect(page.locator("#live .warn")).to_contain_text("cannot be won")
    expect(page.locator("[aria-label=Stock] .badge")).to_have_text("sold out")
    assert_sound_at_both_widths(page)
    wheel = visit(f"/play/{campaign}", phone=True)
    expect(wheel.locator("#odds")).to_contain_text("All gone")

    (tmp_path / "cards.txt").write_text(f"A-{cards}\nB-{cards}\n")
    shop.code_sets.import_file(cards, tmp_path / "cards.txt")
    expect(page.locator("#live .warn")).to_have_count(0)
    expect(page.locator("[aria-label=Stock] td").nth(3)).to_have_text("2by its codes")


def test_the_api_and_the_keys_page_warn_of_what_can_never_work(visit, shop):
    cards, missing = new_id(), new_id()
    rules = {
        "id": new_id(),
        "code_sets": [{"id": cards, "source": "partner"}],
        "exchanges": [{"code_set": cards}],
        "prizes": [prize()],
    }
    [warning] = shop.admin.post("/v1/campaigns", json=rules).json()["warnings"]
    assert "can never work" in warning
    key = shop.admin.post("/v1/keys", json={"role": "redeem", "code_sets": [missing]}).json()
    assert "does not exist" in key["warnings"][0]
    assert key["warnings"] in [each["warnings"] for each in shop.admin.get("/v1/keys").json()["keys"]]
    expect(visit("/console/keys", "admin").locator(".warn", has_text=missing)).to_be_visible()
    shop.keys.revoke(key["id"])


def test_a_sets_first_dates_are_offered_in_its_campaigns_zone(shop):
    gifts = new_id()
    apply(
        shop, prize("gift", code_set=gifts), id=new_id(), timezone="Europe/Berlin", code_sets=[{"id": gifts}]
    )
    admin = sign_in(shop.server, shop.secrets["admin"])
    assert 'value="Europe/Berlin"' in admin.get(f"/console/code-sets/{gifts}").text

    shop.code_sets.create(gifts, expires="2090-12-31", timezone="Asia/Tokyo")
    assert "Europe/Berlin" not in admin.get(f"/console/code-sets/{gifts}").text
