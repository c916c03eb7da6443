"""Commands write an end as it was typed, and times in their campaign's zone."""

import json

import pytest

from fairdraw import Fairdraw
from tests.support.berlin import LAST_DAY, berlin_campaign, zones_in

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


@pytest.fixture
def win(run):
    with Fairdraw() as app:
        return berlin_campaign(app, "spring")


def test_ends_are_as_typed_and_json_keeps_the_instant(run, win):
    for command in (
        "campaign show spring",
        "drawing list spring",
        "drawing show spring grand",
        "codes list",
        "codes show spring",
        f"codes check {win.code}",
    ):
        text = run(*command.split()).out
        assert LAST_DAY in text and "2091-04-01 00:00" not in text, command
    assert json.loads(run("campaign", "show", "spring", "--json").out)["ends"] == "2091-04-01T00:00:00+02:00"


def test_wins_draws_and_grants_are_in_the_campaigns_zone(run, win):
    for command in (
        "wins list spring",
        f"wins show {win.id}",
        f"wins claim {win.id} spring",
        "player show spring",
    ):
        zones = zones_in(run(*command.split()).out)
        assert zones and zones <= {"CET", "CEST"}, command


def test_bare_date_that_is_read_in_utc_is_shown_in_utc(run, win):
    granted = run("player", "grant", "spring", "ann", "--reference", "b", "--expires", "2091-03-15")
    blocked = run("blocks", "add", "account", "bob", "--expires", "2091-03-15")
    assert "2091-03-15 24:00 UTC" in granted.out
    assert "2091-03-15 24:00 UTC" in blocked.out
    run("keys", "create", "--role", "read", "--expires", "2091-03-15")
    assert "2091-03-15 24:00 UTC" in run("keys", "list").out
