import json

import pytest

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked without tokens")


def test_block_is_added_listed_and_lifted(run):
    assert run("blocks", "add", "ip", "2001:DB8::/32", "--reason", "[red]farm", "--expires", "12h").code == 0

    [block] = json.loads(run("blocks", "list", "--json").out)["blocks"]
    assert (block["value"], block["expires"] > block["created"]) == ("2001:db8::/32", True)
    assert "[red]farm" in run("blocks", "list").out
    assert run("blocks", "remove", "ip", "2001:db8:0::/32").code == 0
    assert json.loads(run("blocks", "list", "--json").out)["blocks"] == []
    assert json.loads(run("blocks", "suspects", "--json").out)["suspects"] == []


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("add ip 203.0.113.7/24", "203.0.113.0/24"),
        ("add ip shop.example", "not an address"),
        ("add account alice --expires 2001-01-01", "in the past"),
        ("add account alice --expires soon", "12h"),
        ("remove account alice", "blocks list"),
    ],
)
def test_wrong_block_says_what_to_do_and_stores_nothing(run, words, remedy):
    result = run("blocks", *words.split())

    assert result.code != 0 and remedy in " ".join(result.err.split())
    assert json.loads(run("blocks", "list", "--json").out)["blocks"] == []
