"""Set-ups of PostgreSQL that fairdraw must explain or ride out."""

import psycopg
import pytest

from fairdraw import Fairdraw
from fairdraw.errors import Busy, SetupError
from fairdraw.operations.doctor.examination import diagnose
from fairdraw.operations.doctor.findings import Launch
from fairdraw.settings import Settings
from tests.support.campaigns import CAMPAIGN, apply
from tests.support.daemon import wait_until
from tests.support.pgbouncer import PgBouncer


def execute(url, statements):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statements)


def assert_refused(url, cause):
    with pytest.raises(SetupError, match=cause):
        Fairdraw(url)
    findings = diagnose(Settings(database_url=url), Launch()).findings
    assert any(each.level == "failure" and cause in each.detail for each in findings)


def test_a_missing_schema_is_named_and_works_once_it_is_made(postgres_url):
    url = f"{postgres_url}?options=-csearch_path%3Dpromo"
    assert_refused(url, "no schema that this role may use")

    execute(postgres_url, "CREATE SCHEMA promo")
    with Fairdraw(url) as app:
        apply(app)
        execute(postgres_url, "DROP SCHEMA promo CASCADE")
        with pytest.raises(Busy, match="does not exist"):
            app.draw(CAMPAIGN, "ann")


@pytest.mark.parametrize("rows", [["ae1027a6acf"], ["0001"], [], ["a", "b"]])
def test_another_programs_alembic_table_is_not_taken_for_fairdraws(postgres_url, rows):
    inserts = "".join(f"INSERT INTO alembic_version VALUES ('{row}');" for row in rows)
    execute(postgres_url, f"CREATE TABLE alembic_version (version_num text); {inserts}")
    assert_refused(postgres_url, "another program's")


def test_a_connection_that_pgbouncer_closed_as_idle_costs_no_refusal(postgres, postgres_url):
    with PgBouncer(postgres, client_idle_timeout="1") as pooler, Fairdraw(pooler.url_of(postgres_url)) as app:
        apply(app)
        closed = pooler.log().count("closing because: client_idle_timeout")
        wait_until(
            lambda: pooler.log().count("closing because: client_idle_timeout") > closed, "the time-out"
        )
        assert app.draw(CAMPAIGN, "ann").n == 1


def test_a_server_on_a_read_only_database_is_not_ready(postgres, postgres_url, serve):
    server, name = serve(postgres_url), postgres_url.rpartition("/")[2]
    postgres.query(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    postgres.query(f"SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE datname = '{name}'")

    wait_until(lambda: "cannot write" in server.client().get("/readyz").text, "the server to be unready")
    wait_until(lambda: "read-only transaction" in server.log(), "the cause in the log")
