import pytest
from msgspec.structs import replace

from fairdraw import verify_audit
from fairdraw.access.actions import Caller
from fairdraw.errors import KeyReused
from fairdraw.players import erasure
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


def test_a_redemptions_reference_leaves_its_stored_answers_and_no_one_elses(app):
    app.code_sets.create("gifts", uses=9)
    [code] = app.codes.issue("gifts")
    held = app.codes.hold(code, user_id=ZELDA, reference="zelda-1", idempotency_key="a")
    app.codes.confirm(held.id)

    def redeem(user_id, reference):
        return app.codes.redeem(code, user_id=user_id, reference=reference, idempotency_key=reference)

    hers = redeem(ZELDA, "zelda-2")
    his = redeem("bob", "bob-1")

    assert app.erase(ZELDA).rows == 2

    assert holding(app, "zelda") == set()
    assert redeem(ZELDA, "zelda-2") == replace(hers, reference=None)
    assert redeem("bob", "bob-1") == his


def test_each_row_counts_once_and_players_with_like_names_are_left_alone(app):
    apply(app, prize(code_set="mugs"), code_sets=[{"id": "mugs"}])
    names = ["a_n", "ann", "A_N", "a_n2"]
    drawn = draw_batch(app, names)

    def fulfil_all():
        return [app.wins.fulfil(each.id, note='"user_id":"a_n"', caller=Caller("key", "k")) for each in drawn]

    first, *others = fulfil_all()

    assert app.erase("a_n").rows == 4  # the draw, its code, its state and the stored answer
    assert fulfil_all() == [replace(first, user_id=None, note=None), *others]
    assert app.erase("a_n").rows == 0


def test_a_block_that_is_renewed_after_the_search_is_kept(app, monkeypatch):
    app.blocks.add("account", "ann")
    app.blocks.remove("account", "ann")
    chunks = erasure._chunks

    def renew_once_found(rows):
        if rows == [("account:ann",)]:
            app.blocks.add("account", "ann")
        return chunks(rows)

    monkeypatch.setattr(erasure, "_chunks", renew_once_found)

    assert app.erase("ann").block_kept
    assert app.player_file("ann").block


def test_more_rows_than_one_transaction_takes_are_all_erased(app):
    app.code_sets.create("gifts")
    app.codes.issue("gifts", count=erasure.CHUNK_ROWS + 1, user_id=ZELDA)

    assert app.erase(ZELDA).rows == erasure.CHUNK_ROWS + 1
    assert holding(app, "zelda") == set()
