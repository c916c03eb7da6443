"""What the commands say of code sets that change, or that cannot serve."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


def write(campaign, settings):
    Path("c.toml").write_text(
        f'id = "{campaign}"\ncode_sets = [{{ id = "gifts", {settings} }}]\n'
        'prizes = [{ id = "mug", odds = "100%", stock = 50, code_set = "gifts" }]\n'
    )
    return "c.toml"


def test_each_change_of_dates_is_printed_and_listed_and_a_copy_is_refused(run):
    run("codes", "create", "gifts", "--expires", "2090-12-31")
    created = run("campaign", "apply", write("first", "expires = 2091-12-31"))
    assert "code_sets.gifts.expires: 2090-12-31 24:00 UTC -> 2091-12-31 24:00 UTC" in created.out
    copied = run("campaign", "apply", write("copy", "expires = 2092-12-31"))
    assert (copied.code > 0, copied.out) == (True, "")
    assert "fairdraw codes create gifts" in copied.err

    change = "expires: 2091-12-31 24:00 UTC -> 2092-12-31 24:00 UTC"
    assert change in run("codes", "create", "gifts", "--expires", "2092-12-31").out
    assert change in run("actions").out
    assert run("campaign", "apply", "c.toml").code == 0


def test_a_prize_with_no_codes_is_warned_of_and_is_not_forecast_to_be_won(run):
    file = write("sale", 'source = "partner"')
    for words in (("apply", file), ("apply", file), ("show", "sale"), ("resume", "sale")):
        result = run("campaign", *words)
        assert (result.code, result.err.count('Warning: the prize "mug" cannot be won')) == (0, 1)
    simulate = ("campaign", "simulate", file, "--players", 10, "--json")
    assert "--stored-codes" in run(*simulate).err
    assert json.loads(run(*simulate, "--stored-codes").out)["prizes"][0]["wins"]["high"] == 0


def test_a_key_for_a_missing_set_is_warned_of_beside_its_secret_and_in_the_list(run):
    created = run("keys", "create", "--role", "redeem", "--code-set", "typo")
    assert len(created.out.split()) == 1
    for result in (created, run("keys", "list")):
        assert '"typo", which does not exist' in result.err
