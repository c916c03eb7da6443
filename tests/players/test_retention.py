from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice

import pytest

from fairdraw import Fairdraw
from fairdraw.access.actions import LOCAL
from fairdraw.errors import SetupError
from fairdraw.players import personal
from fairdraw.players.retention import rules
from fairdraw.players.retention.periods import Periods
from fairdraw.players.retention.sweep import Sweep
from fairdraw.server.retention import begin_sweep
from fairdraw.settings import Settings
from tests.codes.till import refused
from tests.players.zelda import ZELDA, enter, exported, holding, leave_traces
from tests.support.beacon import ROUND, SIGNATURES, drawing, launch, seal_and_draw
from tests.support.campaigns import CAMPAIGN, all_rows, apply, draw_batch, outcomes, players, prize, sql
from tests.support.clock import Clock, Running
from tests.support.daemon import wait_until
from tests.support.wins import assert_audited

VOUCHERS = {"code_sets": [{"id": "mugs"}]}


@pytest.fixture(autouse=True)
def periods(monkeypatch):
    monkeypatch.setenv("FAIRDRAW_RETENTION_DAYS", "40")
    monkeypatch.setenv("FAIRDRAW_WINNER_RETENTION_DAYS", "400")


def after(app, clock, **duration):
    clock.advance(**duration)
    return app.apply_retention()


def winners(app):
    return [win.user_id for win in app.wins.all(CAMPAIGN)]


def finish(sweep):
    for _ in sweep.steps():
        pass
    return sweep


@pytest.fixture
def rows_read(monkeypatch):
    """How many rows each step of each rule has read."""
    read = []
    for rule in rules.RULES:

        def counting(*args, judge=rule.judge):
            places = judge(*args)
            read.append(len(places))
            return places

        monkeypatch.setattr(rule, "judge", counting)
    return read


def test_all_that_is_declared_goes_in_its_time_and_a_winners_record_last(app, clock, tmp_path):
    leave_traces(app, clock, tmp_path)
    declared = {each.table.name for each in (*personal.COLUMNS, *personal.ROWS)}

    young = after(app, clock, days=10)
    ordinary = after(app, clock, days=31)

    assert young.removed == {}
    assert holding(app, "zelda") == {"draws", "picks", "win_states", "codes", "uses"}
    assert holding(app, "zelda-order") == holding(app, "zelda-booking") == set()
    assert app.wins.get(app.player_file(ZELDA).campaigns[0].wins[-1].id, with_answers=True).answers

    last = after(app, clock, days=360)

    assert holding(app, "zelda") == set()
    assert {*ordinary.removed, *last.removed} == declared | {"replays"}
    assert sql(app, "SELECT count(answers) FROM claims") == [(0,)]
    assert_audited(app, tmp_path)


def test_a_dry_run_counts_what_a_run_removes_and_changes_nothing(app, clock, tmp_path):
    leave_traces(app, clock, tmp_path)
    app.code_sets.create("words", uses=99)
    [word] = app.codes.issue("words")
    for name in players(rules.USES_WITH_CODE_MAX + 2):
        app.codes.redeem(word, user_id=name)
    clock.advance(days=500)
    before = all_rows(app)

    foreseen = app.apply_retention(dry_run=True)

    assert all_rows(app) == before
    assert app.apply_retention() == foreseen
    assert holding(app, "player-") == set()
    assert app.apply_retention().removed == {}
    recorded = [each.detail for each in app.actions().actions if each.operation == "player.retention"]
    assert recorded == ["winners: 400 days; others: 40 days"]


def test_what_has_no_period_is_kept(app, clock):
    apply(app, prize(code_set="mugs"), **VOUCHERS)
    app.grant(CAMPAIGN, "annie", "bob-order")
    app.draw(CAMPAIGN, "annie")
    clock.advance(days=9000)

    app.periods = Periods(None, None)
    with pytest.raises(SetupError, match="no retention period is set"):
        app.apply_retention()
    app.periods = Periods(40, None)

    assert app.apply_retention().removed == {"grants": 1}
    assert holding(app, "annie") == {"draws", "codes"}
    with pytest.raises(SetupError, match="at least FAIRDRAW_RETENTION_DAYS"):
        Fairdraw(settings=Settings(retention_days=40, winner_retention_days=39))


def test_an_undelivered_prize_keeps_its_winner_until_a_period_after_delivery(app, clock, tmp_path):
    prizes = [prize("bike", stock=1, odds="100%"), {"id": "mug", "consolation": True, "code_set": "mugs"}]
    apply(app, *prizes, limits={"draws_per_user": 1}, **VOUCHERS)
    bike, voucher = app.draw(CAMPAIGN, "annie"), app.draw(CAMPAIGN, "bob")

    assert after(app, clock, days=401).needed == 1
    assert winners(app) == ["annie", None]
    assert app.codes.redeem(voucher.code).status == "redeemed"
    app.wins.fulfil(bike.id)
    after(app, clock, days=399)
    assert winners(app) == ["annie", None]
    after(app, clock, days=1)

    assert winners(app) == [None, None]
    assert outcomes(draw_batch(app, ["annie", "bob"])) == ["draws_per_user"] * 2
    assert_audited(app, tmp_path)


def test_a_win_can_still_be_claimed(app, clock):
    apply(app, prize(code_set="mugs", claim_fields=["address"]), **VOUCHERS)
    win = app.draw(CAMPAIGN, "annie")
    after(app, clock, days=500)

    app.wins.claim(win.id, "annie", {"address": "Leeds"})
    after(app, clock, days=500)

    assert app.wins.get(win.id, with_answers=True).answers == {"address": "Leeds"}


def test_tickets_wait_for_their_drawing_and_reserves_for_its_prizes(app, clock, tmp_path, rows_read):
    launch(app, clock, drawing(reserves=2), prizes=[prize(code_set="mugs", stock=1)], **VOUCHERS)
    draw_batch(app, ["player-1", "player-2"])
    enter(app, tmp_path, "player-3")
    assert after(app, clock, days=500).removed == {"codes": 1}
    rows_read.clear()
    assert after(app, clock, days=2).removed == {}
    assert sum(rows_read) == 0, "tickets are not read again while their drawing waits"

    app.drawings.seal(CAMPAIGN, "grand")
    drawn = app.drawings.draw(CAMPAIGN, "grand", SIGNATURES[ROUND])
    assert {each.user_id for each in (*drawn.winners, *drawn.reserves)} == {
        "player-1",
        "player-2",
        "player-3",
    }
    assert after(app, clock, days=500).needed == 3
    assert holding(app, "player-") == {"picks"}
    app.wins.revoke(drawn.winners[0].win, "unreachable")
    [heir] = app.drawings.get(CAMPAIGN, "grand").winners
    assert heir.user_id == drawn.reserves[0].user_id
    app.wins.fulfil(heir.win, note="player-note")

    assert after(app, clock, days=1).removed == {"picks": 1}
    after(app, clock, days=400)
    assert holding(app, "player-") == set()
    assert_audited(app, tmp_path)


def test_a_drawn_week_loses_its_tickets_while_the_next_keeps_its_own(app, clock):
    later = drawing(id="final", opens="2023-09-01", closes="2030-01-01")
    launch(app, clock, drawing(reserves=0), later, prizes=[prize(code_set="mugs")], **VOUCHERS)
    draw_batch(app, ["early-1", "early-2"])
    seal_and_draw(app, clock)
    clock.set("2023-09-02")
    app.draw(CAMPAIGN, "late")

    after(app, clock, days=500)

    assert sql(app, "SELECT user_id FROM draws WHERE user_id IS NOT NULL") == [("late",)]


@pytest.mark.parametrize("uses", [1, rules.USES_WITH_CODE_MAX + 1], ids=["few", "many"])
def test_a_code_for_its_owner_works_on_and_then_loses_them(app, clock, uses):
    app.code_sets.create("own", owner_only=True, uses=uses + 1)
    [code] = app.codes.issue("own", user_id="annie")
    for _ in range(uses):
        app.codes.redeem(code, user_id="annie")

    assert after(app, clock, days=100).removed == {}
    assert app.check().problems == []
    assert refused(app.codes.redeem, code, user_id="bob").reason == "wrong_owner"
    app.codes.redeem(code, user_id="annie")
    after(app, clock, days=40)

    assert holding(app, "annie") == set()
    assert app.check().problems == []


def test_a_live_ticket_keeps_its_seat_and_a_used_word_its_limit(app, clock):
    app.code_sets.create("tickets", expires="2027-12-31")
    [ticket] = app.codes.issue("tickets", user_id="annie", metadata={"seat": "12A"})
    app.code_sets.create("words", uses=9, uses_per_user=1)
    [word] = app.codes.issue("words")
    app.codes.redeem(word, user_id="bob")

    after(app, clock, days=100)

    assert app.codes.check(ticket).metadata == {"seat": "12A"}
    assert holding(app, "bob") == set()
    assert refused(app.codes.redeem, word, user_id="bob").reason == "limit_reached"
    after(app, clock, days=300)
    assert holding(app, "12A") == set()


def test_rows_that_gain_personal_data_after_a_pass_are_found(app, clock, tmp_path):
    app.code_sets.create("gifts", source="imported", uses=99)
    (tmp_path / "ready.txt").write_text("123456789012\n123456789013\n")
    app.code_sets.import_file("gifts", tmp_path / "ready.txt")
    [word] = app.codes.issue("gifts")
    apply(app)
    after(app, clock, days=50)
    app.codes.redeem(word, reference="ann-order")
    app.codes.issue("gifts", user_id="annie")
    app.grant(CAMPAIGN, "annie", "ann-grant")

    assert after(app, clock, days=39).removed == {}
    assert after(app, clock, days=1).removed == {"codes": 1, "grants": 1, "uses": 1}


def test_a_standing_block_stays(app, clock):
    apply(app)
    app.blocks.add("account", "annie")

    after(app, clock, days=500)

    assert holding(app, "account:ann") == {"blocks"}
    assert app.player_file("annie").block


def test_steps_are_bounded_and_what_is_done_is_not_read_again(app, clock, rows_read):
    apply(app, prize(code_set="mugs"), **VOUCHERS)
    for won in draw_batch(app, players(rules.STEP_ROWS * 2 + 1))[:3]:
        app.wins.fulfil(won.id)
    app.code_sets.void("mugs")
    clock.advance(days=401)
    interrupted = Sweep(app.storage, app.periods, clock(), LOCAL)
    list(islice(interrupted.steps(), 2))

    rest = app.apply_retention()

    assert (
        0
        < rest.removed["draws"]
        == rules.STEP_ROWS * 2 + 1 - interrupted.removed["draws"]
        <= rules.STEP_ROWS * 2
    )
    assert max(rows_read) == rules.STEP_ROWS
    after(app, clock, days=50)  # which reads the record of the removal
    rows_read.clear()
    after(app, clock, days=1000)
    assert sum(rows_read) == 0


def test_again_finds_a_note_that_came_after_its_win_was_done_with(app, clock):
    apply(app, prize(code_set="mugs"), **VOUCHERS)
    win = app.draw(CAMPAIGN, "annie")
    after(app, clock, days=400)
    app.wins.revoke(win.id, "ann cheated")
    clock.advance(days=400)

    assert app.apply_retention(again=True).removed == {"win_states": 1}


def test_servers_that_sweep_at_once_repeat_and_miss_nothing(app, database_url, clock):
    count = rules.STEP_ROWS * 3
    apply(app, prize(code_set="mugs"), **VOUCHERS)
    draw_batch(app, players(count))
    clock.advance(days=401)

    with ExitStack() as stack, ThreadPoolExecutor(3) as threads:
        apps = [stack.enter_context(Fairdraw(database_url, clock=clock)) for _ in range(3)]
        done = list(threads.map(lambda each: each.apply_retention(), apps))

    assert sum(each.removed.get("draws", 0) for each in done) == count
    assert holding(app, "player-") == set()


def test_a_span_that_another_server_has_taken_is_left_to_it(app, clock, rows_read):
    apply(app, prize(code_set="mugs"), **VOUCHERS)
    draw_batch(app, players(rules.STEP_ROWS * 4))
    clock.advance(days=401)
    slow = Sweep(app.storage, Periods(None, 400), clock(), LOCAL).steps()
    next(slow)
    finish(Sweep(app.storage, Periods(None, 400), clock(), LOCAL))
    spans = all_rows(app)["retention_spans"]
    rows_read.clear()

    list(slow)

    assert sum(rows_read) == rules.STEP_ROWS
    assert all_rows(app)["retention_spans"] == spans


def test_a_code_that_revives_between_the_read_and_the_write_keeps_its_owner(app, clock, monkeypatch):
    app.code_sets.create("own", owner_only=True)
    [code] = app.codes.issue("own", user_id="annie")
    use = app.codes.redeem(code, user_id="annie")
    # The record is written between the two.
    monkeypatch.setattr(Sweep, "_record", lambda _: app.codes.rollback(use.id))

    after(app, clock, days=100)

    assert app.codes.redeem(code, user_id="annie").status == "redeemed"


def test_a_server_doubts_a_clock_that_jumps_ahead(app, clock):
    apply(app)
    app.grant(CAMPAIGN, "annie", "ann-order")
    server = Running(app.storage, clock)

    def sweep():
        return finish(begin_sweep(app.periods, app.storage, server.time)).removed

    clock.advance(days=365)
    assert sweep() == {}
    server.run_for(days=6)
    assert sweep() == {}
    clock.advance(days=-365)
    server.run_for(days=33)
    assert sweep() == {}
    server.run_for(days=2)
    assert sweep() == {"grants": 1}


def test_a_running_server_removes_old_data_by_itself(database_url, serve):
    with Fairdraw(database_url, clock=Clock("2020-01-01")) as earlier:
        apply(earlier, prize(code_set="mugs"), **VOUCHERS)
        earlier.draw(CAMPAIGN, "annie")

        serve(database_url, env={"FAIRDRAW_WINNER_RETENTION_DAYS": "400"})

        wait_until(lambda: not holding(earlier, "annie"), "the removal")
        assert earlier.actions().actions[0].key_id == "server"


def test_a_campaigns_own_database_is_swept_and_exported_too(sqlite_url, tmp_path, clock, monkeypatch):
    monkeypatch.setenv("FAIRDRAW_DATABASES", f"giant=sqlite:///{tmp_path / 'giant.db'}")
    with Fairdraw(sqlite_url, clock=clock) as app:
        apply(app, prize(code_set="mugs"), database="giant", **VOUCHERS)
        won = app.draw(CAMPAIGN, "annie")
        assert [code["code"] for code in exported(app, "annie")["codes"]] == [won.code]

        assert after(app, clock, days=400).removed == {"codes": 1, "draws": 1}

        assert app.actions().actions[0].operation == "player.retention"
        assert app.check().problems == []
