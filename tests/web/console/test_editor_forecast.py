from playwright.sync_api import expect

from tests.api.shop import new_id
from tests.support.campaigns import apply, draw_batch, players, prize


def test_preview_of_a_raised_stock_forecasts_only_what_was_added(visit, shop):
    campaign = new_id()
    apply(shop, prize(stock=100), id=campaign)
    draw_batch(shop, players(100), campaign=campaign)
    page = visit(f"/console/campaigns/{campaign}/edit", "admin")

    page.fill("[name='prizes[0].stock']", "120")
    page.get_by_role("button", name="Preview").first.click()

    cells = page.locator("[aria-label='Forecast by prize'] td")
    expect(cells).to_contain_text(["mug", "20", "20 to 20", "20"])
    expect(page.locator("#forecast")).to_contain_text("the 100 draws so far")
