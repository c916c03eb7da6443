"""The upload of entrants, in Chromium."""

from playwright.sync_api import expect

from fairdraw import Fairdraw
from tests.api.shop import new_id
from tests.support.beacon import DRAWING, drawing, launch
from tests.support.campaigns import apply
from tests.support.clock import Clock
from tests.web.browsing import assert_sound_at_both_widths
from tests.web.console.test_upload import Upload


def test_an_operator_settles_a_file_and_stores_its_entries_once(visit, shop, tmp_path):
    campaign = new_id()
    apply(shop, id=campaign, drawings=[drawing(closes="2100-01-01")])
    page = visit(f"/console/campaigns/{campaign}/drawings/{DRAWING}/entrants", "admin")
    upload = Upload(page, shop, tmp_path)
    page.get_by_label("Reference").fill("week 1")

    upload.preview("Member ID,Points\nm1,2\n<b>m2</b>,3\n1.2E+15,1\n")
    expect(upload.summary).to_contain_text("may hold a number of tickets")
    expect(upload.store).to_have_count(0)
    upload.menu("Points").select_option("tickets")
    expect(upload.summary).not_to_contain_text("number of tickets")
    upload.press("Leave out: line 4")
    expect(upload.outcome).to_contain_text("Tickets in these entries: 5")
    expect(page.locator("#samples tbody tr").last).to_contain_text("<b>m2</b> 3 week 1")
    assert_sound_at_both_widths(page)
    assert shop.drawings.get(campaign, DRAWING).tickets == 0

    upload.store_and_see("Stored 2 new entries")
    assert shop.drawings.get(campaign, DRAWING).tickets == 5
    page.get_by_label("Reference").fill("week 1")
    page.get_by_label("Tickets").fill("2")
    upload.preview("m1\n")
    expect(upload.summary).to_contain_text("0 new, 1 already in the drawing")

    upload.mend("1.2E+15\n", "m3\n")
    expect(upload.summary).to_contain_text("1 new")


def test_a_drawing_that_has_closed_offers_no_upload(visit, shop):
    campaign, clock = new_id(), Clock()
    with Fairdraw(shop.settings.database_url, clock=clock) as earlier:
        launch(earlier, clock, id=campaign)

    page = visit(f"/console/campaigns/{campaign}/drawings/{DRAWING}/entrants", "admin")

    expect(page.locator(".notice")).to_contain_text("an entry after the close")
    expect(page.locator("#upload")).to_have_count(0)
