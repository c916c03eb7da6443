import pytest

from fairdraw import verify_audit
from fairdraw.access.actions import Caller
from fairdraw.errors import KeyReused
from tests.support.campaigns import CAMPAIGN, all_rows, apply, draw_batch, outcomes, prize

ZELDA = 'zelda "100%" 春'


def holding(app, word):
    return {table for table, rows in all_rows(app).items() if word in str(rows)}


def test_erasing_leaves_no_personal_data_and_resets_no_limit(app, tmp_path):
    sets = {"code_sets": [{"id": "mugs"}], "exchanges": [{"code_set": "mugs"}]}
    apply(app, prize(code_set="mugs"), limits={"draws_per_user": 1}, **sets)
    app.grant(CAMPAIGN, ZELDA, "zelda-order")
    first, second, _ = draw_batch(app, [ZELDA, ZELDA, "bob"])
    app.exchange(CAMPAIGN, ZELDA, app.codes.issue("mugs", user_id=ZELDA, idempotency_key="k")[0], "k")
    app.draw(CAMPAIGN, ZELDA, "k")
    app.wins.fulfil(first.id, note="to zelda's house", caller=Caller("key", "k"))
    app.wins.revoke(second.id, "zelda cheated", caller=Caller("key", "k"))
    app.blocks.add("account", ZELDA, caller=Caller("key", "k"))
    file = app.player_file(ZELDA)
    [part] = file.campaigns
    assert file.block and [win.status for win in part.wins] == ["pending", "revoked", "fulfilled"]
    assert (part.grants[1].reference, part.summary.draws_made) == ("zelda-order", 3)

    assert app.erase(ZELDA).block_kept
    assert holding(app, "zelda") == {"blocks"}
    app.blocks.remove("account", ZELDA)
    app.wins.revoke(first.id, "zelda again")
    assert not app.erase(ZELDA).block_kept

    assert holding(app, "zelda") == set()
    assert holding(app, "bob") == {"draws", "codes"}
    assert app.wins.fulfil(first.id, note="to zelda's house", caller=Caller("key", "k")).user_id is None
    assert app.grant(CAMPAIGN, ZELDA, "zelda-order").draws_left == 0
    assert outcomes(draw_batch(app, [ZELDA])) == ["draws_per_user"]
    assert app.check().problems == []
    app.campaigns.close(CAMPAIGN)
    app.export_audit(CAMPAIGN, tmp_path / "audit.jsonl")
    assert verify_audit(tmp_path / "audit.jsonl").draws == 4


def test_reused_idempotency_key_erases_no_one(app):
    apply(app)
    draw_batch(app, ["alice", "bob"])
    caller = Caller("key", "k")
    assert app.erase("alice", caller=caller) == app.erase("alice", caller=caller)
    with pytest.raises(KeyReused):
        app.erase("bob", caller=caller)
    assert [win.user_id for win in app.wins.all(CAMPAIGN)] == [None, "bob"]
