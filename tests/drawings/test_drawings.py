"""A drawing from its first ticket to its picks."""

from datetime import timedelta

import pytest

from fairdraw import FairdrawError, verify_audit
from fairdraw.drawings import entrants, sealing
from fairdraw.rules import tickets
from fairdraw.rules.file import parse_rules
from tests.codes.till import refused
from tests.support.beacon import DRAWING, ROUND, SIGNATURES, closes, drawing, due, launch, seal, seal_and_draw
from tests.support.campaigns import CAMPAIGN, apply, draw_batch, log_types, players, prize, sql

CAR_AND_HATS = ({"id": "car"}, {"id": "hat", "count": 2})


def audited(app, tmp_path):
    assert app.check().problems == []
    app.campaigns.close(CAMPAIGN)
    app.export_audit(CAMPAIGN, tmp_path / "audit.jsonl")
    return verify_audit(tmp_path / "audit.jsonl")


def test_winners_and_reserves_are_one_list_that_the_proof_and_the_audit_both_give(
    app, clock, tmp_path, monkeypatch
):
    monkeypatch.setattr(entrants, "CHUNK", 7)
    monkeypatch.setattr(sealing, "PAGES_A_WRITE", 3)
    monkeypatch.setattr(tickets, "PAGE_ENTRANTS", 2)
    monkeypatch.setattr(tickets, "SPOOL_BYTES", 2_000)
    launch(app, clock, drawing(*CAR_AND_HATS, reserves=2))
    draw_batch(app, players(600) + players(10))
    opened = app.drawings.get(CAMPAIGN, DRAWING)
    assert (opened.state, opened.round, opened.entrants, opened.tickets) == ("open", ROUND, 600, 610)

    drawn = seal_and_draw(app, clock)

    assert (drawn.state, drawn.entrants, drawn.tickets, drawn.sealed_late) == ("drawn", 600, 610, False)
    assert [winner.prize for winner in drawn.winners] == ["car", "hat", "hat"]
    assert len({each.user_id for each in drawn.winners + drawn.reserves} & set(players(600))) == 5
    app.drawings.export(CAMPAIGN, DRAWING, tmp_path / "proof.jsonl.gz")
    proof = verify_audit(tmp_path / "proof.jsonl.gz", digest=drawn.digest)
    assert [winner.alias for winner in proof.winners] == [winner.alias for winner in drawn.winners]
    assert proof.reserves == [reserve.alias for reserve in drawn.reserves]
    assert [each.digest for each in audited(app, tmp_path).drawings] == [drawn.digest]


def test_only_unblocked_draws_inside_its_window_are_a_drawings_tickets(app, clock, tmp_path):
    week = drawing(id="week", round=1000, opens=closes(1000) - timedelta(days=1))
    launch(app, clock, week, drawing(tickets="per_player"), when_blocked="no_prize")
    app.blocks.add("account", "bot")
    app.draw(CAMPAIGN, "early")
    for moment, player in ((week["opens"], "ann"), (closes(1000) - timedelta(milliseconds=1), "ann")):
        clock.set(moment.isoformat())
        app.draw(CAMPAIGN, player)
        app.draw(CAMPAIGN, "bot")
    clock.set(closes(1000).isoformat())
    app.draw(CAMPAIGN, "late")

    weekly = seal_and_draw(app, clock, "week", 1000)
    final = seal_and_draw(app, clock)

    assert (weekly.entrants, weekly.tickets, weekly.winners[0].user_id) == (1, 2, "ann")
    assert (final.entrants, final.tickets) == (3, 3)
    assert len(audited(app, tmp_path).drawings) == 2


def test_prizes_beyond_the_entrants_stay_unawarded(app, clock):
    launch(app, clock, drawing(*CAR_AND_HATS))
    draw_batch(app, ["ann", "bob"])

    drawn = seal_and_draw(app, clock)

    assert [(each.id, each.unawarded) for each in drawn.prizes] == [("car", 0), ("hat", 1)]
    assert drawn.reserves == []


def test_a_drawing_gives_what_an_instant_prize_has_left(app, clock, tmp_path):
    mug = prize(name="Mug", stock=5, per_user=1)
    launch(app, clock, drawing({"id": "rest", "leftover_of": "mug"}), prizes=[mug], ends=closes())
    won = [app.draw(CAMPAIGN, player) for player in players(4)]
    app.wins.revoke(won[0].id, "fraud", restock=True)

    drawn = seal_and_draw(app, clock)

    assert [(each.name, each.count) for each in drawn.prizes] == [("Mug", 2)]
    assert len(drawn.winners) == 2
    assert audited(app, tmp_path).drawings[0].drawn


def test_each_step_waits_for_the_one_before_and_is_taken_once(app, clock, tmp_path):
    launch(app, clock)
    app.draw(CAMPAIGN, "ann")
    assert "takes entries until" in str(refused(app.drawings.seal, CAMPAIGN, DRAWING))
    assert "not sealed" in str(refused(app.drawings.draw, CAMPAIGN, DRAWING, SIGNATURES[ROUND]))
    assert "not sealed" in str(refused(app.drawings.export, CAMPAIGN, DRAWING, tmp_path / "proof"))
    assert "not yet drawn" in str(refused(app.campaigns.close, CAMPAIGN))
    assert seal(app, clock) == seal(app, clock)
    assert "not yet drawn" in str(refused(app.campaigns.close, CAMPAIGN))

    assert seal_and_draw(app, clock) == app.drawings.draw(
        CAMPAIGN, DRAWING, f' "{SIGNATURES[ROUND].upper()}"\n'
    )

    assert log_types(app)[-4:] == ["close_drawing", "seal", "beacon", "pick"]


def test_a_campaign_closes_over_a_drawing_that_no_one_entered(app, clock, tmp_path):
    launch(app, clock)

    assert audited(app, tmp_path).drawings == []
    assert refused(seal, app, clock).reason == "not_open"


@pytest.mark.parametrize("signature", [SIGNATURES[1000], "c0" + "00" * 47, "ab" * 48, "ab" * 32, ""])
def test_any_but_the_rounds_own_signature_changes_nothing(app, clock, signature):
    launch(app, clock)
    app.draw(CAMPAIGN, "ann")
    sealed = seal(app, clock)

    assert f"round {ROUND}" in str(refused(app.drawings.draw, CAMPAIGN, DRAWING, signature))
    assert app.drawings.get(CAMPAIGN, DRAWING) == sealed


def test_a_clock_set_back_after_the_close_lets_no_ticket_in(app, clock, tmp_path, monkeypatch):
    launch(app, clock)
    app.draw(CAMPAIGN, "ann")

    def slip_in(storage, stored):
        clock.advance(days=-1)
        app.draw(CAMPAIGN, "late")
        return entrants.list_entrants(storage, stored)

    monkeypatch.setattr(sealing, "list_entrants", slip_in)
    assert seal_and_draw(app, clock).entrants == 1
    assert audited(app, tmp_path).draws == 2


def test_a_seal_that_crashes_or_comes_late_gives_the_same_digest_and_says_that_it_was_late(
    app, clock, monkeypatch
):
    launch(app, clock)
    draw_batch(app, players(20))
    crashed = []

    def crash(campaign_id, drawing_id, seal, caller, tx):
        crashed.append(seal.digest)
        raise FairdrawError("the power failed")

    with monkeypatch.context() as failing:
        failing.setattr(sealing, "_log_seal", crash)
        refused(seal, app, clock)
    clock.set(due().isoformat())

    sealed = app.drawings.seal(CAMPAIGN, DRAWING)

    assert ([sealed.digest], sealed.sealed_late) == (crashed, True)


LATER = closes() + timedelta(days=1)
FORBIDDEN_EDITS = {
    "drawings": {"drawings": []},
    "drawings[0].closes": {"ends": LATER},
    "drawings[0].opens": {"opens": closes() - timedelta(days=1)},
    "drawings[0].wait_minutes": {"wait_minutes": 61},
    "drawings[0].tickets": {"tickets": "per_player"},
    "drawings[0].reserves": {"reserves": 4},
    "drawings[0].prizes (gone)": {"prizes": CAR_AND_HATS[:1]},
    "drawings[0].prizes (fewer)": {"prizes": [{"id": "car"}, {"id": "hat"}]},
    "drawings[0].prizes (ranks)": {"prizes": CAR_AND_HATS[::-1]},
}


def edit(app, ends=None, drawings=None, **keys):
    edited = {"id": DRAWING, "prizes": CAR_AND_HATS, **keys}
    return apply(app, prize(), ends=ends or closes(), drawings=[edited] if drawings is None else drawings)


@pytest.mark.parametrize("field", FORBIDDEN_EDITS)
def test_an_edit_that_could_steer_a_drawing_is_free_until_its_first_ticket(app, clock, field):
    clock.set("2023-08-20T12:00Z")
    edit(app, **FORBIDDEN_EDITS[field])
    edit(app)
    app.draw(CAMPAIGN, "ann")

    [fault] = refused(edit, app, **FORBIDDEN_EDITS[field]).faults

    assert fault.field == field.split()[0]
    assert app.campaigns.get(CAMPAIGN).version == 2


def test_prizes_and_reserves_may_grow_until_the_close(app, clock, tmp_path):
    clock.set("2023-08-20T12:00Z")
    edit(app)
    app.draw(CAMPAIGN, "ann")
    grown = {"prizes": [{"id": "house"}, *CAR_AND_HATS], "reserves": 9, "closes": closes(), "ends": LATER}
    edit(app, **grown)
    clock.set(closes().isoformat())

    for late in ({"reserves": 10}, {"prizes": [{"id": "house", "name": "Hut"}, *CAR_AND_HATS]}):
        assert "close" in str(refused(edit, app, **grown | late))

    assert seal_and_draw(app, clock).winners[0].prize == "house"
    assert audited(app, tmp_path).drawings[0].drawn


def test_a_drawing_that_is_added_can_reach_neither_past_draws_nor_a_known_round(app, clock):
    clock.set("2023-08-25T12:00Z")
    apply(app, prize())
    app.draw(CAMPAIGN, "ann")

    for added, field in ((drawing(), "opens"), (drawing(round=42), "closes")):
        [fault] = refused(apply, app, prize(), drawings=[added]).faults
        assert fault.field == f"drawings[0].{field}"

    apply(app, prize(), drawings=[drawing(opens="2023-08-26")])
    assert app.drawings.get(CAMPAIGN, DRAWING).entrants == 0


def test_a_campaign_may_have_a_drawing_and_no_instant_prize(app, clock, tmp_path):
    clock.set("2023-08-20T12:00Z")
    app.campaigns.apply(parse_rules({"id": CAMPAIGN, "drawings": [drawing()]}))

    assert app.draw(CAMPAIGN, "ann").outcome == "lost"

    assert seal_and_draw(app, clock).winners[0].user_id == "ann"
    assert audited(app, tmp_path).draws == 1


DAMAGE = {
    "UPDATE drawings SET round = 1": "disagrees with its log in round",
    "UPDATE drawings SET signature = NULL": "disagrees with its log in signature",
    "DELETE FROM drawings": "not those of its rules",
    "DELETE FROM ticket_pages WHERE first_ticket = 0": "does not give its digest",
    "UPDATE picks SET prize = 'car'": "other winners or reserves",
    "DELETE FROM picks WHERE place = 3": "other winners or reserves",
    "INSERT INTO entrants (campaign, drawing, digest, player, tickets) "
    "SELECT campaign, drawing, player, player, 1 FROM picks": "other imported tickets",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_check_finds_a_stored_drawing_that_its_log_does_not_give(app, clock, damage):
    launch(app, clock)
    draw_batch(app, players(4))
    seal_and_draw(app, clock)

    assert sql(app, damage)

    assert DAMAGE[damage] in "\n".join(app.check().problems)


def test_a_signature_may_be_pasted_with_its_key_and_times_are_in_the_campaigns_zone(app, clock):
    launch(app, clock, timezone="Europe/Berlin", starts="2023-08-01")
    assert seal(app, clock).opens.tzname() == "CEST"

    assert "CEST" in str(refused(app.drawings.draw, CAMPAIGN, DRAWING, SIGNATURES[42]))
    drawn = app.drawings.draw(CAMPAIGN, DRAWING, f'  "signature": "{SIGNATURES[ROUND]}",\n')
    assert drawn.signature == SIGNATURES[ROUND]
