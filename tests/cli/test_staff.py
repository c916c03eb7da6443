import json
import re
from typing import get_args

import pytest

from fairdraw import Fairdraw
from fairdraw.access.actions import Caller
from fairdraw.access.staff import STAFF_ROLES
from fairdraw.cli.staff import StaffRole
from tests.api.shop import campaign_toml
from tests.support.staff import PASSWORD, token_of

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


def test_commands_offer_the_roles_that_can_sign_in():
    assert set(get_args(StaffRole)) == set(STAFF_ROLES)


def test_person_is_invited_listed_changed_reset_and_disabled(run, database_url, monkeypatch):
    invited = run("staff", "invite", "Ann@example.com", "--role", "marketer", "--campaign", "spring")
    [link] = invited.out.splitlines()
    assert '"spring", which does not exist' in invited.err
    assert link.startswith("http://127.0.0.1:8000/console/join#token=") and token_of(link) not in invited.err
    with Fairdraw(database_url) as app:
        app.accounts.join(token_of(link), "Ann Lee", PASSWORD)

    row = run("staff", "list").out.splitlines()[1].split()
    assert row[1:5] + row[-2:] == ["ann@example.com", "marketer", "spring", "active", "Ann", "Lee"]
    assert "support, for every campaign" in run("staff", "change", "ann@example.com", "--role", "support").out

    monkeypatch.setenv("FAIRDRAW_URL", "https://draws.example.com/console/")
    reset = run("staff", "reset", "ann@example.com", "--json")
    assert json.loads(reset.out)["link"].startswith("https://draws.example.com/console/join#")
    assert "old password and sessions have ended" in reset.err

    assert run("staff", "disable", "ANN@example.com").out == "Disabled ann@example.com.\n"
    [joined] = [line for line in run("actions").out.splitlines() if "staff.join" in line]
    assert "(Ann Lee)" in joined and joined.endswith(" Ann Lee")


def test_refusals_say_what_to_do_and_invite_nobody(run):
    assert "`fairdraw staff list`" in run("staff", "disable", "nobody@example.com").err
    for url in ("draws.example.com", "http://[", ""):
        result = run("staff", "invite", "ann@example.com", "--role", "read", "--url", url)
        assert result.code == 1 and "--url must be" in result.err

    assert json.loads(run("staff", "list", "--json").out) == []


def test_commands_that_show_a_keys_id_show_its_name_too(run, database_url):
    with Fairdraw(database_url) as app:
        app.campaigns.apply_toml(campaign_toml("sale"))
        code = app.draw("sale", "bo").code
        app.grant("sale", "bo", "order-1")
        key = app.keys.create("support", "Help desk")
        app.codes.void(code, caller=Caller(key.id))
        app.keys.revoke(key.id)

    assert run("codes", "history", code).out.endswith(" Help desk\n")
    assert re.search(r"local +order-1 +Command line or library", run("player", "show", "bo").out)
