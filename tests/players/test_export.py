import json
import re
from functools import partial

import pytest
from sqlalchemy import select

from fairdraw.access.actions import Caller
from fairdraw.errors import InvalidRequest
from fairdraw.players import history, personal
from fairdraw.players.holdings import KINDS
from fairdraw.storage.personal import PersonalColumns
from tests.players.zelda import ZELDA, exported, leave_traces
from tests.support.campaigns import CAMPAIGN, all_rows, apply, draw_batch, prize

DECLARED = (*personal.COLUMNS, *personal.ROWS)


def texts_in(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return {text for each in value for text in texts_in(each)}
    return {value} if isinstance(value, str) else set()


def her_values(app, declared):
    """What her rows hold in each declared column."""
    person = app.storage.read(partial(personal.find_person, ZELDA))
    table = declared.table
    queries = [select(table).where(theirs) for theirs in declared.rows(person)]
    rows = [
        row for query in queries for row in app.storage.read(lambda tx, query=query: tx.execute(query).all())
    ]
    names = declared.blanks if isinstance(declared, PersonalColumns) else table.c.keys()
    return {name: {row._mapping[name] for row in rows} - {None} for name in names}


def test_every_declaration_has_a_kind_of_record_in_the_export():
    answered_for = [declared for kind in KINDS for declared in kind.declared]

    missing = [each.table.name for each in DECLARED if not any(each is other for other in answered_for)]

    assert missing == [], "add the declaration to a kind in players/holdings.py"


def test_the_export_has_every_declared_value(app, clock, tmp_path):
    leave_traces(app, clock, tmp_path)

    export = exported(app, ZELDA)

    texts = texts_in(export)
    for declared in DECLARED:
        for name, values in her_values(app, declared).items():
            column = f"{declared.table.name}.{name}"
            assert values, f"give her something in {column}, in zelda.py"
            for value in filter(lambda value: isinstance(value, str), values):
                as_shown = (
                    texts_in(json.loads(value)) if value.startswith("{") else {value, value.partition(":")[2]}
                )
                assert as_shown & texts, column
    assert set(re.findall(r"zelda-[\w-]+", str(all_rows(app)))) <= texts, (
        "the answers kept for retries are copies"
    )
    assert [win.get("answers") for win in export["wins"]] == [{"address": "zelda-address"}, None, None]
    assert [draw["prize"] for draw in export["draws"]] == ["mug", "mug", None]
    assert [(each["drawing"], each["tickets"], each["place"]) for each in export["tickets"]] == [
        ("grand", 4, 1)
    ]
    assert [each["operation"] for each in export["actions"]] == ["block.add", "block.remove"]
    assert [name for name, records in export.items() if not records] == []


def test_no_list_is_cut_and_no_one_else_is_in_it(app, tmp_path, monkeypatch):
    monkeypatch.setattr(history, "LISTED_MAX", 50)
    apply(app, prize(code_set="mugs"), code_sets=[{"id": "mugs"}])
    draw_batch(app, ["ann"] * 1001 + ["bob"])
    app.code_sets.create("tickets")
    app.codes.issue("tickets", 60, user_id="ann")

    counts = app.export_player("ann", tmp_path / "ann.json")

    export = json.loads((tmp_path / "ann.json").read_text())
    assert {kind: count for kind, count in counts.items() if count} == {
        "draws": 1001,
        "wins": 1001,
        "codes": 1061,
    }
    assert {kind: len(export[kind]) for kind in counts} == counts
    assert len({code["code"] for code in export["codes"]}) == 1061
    assert "bob" not in texts_in(export)
    assert (tmp_path / "ann.json").stat().st_mode & 0o077 == 0
    file = app.player_file("ann")
    assert (len(file.codes), file.codes_in_all) == (50, 1061)


def test_an_export_is_recorded_without_the_player_and_a_bad_id_is_not(app, tmp_path):
    with pytest.raises(InvalidRequest):
        app.export_player("", tmp_path / "none.json")

    export = exported(app, "nobody", caller=Caller("k1"))

    assert not any(each for each in export.values() if isinstance(each, list))
    assert [(each.key_id, each.operation, each.target) for each in app.actions().actions] == [
        ("k1", "player.export", "")
    ]


def test_codes_and_answers_can_be_left_out(app, clock, tmp_path):
    leave_traces(app, clock, tmp_path)
    secrets = {code.code for code in app.player_file(ZELDA).codes} | {"zelda-address"}

    assert secrets <= texts_in(exported(app, ZELDA))
    assert not secrets & texts_in(exported(app, ZELDA, with_codes=False, with_answers=False))


def test_the_users_of_a_word_that_she_owns_are_strangers(app):
    app.code_sets.create("words", source="imported", alphabet="alphanumeric", uses=9)
    app.codes.add("words", "ANNSFRIEND", user_id="ann")
    app.codes.redeem("ANNSFRIEND", reference="bob-order")

    assert exported(app, "ann")["uses"] == []
    app.erase("ann")
    assert len(app.codes.redemptions("bob-order").redemptions) == 1


def test_a_limit_to_a_campaign_shows_only_its_part(app):
    shared = {"code_sets": [{"id": "shared"}]}
    apply(app, prize(code_set="shared"), code_sets=[{"id": "shared"}, {"id": "packs"}])
    apply(app, prize(code_set="shared"), id="autumn", **shared)
    app.code_sets.create("tickets")
    ours, theirs = app.draw(CAMPAIGN, "ann"), app.draw("autumn", "ann")
    [pack] = app.codes.issue("packs", user_id="ann")
    [ticket] = app.codes.issue("tickets", user_id="ann")
    for code in (ours.code, theirs.code, ticket):
        app.codes.redeem(code, user_id="ann")
    app.grant("autumn", "ann", "order")
    app.blocks.add("account", "ann", reason="cheated in autumn")
    limited = Caller("key", code_sets=("packs",), campaigns=(CAMPAIGN,))

    export, file = exported(app, "ann", caller=limited), app.player_file("ann", caller=limited)

    assert {code["code"] for code in export["codes"]} == {ours.code, pack}
    assert [use.code for use in file.uses] == [ours.code]
    assert (file.codes_in_all, file.uses_in_all) == (2, 1)
    for secret in ("autumn", theirs.code, ticket):
        assert secret not in f"{export} {file}"
