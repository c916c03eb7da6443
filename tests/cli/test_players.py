import json

import pytest

from tests.support.campaigns import CAMPAIGN, apply, prize

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


def test_show_covers_codes_that_no_campaign_gave(run, app):
    assert run("player", "show", "ann").out == "This player has no draws, grants, tickets or codes.\n"
    app.code_sets.create("tickets")
    tickets = app.codes.issue("tickets", 60, user_id="ann", metadata={"seat": "12A"})
    app.codes.redeem(tickets[0], reference="Ann Lee")

    shown = run("player", "show", "ann").out

    assert all(text in shown for text in (*tickets, "Codes: 60.", "12A", "Ann Lee"))


def test_export_goes_to_stdout_or_to_a_file(run, app, tmp_path):
    apply(app)
    won = app.draw(CAMPAIGN, "ann")

    printed = json.loads(run("player", "export", "ann").out)
    written = run("player", "export", "ann", "--output", "ann.json")

    assert [win["id"] for win in printed["wins"]] == [won.id]
    assert written.out == "Wrote ann.json. Draws: 1. Wins: 1.\n"
    assert json.loads((tmp_path / "ann.json").read_text())["wins"] == printed["wins"]


def test_erase_warns_before_it_asks(run, app):
    apply(app, prize("bike"))
    won = app.draw(CAMPAIGN, "ann")

    unconfirmed, dry = run("player", "erase", "ann"), run("player", "erase", "ann", "--dry-run", "--yes")
    assert (unconfirmed.code, dry.code, app.wins.get(won.id).user_id) == (1, 0, "ann")
    done = run("player", "erase", "ann", "--yes")

    assert all("has not been delivered" in each.err for each in (unconfirmed, dry, done))
    assert app.wins.get(won.id).user_id is None


def test_retention_needs_a_period_and_a_yes(run, app, clock, monkeypatch):
    clock.set("2020-01-01")
    apply(app)
    app.grant(CAMPAIGN, "ann", "order-1")
    assert "no retention period is set" in run("retention", "--yes").err
    monkeypatch.setenv("FAIRDRAW_RETENTION_DAYS", "90")

    assert "winners: kept for good; others: 90 days" in run("retention").err
    assert json.loads(run("retention", "--dry-run", "--json").out) == {"removed": {"grants": 1}, "needed": 0}
    assert run("retention", "--yes").out.split()[-2:] == ["grants", "1"]
    assert "Nothing is due" in run("retention", "--yes").out
