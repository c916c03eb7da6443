import csv
import io

from playwright.sync_api import expect

from tests.api.shop import new_id
from tests.reports.promotion import at_till
from tests.support.campaigns import apply, draw_batch, players, prize, sql
from tests.web.browsing import AWKWARD, assert_sound_at_both_widths

ON_POSTGRESQL = True


def sell(shop, campaign):
    """Returns the code that was redeemed."""
    worth = {"amount": "1250", "currency": "EUR"}
    voucher = prize(name=AWKWARD, code_set=campaign, value=999.5)
    apply(shop, voucher, id=campaign, code_sets=[{"id": campaign, "worth": worth}])
    code = draw_batch(shop, players(2), campaign=campaign)[0].code
    till = shop.keys.create("redeem", name=AWKWARD[:60]).id
    at_till(shop, till, "redeem", code, campaign, order_total="2000")
    return code


def test_a_marketer_reads_the_report_and_downloads_it_and_sees_no_code_or_player(visit, shop):
    campaign = new_id()
    apply(shop, id=campaign)
    shop.secrets.setdefault("marketer", shop.keys.create("marketer").secret)
    page = visit(f"/console/campaigns/{campaign}", "marketer")
    page.get_by_role("link", name="Report").click()
    expect(page.locator(".empty")).to_contain_text("Nothing to report yet")

    code = sell(shop, campaign)
    page.reload()
    expect(page.locator("#cost")).to_have_text("1,999.00")
    expect(page.locator("#by-till tbody")).to_contain_text("1,250.00")
    expect(page.get_by_role("img", name="Discounts, EUR by day")).to_be_visible()
    assert_sound_at_both_widths(page)

    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    assert download.value.suggested_filename == f"{campaign}-report.xlsx"
    page.goto(f"/console/code-sets/{campaign}")
    with page.expect_download() as download:
        page.get_by_role("button", name="Redemptions, CSV").click()
    rows = download.value.path().read_text()
    assert "1250.00" in rows and code not in rows and "user_id" not in rows


def test_a_long_first_count_says_so_and_the_report_then_opens_by_itself(visit, shop):
    campaign = new_id()
    sell(shop, campaign)
    lengthen = f"UPDATE campaigns SET log_length = log_length + {{}} WHERE id = '{campaign}'"
    sql(shop, lengthen.format(10**11))  # more positions than any machine counts in time
    try:
        answer = shop.admin.get(f"/v1/campaigns/{campaign}/report")
        assert (answer.status_code, answer.json()["reason"], answer.json()["percent"]) == (
            503,
            "still_counting",
            0,
        )
        page = visit(f"/console/campaigns/{campaign}/report", "read", phone=True)
        expect(page.locator("#counting")).to_contain_text("0%")
    finally:
        sql(shop, lengthen.format(-(10**11)))
    expect(page.locator("#draws")).to_have_text("2")


def test_the_api_gives_the_report_and_each_role_its_columns_of_the_redemptions(shop):
    campaign = new_id()
    sell(shop, campaign)

    def get(role, path):
        return shop.server.client(shop.keys.create(role).secret).get(f"/v1/campaigns/{campaign}/{path}")

    totals = get("marketer", "report").json()["totals"]
    assert (totals["cost"], totals["discounts"]) == ("1999.00", [{"amount": "1250.00", "currency": "EUR"}])
    assert get("read", "report/export?by=week").status_code == 400
    secrets = {"code", "user_id", "reference"}
    for role, shown in {"admin": secrets, "read": secrets - {"code"}, "marketer": set()}.items():
        [row] = csv.DictReader(io.StringIO(get(role, "redemptions/export").text))
        assert secrets & row.keys() == shown
