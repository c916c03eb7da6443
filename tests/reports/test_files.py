"""Reports and redemptions as files."""

import csv
import io
import json
from collections import Counter
from datetime import datetime
from decimal import Decimal

import openpyxl
import pytest

from fairdraw.access.actions import Caller
from fairdraw.errors import InvalidRequest, NotFound
from fairdraw.reports import redemptions
from tests.reports.promotion import CAMPAIGNS, Promotion, at_till
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, players, prize

FORMULA = "=1+1"


def written(export, *args, **options):
    stream = io.BytesIO()
    export(*args, output=stream, **options)
    return stream.getvalue()


def csv_rows(export, *args, **options):
    return list(csv.DictReader(io.StringIO(written(export, *args, **options).decode())))


@pytest.fixture
def sold(app):
    """Three vouchers were won, and two redeemed in different currencies, at a till with an awkward name."""
    voucher = prize("voucher", name=FORMULA, code_set="tenth", value=0.1)
    apply(app, voucher, timezone="Asia/Tokyo", code_sets=[{"id": "tenth", "worth": {"percent": "10"}}])
    till = app.keys.create("redeem", name=FORMULA).id
    codes = [draw.code for draw in draw_batch(app, players(3))]
    at_till(app, till, "redeem", codes[0], order_total="19.99", currency="EUR")
    at_till(app, till, "redeem", codes[1], order_total="5000", currency="JPY")
    return codes


def test_csv_has_every_table_and_a_column_for_each_currency(app, sold):
    rows = csv_rows(app.reports.export, CAMPAIGN)

    assert [(row["by"], row["day"], row["name"], row["cost"]) for row in rows] == [
        ("total", "", "", "0.30"),
        ("day", "2027-03-02", "", "0.30"),
        ("prize", "", f"'{FORMULA}", "0.30"),
        ("till", "", f"'{FORMULA}", ""),
    ]
    assert {(row["discounts_EUR"], row["discounts_JPY"]) for row in rows} == {("2.00", "500")}
    [day] = map(json.loads, written(app.reports.export, CAMPAIGN, by="day", format="jsonl").splitlines())
    assert (day["day"], day["players"], day["cost"]) == ("2027-03-02", 3, "0.30")


def test_a_workbook_has_a_sheet_for_each_table_with_money_as_numbers_and_names_as_text(app, sold):
    book = openpyxl.load_workbook(io.BytesIO(written(app.reports.export, CAMPAIGN, format="xlsx")))

    def first_row(title):
        return {heading.value: cell for heading, cell in zip(*book[title].rows, strict=True)}

    assert book.sheetnames == ["Totals", "By day", "By prize", "By till", "About"]
    assert first_row("By day")["day"].value == datetime.fromisoformat("2027-03-02")
    assert first_row("About")["timezone"].value == "Asia/Tokyo"
    voucher = first_row("By prize")
    assert (voucher["name"].value, voucher["name"].data_type) == (FORMULA, "s")
    assert (voucher["cost"].value, voucher["cost"].number_format) == (0.3, "#,##0.00")
    assert (voucher["discounts_JPY"].value, voucher["discounts_JPY"].number_format) == (500, "#,##0")


def test_money_that_a_spreadsheet_would_round_is_text(app, sold):
    app.codes.redeem(sold[2], order_total="999999999999999.99")
    book = written(app.reports.export_redemptions, campaign_id=CAMPAIGN, format="xlsx")
    assert "999999999999999.99" in [
        cell for row in openpyxl.load_workbook(io.BytesIO(book)).active.values for cell in row
    ]


def test_the_redemptions_add_up_to_the_report(app, clock, monkeypatch):
    monkeypatch.setattr(redemptions, "PAGE", 5)
    monkeypatch.setattr(redemptions, "POSITIONS", 16)
    Promotion(app, clock, seed=5, timezone="Asia/Kathmandu").run(150)
    of_set = csv_rows(app.reports.export_redemptions, set_id="shared")

    for campaign_id in CAMPAIGNS:
        rows = csv_rows(app.reports.export_redemptions, campaign_id=campaign_id)
        assert sorted(row["id"] for row in rows) == sorted(
            row["id"] for row in of_set if row["campaign"] == campaign_id
        )
        report = app.reports.get(campaign_id)
        standing = [row for row in rows if row["status"] == "redeemed"]
        assert len(rows) == report.totals.redemptions + report.totals.rolled_back > 2
        assert Counter(row["redeemed_at"][:10] for row in standing) == Counter(
            {str(day.day): day.redemptions for day in report.days}
        )
        assert Counter(row["till"] for row in standing) == Counter(
            {till.till: till.redemptions for till in report.tills}
        )
        discounts = Counter()
        for row in standing:
            discounts[row["currency"] or None] += Decimal(row["discount"] or 0)
        assert +discounts == {money.currency: Decimal(money.amount) for money in report.totals.discounts}


def test_a_coupons_redemptions_need_no_campaign_and_show_each_reader_their_part(app):
    app.code_sets.create("coupons", uses=3, worth={"amount": "5", "currency": "GBP"})
    app.code_sets.create("later")
    app.codes.redeem(*app.codes.issue("later"))
    [code] = app.codes.issue("coupons")
    use = app.codes.redeem(code, user_id="ann", reference=FORMULA, order_total="20")
    app.codes.rollback(use.id)
    app.codes.hold(code)

    [row] = csv_rows(app.reports.export_redemptions, set_id="coupons", caller=Caller("finance"))
    assert (row["id"], row["code"], row["user_id"], row["reference"]) == (use.id, code, "ann", f"'{FORMULA}")
    assert (row["status"], row["discount"], row["currency"], row["campaign"]) == (
        "rolled_back",
        "5.00",
        "GBP",
        "",
    )
    action = app.actions().actions[0]
    assert (action.key_id, action.operation, action.target) == (
        "finance",
        "code_set.export_redemptions",
        "coupons",
    )
    bare = written(
        app.reports.export_redemptions, set_id="coupons", with_codes=False, with_people=False
    ).decode()
    assert "rolled_back," in bare
    assert not [secret for secret in (code, use.id, "ann", FORMULA) if secret in bare]


def test_one_who_is_limited_gets_no_row_of_another_campaign_from_a_shared_set(app, sold):
    apply(app, prize(code_set="tenth"), id="autumn")
    app.codes.redeem(app.draw("autumn", "ann").code)
    limited = Caller("marketer", campaigns=("autumn",))
    rows = csv_rows(app.reports.export_redemptions, set_id="tenth", caller=limited)
    assert [row["campaign"] for row in rows] == ["autumn"]


def test_a_refused_export_leaves_no_file_and_no_record(app, sold, tmp_path):
    actions = app.actions()
    output = tmp_path / "out.csv"
    for error, asked in [
        (NotFound, {"campaign_id": "missing"}),
        (NotFound, {"set_id": "missing"}),
        (InvalidRequest, {}),
        (InvalidRequest, {"campaign_id": CAMPAIGN, "set_id": "tenth"}),
    ]:
        with pytest.raises(error):
            app.reports.export_redemptions(output, **asked)
    with pytest.raises(InvalidRequest, match="by must be one of"):
        app.reports.export(CAMPAIGN, output, by="week")
    assert (app.actions(), output.exists()) == (actions, False)
