"""The record of long jobs and exports, and requests that overlap under one idempotency key."""

import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psycopg
import pytest

from fairdraw import Fairdraw
from fairdraw.access.actions import Caller
from fairdraw.errors import FairdrawError, KeyReused
from fairdraw.rules.file import parse_toml
from tests.release.pinned import HERE, load, query
from tests.support.daemon import wait_until
from tests.support.server import run_cli

CAMPAIGN = """
id = "spring"
[[code_sets]]
id = "vouchers"
[[prizes]]
id = "voucher"
odds = "100%"
stock = 10
code_set = "vouchers"
"""
RETRIER = Caller("k1", "the same key")
WAITING = (
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)


def recorded(app):
    return [(action.key_id, action.operation, action.target) for action in app.actions().actions]


def overlap(url, first, second):
    """Run both, so that neither commits until each has looked for a stored answer and found none."""
    with ThreadPoolExecutor(2) as threads:
        with psycopg.connect(url) as holder:
            holder.execute("LOCK TABLE replays IN EXCLUSIVE MODE")  # it can be read, but not written
            futures = [threads.submit(first)]
            wait_until(lambda: query(url, WAITING) == [(1,)], "the first request to reach its end")
            futures.append(threads.submit(second))
            wait_until(lambda: query(url, WAITING) == [(2,)], "the second request to wait")
        return futures


@pytest.fixture
def shop(postgres_url):
    with Fairdraw(postgres_url) as app:
        app.campaigns.apply_toml(CAMPAIGN)
        yield app


def replace_code(app):
    return partial(app.codes.replace, app.draw("spring", "alice").code)


def edit_campaign(app):
    return partial(app.campaigns.apply, parse_toml(CAMPAIGN.replace("= 10\n", "= 20\n")), if_version=1)


def lift_block(app):
    app.blocks.add("account", "alice")
    return partial(app.blocks.remove, "account", "alice")


def remove_receiver(app):
    return partial(app.events.remove, app.events.add_stream().id)


def revoke_win(app):
    return partial(app.wins.revoke, app.draw("spring", "alice").id, "fraud", restock=True)


@pytest.mark.parametrize("prepare", [replace_code, edit_campaign, lift_block, remove_receiver, revoke_win])
def test_overlapping_requests_with_one_key_get_one_answer(shop, postgres_url, prepare):
    request = partial(prepare(shop), caller=RETRIER)
    first, second = overlap(postgres_url, request, request)
    assert second.result() == first.result()
    assert [key_id for key_id, _, _ in recorded(shop)].count("k1") == 1
    assert shop.check().ok


def test_an_overlapping_request_for_something_else_is_told_that_its_key_is_used(shop, postgres_url):
    request = partial(replace_code(shop), caller=RETRIER)
    first, second = overlap(postgres_url, request, partial(request, reason="another"))
    assert first.result().redeemable
    assert isinstance(second.exception(), KeyReused)


class Stopped(Exception):
    pass


def stop(*_):
    raise Stopped


def test_an_import_that_stops_halfway_is_recorded(app, tmp_path):
    file = tmp_path / "list.txt"
    file.write_text("12345678\n")
    with pytest.raises(Stopped):
        app.blocks.import_file(file, kind="account", progress=stop)
    app.code_sets.create("old", source="imported", length=8)
    with pytest.raises(Stopped):
        app.code_sets.import_file("old", file, progress=lambda phase, *_: phase == "storing" and stop())
    assert (len(app.blocks.list().blocks), app.code_sets.get("old").counts["ready"]) == (1, 1)
    assert [operation for _, operation, _ in recorded(app)] == [
        "code_set.import",
        "code_set.create",
        "block.import",
    ]


def test_an_export_that_stops_halfway_is_recorded(app):
    class BrokenPipe(io.BytesIO):
        write = stop

    app.campaigns.apply_toml(CAMPAIGN)
    with pytest.raises(Stopped):
        app.code_sets.export("vouchers", BrokenPipe())
    with pytest.raises(Stopped):
        app.export_wins("spring", BrokenPipe())
    assert recorded(app)[:2] == [("local", "win.export", "spring"), ("local", "code_set.export", "vouchers")]


def test_a_dry_run_a_refusal_and_a_retry_record_nothing(app, tmp_path):
    file = tmp_path / "list.txt"
    file.write_text("12345678\n")
    app.campaigns.apply_toml(CAMPAIGN)
    app.code_sets.create("old", source="imported", length=8)
    retried = [
        partial(app.blocks.import_file, file, kind="account", caller=RETRIER),
        partial(app.erase, "alice", caller=RETRIER),
    ]
    answers = [request() for request in retried]
    before = recorded(app)

    assert [request() for request in retried] == answers
    app.blocks.import_file(file, kind="account", dry_run=True)
    app.code_sets.import_file("old", file, dry_run=True)
    for refused in (
        partial(app.blocks.import_file, file, kind="ip"),
        partial(app.code_sets.export, "no-such-set", io.BytesIO()),
        partial(app.export_wins, "spring", io.BytesIO(), prize="no-such-prize"),
    ):
        with pytest.raises(FairdrawError):
            refused()
    assert recorded(app) == before


def test_recording_an_export_or_a_backup_migrates_nothing(sqlite_url, tmp_path):
    load(HERE / "0.1.0" / "faulty", "home", sqlite_url)
    run_cli(sqlite_url, tmp_path, "backup", "copy.db")
    with Fairdraw(sqlite_url) as app:
        app.export_wins("spring", io.BytesIO())
        assert recorded(app)[:2] == [("local", "win.export", "spring"), ("local", "database.backup", "home")]
    assert query(sqlite_url, "SELECT version_num FROM alembic_version") == [("0001",)]


def test_a_backup_stands_with_a_warning_when_it_cannot_be_recorded(tmp_path):
    own, home = tmp_path / "gala.db", tmp_path / "lost.db"
    load(HERE / "0.1.0" / "sqlite", "gala", f"sqlite:///{own}")
    env = {"FAIRDRAW_DATABASES": f"gala=sqlite:///{own}"}
    done = run_cli(f"sqlite:///{home}", tmp_path, "backup", "copy.db", "--database", "gala", env=env)
    assert "`fairdraw actions` will not list it" in done.stderr
    assert (tmp_path / "copy.db").exists()
    assert not home.exists()
