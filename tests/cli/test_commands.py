import io
import json
import re
import sys

import pytest
from sqlalchemy import delete

from fairdraw import Fairdraw
from fairdraw.storage import tables
from tests.api.shop import campaign_toml

# The parser warns when it reads `sys.argv` under pytest, which here is on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


@pytest.fixture
def spring(run, tmp_path):
    file = tmp_path / "spring.toml"
    file.write_text(campaign_toml("spring", stock=10, limits="draws_per_user = 2"))
    assert run("campaign", "apply", file).out.startswith("Created spring")
    return file


def state(run):
    return json.loads(run("campaign", "show", "spring", "--json").out)["state"]


def test_stdout_holds_the_new_key_alone(cli):
    assert re.fullmatch(r"fd_\w+\n", cli("keys", "create", "--role", "draw").stdout)


def test_keys_are_listed_without_secrets_and_revoked(run):
    key = json.loads(run("keys", "create", "--role", "read", "--name", "收银台", "--json").out)
    listed = run("keys", "list").out
    assert key["id"] in listed and "收银台" in listed and key["secret"] not in listed

    assert run("keys", "revoke", key["id"]).code == 0

    [listed] = json.loads(run("keys", "list", "--json").out)
    assert listed["revoked"] and "secret" not in listed


def test_edit_prints_its_difference(run, spring):
    assert "No changes" in run("campaign", "apply", spring).out
    spring.write_text(spring.read_text().replace("stock = 10", "stock = 25"))
    assert run("campaign", "apply", spring, "--if-version", 5).code == 1

    assert re.search(r"version 2:\n.*stock.*10.*25", run("campaign", "apply", spring).out)


def test_wrong_file_names_every_fault_and_changes_nothing(run, spring):
    spring.write_text(campaign_toml("spring", odds="10", limits="draws_per_usr = 1"))

    code, out, err = run("campaign", "apply", spring.name)

    assert (code, out) == (1, "")
    assert "spring.toml: prizes[0].odds" in err and "draws_per_user" in err
    assert [view["version"] for view in json.loads(run("campaign", "list", "--json").out)] == [1]


def test_draw_replays_by_key_and_shows_in_the_tables(run, spring):
    first = run("draw", "spring", "alice", "--key", "k")
    assert re.fullmatch(r"Won 10 off, code \d{12}\. Chances left: 1\.\n", first.out)
    assert json.loads(run("draw", "spring", "alice", "--key", "k", "--json").out)["code"] in first.out

    assert re.search(r"spring +open +1 +1 +Sale", run("campaign", "list").out)
    assert re.search(r"voucher +100% +10 +1 +9 ", run("campaign", "show", "spring").out)


def test_pause_refuses_draws_until_resume(run, spring):
    assert run("campaign", "pause", "spring").out == "spring: paused\n"
    assert run("draw", "spring", "alice").code == 1
    assert json.loads(run("campaign", "resume", "spring", "--json").out)["state"] == "open"
    assert run("draw", "spring", "alice").code == 0


def test_close_without_a_terminal_needs_yes(run, spring):
    refused = run("campaign", "close", "spring")
    assert (refused.code, state(run)) == (1, "open") and "--yes" in refused.err

    assert (run("campaign", "close", "spring", "--yes").code, state(run)) == (0, "closed")


@pytest.mark.parametrize(("reply", "after"), [("y\n", "closed"), ("\n", "open")])
def test_close_asks_on_a_terminal(run, spring, monkeypatch, reply, after):
    terminal = io.StringIO(reply)
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stdin", terminal)

    assert "[y/N]" in run("campaign", "close", "spring").err
    assert state(run) == after


def test_check_fails_on_a_damaged_database(run, spring, database_url):
    run("draw", "spring", "alice")
    assert run("check")[:2] == (0, "All promises hold (campaigns: 1, draws: 1, codes: 1).\n")
    with Fairdraw(database_url) as app:
        app.storage.write(lambda tx: tx.execute(delete(tables.draws)))

    code, out, _ = run("check", "--json")

    assert code == 1 and json.loads(out)["problems"]


@pytest.mark.parametrize(
    ("command", "hint"),
    [
        ("campaign show missing", "missing"),
        ("campaign apply missing.toml", "missing.toml"),
        ("campaign apply \x1b[2J.toml", "\\x1b[2J"),
        ("keys create --role boss", "admin"),
        ("keys create", "--role"),
        ("keys revoke missing", "keys list"),
        ("check --database-url mysql://localhost/shop", "postgresql://"),
        ("serve --port 70000", "65535"),
        ("serve --workers 0", "workers"),
        ("chek", "check"),
    ],
)
def test_mistake_fails_with_a_hint_on_stderr_alone(run, command, hint):
    code, out, err = run(*command.split())

    assert code != 0 and out == ""
    assert hint in err
