import pytest
from playwright.sync_api import expect

from fairdraw.errors import InvalidDocument, NotFound
from fairdraw.rules.file import parse_rules, parse_toml
from tests.api.shop import campaign_toml, draw, new_id
from tests.web.browsing import AWKWARD, PHONE, assert_sound

FULL = """
id = "{id}"
name = " Spring "
timezone = "America/New_York"
starts = 2090-11-05T01:30:00-05:00
ends = 2090-11-20
hours = "00:00-22:00"
when_busy = "no_prize"
origins = ["https://shop.example"]
limits = {{ draws_per_user = 0, draws = 9000 }}
guards = {{ requests_per_ip = 7, gateways = ["192.0.2.0/24"] }}
exchanges = [{{ code_set = "{id}-codes", chances = 2 }}]
prizes = [
  {{ id = "mug", odds = "1/3", stock = 50, pace = "day", pace_stock = 9, carry_over = false, value = 2.50 }},
  {{ id = "car", moments = [2090-11-06T12:34:56] }},
  {{ id = "pen", moments = "random", stock = 3, code_set = "{id}-codes" }},
  {{ id = "pin", consolation = true, value = 0, metadata = {{ sku = "P1", sizes = [1, 2.0] }} }},
]
[[code_sets]]
id = "{id}-codes"
alphabet = "alphanumeric"
prefix = "B1"
length = 9
expires = 2091-01-01
uses_per_user = 1
owner_only = true
valid_days = 14
worth = {{ percent = "15", currency = "EUR", max_discount = "20" }}
metadata = {{ points = 200 }}
[play]
accent = "#c2185b"
terms = "One line.\\nAnother."
pictures = {{ mug = "☕", pin = "📌" }}
texts = {{ en = {{ spin = "Go" }} }}
"""


def field(page, name):
    return page.locator(f'[name="{name}"]')


def unfold(control):
    """Open the folds around it."""
    control.evaluate("each => { while (each = each.parentElement.closest('details')) each.open = true }")
    return control


def fill(page, values):
    for name, value in values.items():
        unfold(field(page, name)).fill(value)


def press(page, button):
    with page.expect_navigation():
        page.locator(f'button:text-is("{button}")').click()


def fault_at(page, name):
    return page.locator(f'[name="{name}"][aria-invalid] + .fault')


def test_form_creates_a_campaign_after_faults_are_mended_and_the_forecast_is_shown(visit, shop):
    campaign, page = new_id(), visit("/console/new-campaign", "admin")
    page.click("#add-prize")
    page.click("#add-prize")
    page.locator("[data-remove]").first.click()
    fill(page, {"id": campaign, "name": AWKWARD, "players": "1000", "prizes[2].id": "pin"})
    mug = {"id": "mug", "name": AWKWARD, "odds": "10", "stock": "20", "value": "2.5", "code_set": campaign}
    fill(page, {f"prizes[1].{name}": value for name, value in mug.items()})
    unfold(field(page, "prizes[2].kind")).select_option("consolation")
    press(page, "Preview")
    expect(fault_at(page, "prizes[0].odds")).to_contain_text("ambiguous")

    fill(page, {"prizes[0].odds": "10%"})
    press(page, "Preview")
    expect(page.locator("#forecast .stats")).to_contain_text("50.00")
    expect(page.locator("#forecast .notice")).to_contain_text(f"{AWKWARD}: gone in the first")
    expect(page.locator("#forecast svg")).to_be_visible()
    with pytest.raises(NotFound):
        shop.campaigns.get(campaign)
    assert_sound(page)
    page.set_viewport_size(PHONE)
    assert_sound(page)

    press(page, "Create the campaign")
    expect(page.locator("h1")).to_have_text(AWKWARD)
    rules = shop.campaigns.get(campaign).rules
    assert [(p.id, p.odds, p.consolation) for p in rules.prizes] == [
        ("mug", "10%", False),
        ("pin", None, True),
    ]
    assert [spec.id for spec in rules.code_sets] == [campaign]


def test_pasted_file_creates_a_campaign_but_never_replaces_one(visit, shop):
    taken, campaign = shop.new_campaign(), new_id()
    page = visit("/console/new-campaign?paste=1", "admin")
    fill(page, {"file": campaign_toml(taken, odds="5%"), "players": "100"})
    press(page, "Preview")
    expect(page.locator("#faults")).to_contain_text("exists already")
    assert field(page, "file").input_value() == campaign_toml(taken, odds="5%")

    fill(page, {"file": campaign_toml(campaign), "players": "200001"})
    press(page, "Preview")
    expect(fault_at(page, "players")).to_contain_text("at most 200,000")
    fill(page, {"players": "100"})
    press(page, "Preview")
    press(page, "Create the campaign")
    assert shop.campaigns.get(campaign).rules == parse_toml(campaign_toml(campaign))


def test_edit_is_checked_against_the_draws_and_against_other_editors(visit, shop):
    campaign = shop.new_campaign(stock=10)
    draw(shop.admin, campaign, "alice")
    page = visit(f"/console/campaigns/{campaign}/edit", "admin")
    fill(page, {"prizes[0].stock": "0", "players": "100"})
    press(page, "Preview")
    expect(fault_at(page, "prizes[0].stock")).to_contain_text("1 already were")

    fill(page, {"prizes[0].stock": "25"})
    press(page, "Preview")
    shop.campaigns.apply_toml(campaign_toml(campaign, stock=99, guards="requests_per_ip = 7"))
    press(page, "Apply the changes")
    expect(page.locator("#overtaken")).to_contain_text("Someone else changed")
    expect(fault_at(page, "prizes[0].stock")).to_contain_text("changed this to: 99")
    assert_sound(page)
    page.get_by_label("Yours: 25").check()
    press(page, "Go on with these choices")
    expect(page.locator("#difference li")).to_have_text(["Prize “10 off”, Stock: 99 → 25"])
    assert shop.campaigns.get(campaign).prizes[0].stock == 99

    press(page, "Apply the changes")
    rules = shop.campaigns.get(campaign).rules
    assert (rules.prizes[0].stock, rules.guards.requests_per_ip) == (25, 7)


def test_dry_run_answers_as_apply_would_and_stores_nothing(app):
    rules = parse_toml(campaign_toml("spring"))
    assert app.campaigns.dry_run(rules).created
    assert app.campaigns.list() == []
    before = app.campaigns.apply(rules).campaign
    tried = app.campaigns.dry_run(parse_toml(campaign_toml("spring", stock=5)))
    assert tried.changes == ["prizes.voucher.stock: 1000000 -> 5"]
    with pytest.raises(InvalidDocument, match="no code set"):
        app.campaigns.dry_run(
            parse_rules({"id": "b", "prizes": [{"id": "p", "odds": "1%", "code_set": "x"}]})
        )
    assert app.campaigns.list() == [before]
