"""What pruning keeps and forgets when the clock jumps."""

from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from fairdraw import Fairdraw
from fairdraw.access import sessions
from fairdraw.access.sessions import FAILURES_MAX
from fairdraw.errors import OutOfCodes
from fairdraw.events import deliveries
from fairdraw.events.deliveries import DeliveryState
from fairdraw.guards.blocks import NewBlock, store_blocks
from fairdraw.server.jobs import prune
from fairdraw.server.live_statistics import Counts, commit_counts
from fairdraw.storage import pruning
from fairdraw.values.times import system_clock
from tests.support.campaigns import sql
from tests.support.clock import Running
from tests.support.daemon import wait_until

TABLES = ("replays", "guesses", "suspects", "pulses", "sessions", "blocks", "deliveries")
ALL = set(TABLES)
SHIFTED_CLOCK = """
import pathlib, time
true_ns, years = time.time_ns, pathlib.Path(__file__).with_name("years")
time.time_ns = lambda: true_ns() + int(years.read_text()) * 365 * 86_400 * 10**9
"""


def fill(app, clock, name="a"):
    """One row in every table that is pruned, as of now."""
    now, blob = clock(), f"x'{name.encode().hex()}'" if app.storage.backend.name == "sqlite" else f"'{name}'"
    sql(app, f"INSERT INTO replays VALUES ({blob}, {blob}, 'null', {now})")
    sql(app, f"INSERT INTO guesses VALUES ('{name}', 1, {now + 600_000})")
    sql(app, f"INSERT INTO suspects VALUES ('account:{name}', 'spring', {ord(name)}, 1, 1, {now}, 0, '{{}}')")
    columns = "receiver, id, event, state, since_ms, attempts"
    sql(
        app,
        f"INSERT INTO deliveries ({columns}) VALUES ('r', '{name}', '', {DeliveryState.DELIVERED:d}, {now}, 1)",
    )
    app.storage.write(lambda tx: commit_counts(tx, [{"spring": Counts()}]))
    app.storage.write(partial(sessions.open_session, name))
    block(app, clock, name, days=30)


def block(app, clock, name, **length):
    app.blocks.add("account", name, expires=datetime.fromtimestamp(clock() / 1000, UTC) + timedelta(**length))


def is_blocked(app, name):
    listed = name in [each.value for each in app.blocks.list().blocks]
    assert listed == bool(app.blocks.among([("account", name)]))
    return listed


def kept(app, server):
    """Prune as a server does, and name the tables that still have rows."""
    while prune(app.storage, server.time):
        pass

    def prune_deliveries(tx):
        deliveries.redate_delivered(tx, "r")
        for state, by_ms, _ in deliveries.stale_chunks(tx, "r", removed=False):
            deliveries.drop(tx, "r", state, by_ms)

    app.storage.write(prune_deliveries)
    return {table for table in TABLES if sql(app, f"SELECT 1 FROM {table}")}


@pytest.fixture
def server(app, clock):
    """One that has run for two months."""
    server = Running(app.storage, clock)
    for _ in range(2):
        server.run_for(days=30)
    return server


def test_each_table_forgets_after_its_own_time(app, clock, server):
    fill(app, clock)
    left = set(ALL)
    for wait, forgotten in [
        ({"minutes": 9}, set()),
        ({"minutes": 7}, {"guesses", "pulses"}),
        ({"hours": 12}, {"sessions"}),
        ({"hours": 12}, {"deliveries"}),
        ({"days": 28}, set()),
        ({"days": 1}, {"replays", "suspects"}),
        ({"days": 1}, {"blocks"}),
    ]:
        server.run_for(**wait)
        left -= forgotten
        assert kept(app, server) == left


@pytest.mark.parametrize("has_run", [True, False])
def test_restarts_under_a_clock_a_year_ahead_forget_nothing(app, clock, request, has_run):
    if has_run:
        request.getfixturevalue("server")
    fill(app, clock)
    clock.advance(days=365)
    for _ in range(3):
        restarted = Running(app.storage, clock)
        restarted.run_for(minutes=3)
        assert kept(app, restarted) == ALL
        clock.advance(days=365)

    clock.advance(days=-4 * 365)
    assert kept(app, Running(app.storage, clock)) == ALL
    assert is_blocked(app, "a")


def test_a_jump_that_lasts_ages_rows_only_by_the_time_that_servers_ran(app, clock, server):
    fill(app, clock)
    clock.advance(days=365)
    servers = [server, Running(app.storage, clock), Running(app.storage, clock)]
    for _ in range(29):
        clock.advance(days=1)
        for each in servers:
            each.monotonic_s += 86_400
            app.storage.write(each.time.note)
    assert kept(app, server) == {"replays", "suspects", "blocks"}

    server.run_for(days=2)
    assert kept(app, server) == set()


def test_a_clock_that_is_behind_for_a_while_costs_no_answer_and_no_block(app, clock, server):
    fill(app, clock)
    clock.advance(days=-365)
    kept(app, server)
    clock.advance(days=365)
    server.run_for(days=29)

    assert kept(app, server) >= {"replays", "suspects", "blocks"}
    assert is_blocked(app, "a")


def test_a_step_back_within_a_stop_shortens_a_new_block_by_that_step_at_most(app, clock, server):
    clock.advance(days=7)  # no server runs
    kept(app, server)
    block(app, clock, "a", days=10)
    clock.advance(days=-2)
    kept(app, server)
    clock.advance(days=2)

    clock.advance(days=8, seconds=-1)
    assert is_blocked(app, "a")
    clock.advance(seconds=1)
    assert not is_blocked(app, "a")


def test_what_was_written_a_year_ahead_lasts_its_usual_time(app, clock, server):
    clock.advance(days=365)
    fill(app, clock)
    kept(app, server)
    clock.advance(days=-365)
    assert kept(app, server) == ALL - {"pulses"}

    server.run_for(days=29)
    assert kept(app, server) == {"replays", "suspects", "blocks"}
    assert is_blocked(app, "a")
    server.run_for(days=1, minutes=1)
    assert not is_blocked(app, "a")
    server.run_for(days=1)
    assert kept(app, server) == set()


def test_a_jump_that_no_server_saw_revives_no_lifted_block_and_prolongs_no_automatic_one(app, clock, server):
    app.blocks.add("account", "lifted")
    clock.advance(days=365)
    app.blocks.remove("account", "lifted")
    automatic = NewBlock("account:bot", "", clock() + 3_600_000, automatic=True)
    app.storage.write(lambda tx: store_blocks(tx, [automatic]))
    clock.advance(days=-365)
    assert not is_blocked(app, "lifted")

    kept(app, server)
    assert is_blocked(app, "bot")
    server.run_for(minutes=61)
    assert not is_blocked(app, "bot")
    server.run_for(days=1)
    assert kept(app, server) == set()


def test_a_session_opened_a_year_ahead_ends_when_the_clock_is_right(app, clock):
    clock.advance(days=365)
    token = app.storage.write(partial(sessions.open_session, "a"))
    clock.advance(days=-365)
    assert app.storage.read(partial(sessions.key_id_of, token)) is None


def test_signing_in_a_year_ahead_signs_no_one_out(app, clock):
    token = app.storage.write(partial(sessions.open_session, "a"))
    clock.advance(days=365)
    app.storage.write(partial(sessions.open_session, "b"))
    clock.advance(days=-365)
    assert app.storage.read(partial(sessions.key_id_of, token)) == "a"


def test_many_rows_go_in_chunks_and_readings_are_bounded(app, clock, server):
    rows = ", ".join(f"('g{number}', 1, {clock()})" for number in range(pruning.CHUNK + 1))
    sql(app, f"INSERT INTO guesses VALUES {rows}")
    server.run_for(days=31)

    assert prune(app.storage, server.time)
    assert sql(app, "SELECT count(*) FROM guesses") == [(1,)]
    assert not prune(app.storage, server.time)
    assert sql(app, "SELECT count(*) FROM clock_readings") == [(1,)]


def test_waiting_cards_that_only_a_wrong_clock_expired_can_be_won_again(app, clock, server, tmp_path):
    cards = tmp_path / "cards.csv"
    cards.write_text("code,expires\nSOON,2027-05-10\nLATER,2027-12-01\nLAST,2027-12-02\n")
    app.code_sets.create("cards", source="partner")
    app.code_sets.import_file("cards", cards)
    clock.advance(days=365)
    server.run_for(minutes=1)
    with pytest.raises(OutOfCodes):
        app.codes.issue("cards")
    kept(app, server)
    assert app.code_sets.get("cards").counts["voided"] == 3

    clock.advance(days=-350)
    kept(app, server)

    assert app.codes.issue("cards") == ["LATER"]
    assert app.check().problems == []
    clock.set("2027-12-05")
    with pytest.raises(OutOfCodes):
        app.codes.issue("cards")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_server_that_starts_a_year_ahead_costs_no_answer_block_or_lock_out(database_url, serve, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SHIFTED_CLOCK)
    (years := tmp_path / "years").write_text("1")
    with Fairdraw(database_url) as app:
        app.code_sets.create("gifts", uses=3)
        [code] = app.codes.issue("gifts")
        first = app.codes.redeem(code, idempotency_key="once")
        block(app, system_clock, "a", days=30)
        sql(app, f"INSERT INTO sessions VALUES (x'00', 'last to be pruned', {2**50})")

        client = serve(database_url, env={"PYTHONPATH": str(tmp_path)}).client()
        wait_until(lambda: sql(app, f"SELECT 1 FROM sessions WHERE expires_ms < {2**50}"), "pruning")

        assert app.codes.redeem(code, idempotency_key="once") == first
        assert is_blocked(app, "a")
    for _ in range(FAILURES_MAX):
        assert client.post("/console/login", data={"key": "wrong"}).status_code == 401
    (tmp_path / "later").write_text("2")
    (tmp_path / "later").replace(years)
    assert client.post("/console/login", data={"key": "wrong"}).status_code == 429
