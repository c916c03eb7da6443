"""A URL with several hosts, and the edges of synchronous replication."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import text

from fairdraw import Fairdraw
from fairdraw.errors import Busy, OutcomeUnknown, SetupError
from fairdraw.storage import Storage, postgres
from tests.support.campaigns import CAMPAIGN, apply, prize
from tests.support.daemon import wait_until
from tests.support.postgres import Postgres
from tests.support.standby import Standby, failover_url

WAITING_COMMIT = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.fixture(scope="module")
def standby():
    """Of a primary that keeps quiet about warnings. Tests leave both running."""
    with (
        Postgres(fsync="off", client_min_messages="error") as primary,
        Standby(primary, synchronous=True) as standby,
    ):
        yield standby


@pytest.fixture
def app(standby):
    with Fairdraw(failover_url(standby.primary.create_database(), standby, standby.primary)) as app:
        apply(app, prize(code_set="vouchers"), code_sets=[{"id": "vouchers"}])
        yield app


@pytest.fixture
def without_standby(app, standby):
    """Runs work in a thread while the standby is away, and gives its future once its commit waits."""

    def start(work, *args, **options):
        if standby.running:
            standby.stop()
        pending = threads.submit(work, *args, **options)
        wait_until(lambda: pending.done() or standby.primary.query(WAITING_COMMIT), "the commit")
        return pending

    with ThreadPoolExecutor(1) as threads:
        yield start
        if not standby.running:
            standby.start()


def port_of(storage):
    return storage.read(lambda tx: tx.execute(text("SELECT inet_server_port()")).scalar())


def test_several_hosts_lead_to_the_writable_one_unless_the_url_says_otherwise(standby):
    both = failover_url(standby.url, standby, standby.primary)
    expected = {
        both: standby.primary.port,
        f"{both}?target_session_attrs=standby": standby.port,
        standby.url: standby.port,
    }
    for url, port in expected.items():
        with closing(Storage(url, pool_size=1)) as storage:
            assert port_of(storage) == port


def test_hosts_of_which_none_can_write_are_refused(standby):
    with pytest.raises(SetupError, match="read-only"):
        Fairdraw(failover_url(standby.url, standby, standby))


def test_silent_first_host_is_tried_only_once(standby):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{standby.primary.port}"
        url = f"postgresql://postgres@{hosts}/postgres?connect_timeout=2"
        with closing(Storage(url, pool_size=1)) as storage:
            for _ in range(3):
                assert port_of(storage) == standby.primary.port
                storage.backend.engine.dispose()

        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_draws_follow_a_switchover_and_ignore_the_old_primary_as_a_standby(own_postgres):
    with (
        Standby(own_postgres, synchronous=True) as standby,
        Fairdraw(failover_url(own_postgres.create_database(), own_postgres, standby)) as app,
    ):
        apply(app, prize(stock=1))
        won = app.draw(CAMPAIGN, "alice", "key")

        own_postgres.stop()
        with pytest.raises(Busy):
            app.draw(CAMPAIGN, "bob")
        (own_postgres.folder / "data" / "standby.signal").touch()
        own_postgres.start()
        standby.promote()

        assert app.draw(CAMPAIGN, "alice", "key") == won
        assert app.draw(CAMPAIGN, "bob").outcome == "lost"
        assert port_of(app.storage) == standby.port


@pytest.mark.parametrize("ending", ["pg_cancel_backend", "pg_terminate_backend"])
@pytest.mark.parametrize("work", ["draw", "redemption"])
def test_commit_that_the_standby_lacks_is_answered_neither_at_first_nor_on_a_retry(
    work, ending, app, standby, without_standby
):
    code = app.draw(CAMPAIGN, "bob").code
    attempt = {
        "draw": lambda: app.draw(CAMPAIGN, "alice", "key"),
        "redemption": lambda: app.codes.redeem(code, idempotency_key="key"),
    }[work]

    first = without_standby(attempt)
    standby.primary.query(f"SELECT {ending}(pid) FROM ({WAITING_COMMIT}) waiting")
    with pytest.raises(OutcomeUnknown):
        first.result()
    wait_until(lambda: not standby.primary.query(WAITING_COMMIT), "the first commit to end")
    stored = (app.campaigns.get(CAMPAIGN).draws, app.code_sets.get("vouchers").counts["redeemed"])
    assert stored == {"draw": (2, 0), "redemption": (1, 1)}[work]

    retry = without_standby(attempt)
    assert not retry.done()
    standby.start()

    assert retry.result() == attempt()
    assert (app.campaigns.get(CAMPAIGN).draws, app.code_sets.get("vouchers").counts["redeemed"]) == stored


def test_cancelled_wait_passes_for_a_success_once_the_protection_is_removed(
    app, standby, without_standby, monkeypatch
):
    monkeypatch.delattr(postgres._Connection, "commit")

    pending = without_standby(app.draw, CAMPAIGN, "alice")
    standby.primary.query(f"SELECT pg_cancel_backend(pid) FROM ({WAITING_COMMIT}) waiting")

    assert pending.result().outcome == "won"
