import pytest
from msgspec.structs import replace

from fairdraw import verify_audit
from fairdraw.access.actions import Caller
from fairdraw.errors import KeyReused, NotFound
from fairdraw.players import erasure
from fairdraw.players.handles import make_handle, user_id_of
from tests.players.zelda import ZELDA, holding, leave_traces
from tests.support.beacon import drawing, launch, seal_and_draw
from tests.support.campaigns import CAMPAIGN, all_rows, apply, draw_batch, outcomes, prize, sql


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
    chunks = erasure.chunks

    def renew_once_found(rows):
        if rows == [("account:ann",)]:
            app.blocks.add("account", "ann")
        return chunks(rows)

    monkeypatch.setattr(erasure, "chunks", renew_once_found)

    assert app.erase("ann").block_kept
    assert app.player_file("ann").block


def test_more_rows_than_one_transaction_takes_are_all_erased(app):
    app.code_sets.create("gifts")
    app.codes.issue("gifts", count=erasure.CHUNK_ROWS + 1, user_id=ZELDA)

    assert app.erase(ZELDA).rows == erasure.CHUNK_ROWS + 1
    assert holding(app, "zelda") == set()


def test_every_trace_goes(app, clock, tmp_path):
    leave_traces(app, clock, tmp_path)

    assert app.erase(ZELDA).warnings == []

    assert holding(app, "zelda") == set()
    assert sql(app, "SELECT count(answers) FROM claims UNION SELECT count(*) FROM player_handles") == [(0,)]
    assert app.check().problems == []


def test_her_name_leaves_a_redemption_of_her_code_that_named_no_customer(app):
    apply(app, prize(code_set="mugs"), code_sets=[{"id": "mugs", "uses": 3}])
    code = app.draw(CAMPAIGN, "ann").code
    app.codes.redeem(code, reference="Ann Lee", idempotency_key="till")
    app.codes.redeem(code, user_id="bob", reference="bob-order")

    app.erase("ann")
    assert holding(app, "Ann Lee") == set()
    app.codes.redeem(code, reference="Ann Lee")
    app.erase("ann")

    assert holding(app, "Ann Lee") == set()
    assert holding(app, "bob-order") == {"uses"}


def test_erasure_warns_of_what_is_owed_and_a_dry_run_changes_nothing(app, clock):
    launch(app, clock, prizes=[prize("bike", name="Bike")])
    win = app.draw(CAMPAIGN, "ann")
    for name, owner_only in (("own", True), ("tickets", False)):
        app.code_sets.create(name, owner_only=owner_only)
        app.codes.issue(name, 2, user_id="ann")
    before = all_rows(app)

    foreseen = app.erase("ann", dry_run=True).warnings

    assert all_rows(app) == before
    prize_owed, undrawn, own, tickets = foreseen
    assert f"“Bike” (win {win.id}) has not been delivered" in prize_owed
    assert "the drawing grand of spring is yet to be drawn" in undrawn
    assert own.startswith("unused codes that only they may use") and tickets.endswith(": 2")
    assert app.erase("ann").warnings == foreseen


def test_a_reserve_is_warned_of_until_the_prize_is_delivered(app, clock):
    launch(app, clock, drawing(reserves=1), prizes=[prize(odds="1/1000000000")])
    draw_batch(app, ["ann", "bob"])
    drawn = seal_and_draw(app, clock)
    reserve = drawn.reserves[0].user_id

    [warning] = app.erase(reserve, dry_run=True).warnings
    app.wins.fulfil(drawn.winners[0].win)

    assert "a reserve in the drawing grand" in warning
    assert app.erase(reserve, dry_run=True).warnings == []


def test_a_handle_names_no_one_in_the_database_and_ends_with_erasure(app):
    handle = make_handle(app.storage, ZELDA)
    assert user_id_of(app.storage, handle) == ZELDA
    assert holding(app, "zelda") == holding(app, handle) == set()

    app.erase(ZELDA)

    for dead in (handle, "x"):
        with pytest.raises(NotFound):
            user_id_of(app.storage, dead)
