from playwright.sync_api import expect

from fairdraw.audit.verify import verify_audit
from tests.api.shop import draw, new_id
from tests.support.campaigns import apply, prize
from tests.web.browsing import AWKWARD, PHONE, assert_sound


def test_launch_view_follows_the_draws_and_pauses_them(visit, shop):
    campaign = new_id()
    apply(shop, prize(name=AWKWARD, stock=100), id=campaign, name=AWKWARD)
    page = visit("/console", "admin")
    page.click(f'a[href="/console/campaigns/{campaign}"]')
    expect(page.locator("#draws")).to_have_text("0")

    page.click("button:text-is('Pause')")
    expect(page.locator(".heading .badge")).to_have_text("paused")
    assert draw(shop.admin, campaign, "early").status_code == 409
    page.click("button:text-is('Resume')")
    expect(page.locator(".heading .badge")).to_have_text("open")
    for number in range(25):
        draw(shop.admin, campaign, f"player-{number}")

    expect(page.locator("#rate")).not_to_have_text("0")
    expect(page.locator("#draws")).to_have_text("25")
    expect(page.locator("#wins")).to_have_text("25")
    expect(page.locator("#log-head")).to_have_text(shop.campaigns.get(campaign).log_head)
    stock = page.locator("[aria-label=Stock] td")
    expect(stock).to_contain_text([AWKWARD, "100%", "25", "75", "about"])
    expect(page.locator("tr:has-text('Not open') .num")).to_have_text("1")
    assert_sound(page)
    page.set_viewport_size(PHONE)
    assert_sound(page)

    page.context.set_offline(True)
    expect(page.locator("#stale")).to_be_visible()


def test_closing_offers_the_audit_file(visit, shop, tmp_path):
    campaign = shop.new_campaign()
    draw(shop.admin, campaign, "alice")
    page = visit(f"/console/campaigns/{campaign}", "admin")
    page.click("summary")
    page.click("text=Close it for good")
    with page.expect_download() as download:
        page.click("text=Download the audit file")
    path = tmp_path / download.value.suggested_filename
    download.value.save_as(path)
    assert verify_audit(path).campaign == campaign
    assert shop.campaigns.get(campaign).state == "closed"


def test_read_key_watches_but_changes_nothing(visit, shop):
    campaign = shop.new_campaign()
    home = f"/console/campaigns/{campaign}"
    page = visit(home, "read")
    expect(page.locator("#draws")).to_have_text("0")
    assert page.locator("main :is(button, summary, [href$=edit])").count() == 0
    csrf = {"csrf": page.get_attribute("meta[name=csrf]", "content")}
    for path in (f"{home}/state/pause", f"{home}/edit", "/console/new-campaign"):
        assert page.request.post(path, form=csrf).status == 403
    assert shop.campaigns.get(campaign).state == "open"
