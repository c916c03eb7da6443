"""Two servers behind PgBouncer in transaction mode, with fewer connections than they hold."""

import json
from collections import Counter
from contextlib import suppress

import psycopg
import pytest

from fairdraw import Fairdraw
from fairdraw.audit.verify import verify_audit
from fairdraw.errors import Busy
from tests.api.shop import Shop
from tests.support.campaigns import CAMPAIGN, apply
from tests.support.daemon import wait_until
from tests.support.load import Load, new_players
from tests.support.pgbouncer import PgBouncer

LEFT_IN_THE_SESSION = """
SELECT name FROM pg_prepared_statements
UNION ALL SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'client_encoding')
UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
"""


def test_two_servers_keep_every_promise_through_the_pooler(
    postgres, postgres_url, redis_url, serve, tmp_path
):
    with (
        PgBouncer(postgres, default_pool_size="3", server_round_robin="1") as pooler,
        Shop(pooler.url_of(postgres_url)) as shop,
    ):
        campaign, key = shop.new_campaign(odds="1/2", stock=40), shop.secrets["admin"]
        env = {"FAIRDRAW_REDIS_URL": redis_url, "FAIRDRAW_QUEUE_WAIT_MS": "20000"}
        servers = [serve(shop.url, env=env) for _ in range(2)]
        players = new_players(400)

        with (
            Load(servers[0].port, key, campaign, players) as one,
            Load(servers[1].port, key, campaign, players) as other,
        ):
            pass

        assert len(one.drawn()) == 400
        assert one.drawn() == other.drawn()
        codes = [code for body in one.drawn().values() if (code := json.loads(body)["code"])]
        assert len(codes) == len(set(codes)) == 40
        tills = [server.client(key) for server in servers]
        statuses = Counter(
            till.post("/v1/redemptions", json={"code": code}).status_code for code in codes for till in tills
        )
        assert statuses == {200: 40, 409: 40}
        assert shop.check().ok
        shop.campaigns.close(campaign)
        shop.export_audit(campaign, tmp_path / "audit.jsonl")
        assert verify_audit(tmp_path / "audit.jsonl").draws == 400


def test_nothing_stays_in_a_pooled_session(postgres, postgres_url):
    with PgBouncer(postgres, default_pool_size="1") as pooler, Fairdraw(pooler.url_of(postgres_url)) as app:
        apply(app)
        for _ in range(10):
            app.draw(CAMPAIGN, "alice")

        with psycopg.connect(pooler.url_of(postgres_url)) as next_client:
            assert next_client.execute(LEFT_IN_THE_SESSION).fetchall() == []


@pytest.mark.parametrize("victim", ["pooler", "database"])
def test_draws_resume_after_a_crash(victim, own_postgres):
    with PgBouncer(own_postgres) as pooler, Fairdraw(pooler.url_of(own_postgres.url)) as app:
        apply(app)
        first = app.draw(CAMPAIGN, "alice", "key")

        crashed = pooler if victim == "pooler" else own_postgres
        crashed.crash()
        crashed.start()

        def retry():
            with suppress(Busy):
                return app.draw(CAMPAIGN, "alice", "key") == first

        wait_until(retry, "the stored answer")
        assert app.draw(CAMPAIGN, "alice").n == 2
