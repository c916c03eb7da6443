import re

from playwright.sync_api import expect

from tests.api.shop import as_player, new_id
from tests.web.console.test_editor import unfold

ON_POSTGRESQL = True


def test_a_prize_goes_from_the_operator_through_the_player_to_the_cashier_and_back(visit):
    campaign, operator = new_id(), visit("/console", "admin")
    operator.get_by_role("link", name="New campaign").first.click()
    prize = {"id": "tea", "name": "Green tea", "odds": "100%", "stock": "5", "code_set": campaign}
    fields = {"id": campaign, "name": "Tea week", "players": "100"}
    for name, value in (fields | {f"prizes[0].{key}": value for key, value in prize.items()}).items():
        unfold(operator.locator(f'[name="{name}"]')).fill(value)
    operator.get_by_role("button", name="Preview").click()
    operator.get_by_role("button", name=re.compile("^Create")).click()
    expect(operator.locator("#wins")).to_have_text("0")

    token = as_player(campaign, "mei")["Authorization"].removeprefix("Bearer ")
    player = visit(f"/play/{campaign}#token={token}", phone=True, reduced_motion="reduce")
    expect(player.locator("#spin")).to_have_attribute("aria-disabled", "false")
    player.locator("#spin").click()
    expect(player.locator("#message")).to_contain_text("Green tea")
    code = player.get_by_text(re.compile(r"^\d{4} ?\d{4} ?\d{4}$")).first.inner_text()

    cashier = visit("/redeem", "redeem")
    expect(cashier.locator("#code")).to_be_focused()
    cashier.keyboard.type(f"{code}\n")
    expect(cashier.locator("#what")).to_have_text("Green tea")
    cashier.keyboard.press("r")
    expect(cashier.locator("#verdict")).to_contain_text("Redeemed")

    expect(operator.locator("#wins")).to_have_text("1")
    operator.get_by_role("navigation", name="Campaign").get_by_role("link", name="Winners").click()
    expect(operator.locator("tbody")).to_contain_text(
        re.compile(f"mei.*Green tea.*{code.replace(' ', '')}", re.S)
    )
    operator.goto(f"/console/code-sets/{campaign}")
    expect(operator.locator("#redeemed")).to_have_text("1")
