import json

import pytest

from tests.support.campaigns import CAMPAIGN, apply, prize

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


def test_a_report_is_shown_as_tables_or_json_or_written_to_a_file(app, run, tmp_path):
    apply(app, prize(name="Tall mug", code_set="mugs", value=2.5), code_sets=[{"id": "mugs"}])
    assert "By day: nothing yet." in run("report", CAMPAIGN).out
    code = app.draw(CAMPAIGN, "ann").code
    app.codes.redeem(code)

    shown = run("report", CAMPAIGN).out
    assert all(
        text in shown for text in ("Days are in UTC", "2027-03-02", "Tall mug", "2.50", "Command line")
    )
    assert json.loads(run("report", CAMPAIGN, "--json", "--recount").out)["totals"]["redemptions"] == 1
    assert run("report", CAMPAIGN, "--by", "till", "--format", "csv").out.startswith("till,name,redemptions")
    assert run("report", CAMPAIGN, "--output", "report.xlsx").code == 0
    assert (tmp_path / "report.xlsx").read_bytes().startswith(b"PK")
    assert "gives no format" in run("report", CAMPAIGN, "--output", "report.pdf").err
    assert "no campaign 'winter'" in run("report", "winter").err

    assert json.loads(run("redemptions", CAMPAIGN, "--json").out)["code"] == code
    assert "Wrote 1 redemptions" in run("redemptions", "--code-set", "mugs", "-o", "uses.csv").out
    assert "either a campaign or a code set" in run("redemptions").err
