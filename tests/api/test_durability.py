"""An answer is on disk before it is sent."""

from concurrent.futures import ThreadPoolExecutor, wait

import psycopg
import pytest

from fairdraw.storage.pruning import RunningTime
from tests.api.shop import Shop, draw
from tests.support import require
from tests.support.daemon import wait_until
from tests.support.load import Load, draw_all, new_players

SYNC_DELAY_S = 2

ANSWER_BEFORE_COMMIT = """
from concurrent.futures import Future
from threading import Thread
from fairdraw.storage import Storage

write = Storage.write

def hasty_write(self, work):
    answer = Future()
    Thread(target=write, args=(self, lambda tx: answer.set_result(work(tx))), daemon=True).start()
    return answer.result()

Storage.write = hasty_write
"""
NEVER_SYNC = """
from fairdraw.storage import sqlite

sqlite._PRAGMAS = (*sqlite._PRAGMAS, "synchronous = OFF")
"""
HOLD_COMMITS = """
CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON draws DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION hold();
SELECT pg_advisory_lock(1);
"""
HELD_COMMITS = """
SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'
"""


def environment_with(sabotage, folder):
    """Makes the server run `sabotage` as it starts."""
    (folder / "sitecustomize.py").write_text(sabotage)
    return {"PYTHONPATH": str(folder)}


def test_answered_draws_survive_repeated_kills_under_load(own_shop, serve, cli):
    campaign, key = own_shop.new_campaign(odds="1/2", stock=200), own_shop.secrets["draw"]
    own_shop.close()  # with no connection left open, the server must recover SQLite's log itself
    server = serve(own_shop.url)
    answered, in_doubt = {}, []
    for _ in range(3):
        with Load(server.port, key, campaign, new_players(50_000)) as load:
            load.wait_for(150)
            server.kill()
        assert load.unanswered, "the kill came after the load had ended"
        answered |= load.drawn()
        in_doubt += [*load.unanswered, *(load.answers.keys() - answered.keys())]
        server.start()

    # A lost draw would be made again with the same roll, so count before replaying.
    assert len(answered) <= own_shop.campaigns.get(campaign).draws <= len(answered) + len(in_doubt)
    assert draw_all(server.port, key, campaign, list(answered)).drawn() == answered
    retried = draw_all(server.port, key, campaign, in_doubt).drawn()

    view = own_shop.campaigns.get(campaign)
    assert view.draws == len(answered) + len(in_doubt)
    assert view.prizes[0].given == sum(b'"won"' in body for body in (answered | retried).values()) <= 200
    assert cli("check").returncode == 0


@pytest.mark.parametrize(
    "sabotage", ["", ANSWER_BEFORE_COMMIT, NEVER_SYNC], ids=["intact", "answer_before_commit", "never_sync"]
)
def test_sqlite_answer_waits_for_the_sync_unless_sabotaged(sabotage, sqlite_url, serve, tmp_path):
    syncs = "fsync,fdatasync"
    strace = [require("strace", "apt-get install strace"), "-f", "--seccomp-bpf", "-o", tmp_path / "trace"]
    strace += ["-e", f"trace={syncs}", "-e", f"inject={syncs}:delay_exit={SYNC_DELAY_S * 10**6}"]
    with Shop(sqlite_url) as shop:
        campaign = shop.new_campaign()
        # Neither the server's first reading of the clock nor its trial write may delay the draw.
        shop.storage.write(RunningTime().note)
        server = serve(sqlite_url, prefix=strace, env=environment_with(sabotage, tmp_path))
        shop.storage.write(lambda tx: None)

        response = draw(server.client(shop.secrets["draw"]), campaign, "alice")

    assert response.status_code == 200
    answered_early = response.elapsed.total_seconds() < SYNC_DELAY_S
    assert answered_early == bool(sabotage)


@pytest.mark.parametrize("sabotage", ["", ANSWER_BEFORE_COMMIT], ids=["intact", "answer_before_commit"])
def test_postgresql_answer_waits_for_the_commit_unless_sabotaged(sabotage, postgres_url, serve, tmp_path):
    with (
        Shop(postgres_url) as shop,
        ThreadPoolExecutor(1) as pool,
        psycopg.connect(postgres_url, autocommit=True) as holder,
    ):
        campaign = shop.new_campaign()
        server = serve(postgres_url, env=environment_with(sabotage, tmp_path))
        holder.execute(HOLD_COMMITS)

        pending = pool.submit(draw, server.client(shop.secrets["draw"]), campaign, "alice")
        wait_until(lambda: holder.execute(HELD_COMMITS).fetchone()[0], "the commit to be held", 10)
        answered_early = bool(wait([pending], timeout=1).done)
        assert shop.campaigns.get(campaign).draws == 0
        holder.execute("SELECT pg_advisory_unlock(1)")

        assert pending.result().status_code == 200
    assert answered_early == bool(sabotage)
