"""A schema that changes beneath a running process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import event, text

from fairdraw import Fairdraw
from fairdraw.draws.messages import draw_request
from fairdraw.errors import SchemaChanged, SetupError
from fairdraw.operations.doctor.examination import diagnose
from fairdraw.operations.doctor.findings import Launch
from fairdraw.operations.migrate import migrate
from fairdraw.settings import Settings
from fairdraw.storage import Storage
from fairdraw.storage.backend import VERSION_TABLE
from fairdraw.storage.schema import LATEST
from tests.api.shop import TOKEN_SECRET, Shop, as_player, draw, draws, refusal
from tests.support.campaigns import CAMPAIGN, apply
from tests.support.daemon import wait_until
from tests.support.pgbouncer import PgBouncer

WAITING = "SELECT count(*) FROM pg_locks WHERE NOT granted"


def migrate_to(url, revision, while_open=lambda: None):
    """Do what a later version's migration does."""

    def work(tx):
        tx.backend.lock_schema(tx.connection)
        tx.backend.lock_revision(tx.connection)
        tx.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '{revision}'"))
        while_open()
        return tx.execute(text("SELECT count(*) FROM draws")).scalar()

    with closing(Storage(url, pool_size=1)) as storage:
        return storage.write(work)


@pytest.fixture(params=["direct", "pooled"])
def reached_url(request, postgres, postgres_url):
    with ExitStack() as stack:
        if request.param == "direct":
            yield postgres_url
        else:
            yield stack.enter_context(PgBouncer(postgres)).url_of(postgres_url)


@pytest.mark.parametrize(("revision", "cause"), [("9999", "newer fairdraw"), ("0001", "taken back")])
def test_an_open_library_refuses_reads_and_writes_until_the_schema_is_its_own_again(
    app, database_url, revision, cause
):
    apply(app)
    migrate_to(database_url, revision)
    for call in (lambda: app.draw(CAMPAIGN, "ann"), app.campaigns.list, lambda: app.keys.create("read")):
        with pytest.raises(SchemaChanged, match=cause):
            call()

    assert migrate_to(database_url, LATEST) == 0
    assert app.draw(CAMPAIGN, "ann").n == 1


def test_a_server_refuses_and_tells_only_keys_and_its_log_why(database_url, serve):
    with Shop(database_url) as shop:
        campaign, key = shop.new_campaign(), shop.secrets["admin"]
    server = serve(database_url, env={"FAIRDRAW_TOKEN_SECRET": TOKEN_SECRET, "FAIRDRAW_WRITER_PROCESS": "on"})
    wait_until(lambda: "a writer is ready" in server.log(), "the writer")
    keyed, stranger = server.client(key), server.client()
    assert draw(keyed, campaign, "ann").status_code == 200

    migrate_to(database_url, "9999")
    at_once = draw(keyed, campaign, "bob")  # the campaign is still in memory, so it reaches the writer
    public = f"/v1/campaigns/{campaign}/public"
    wait_until(lambda: stranger.get(public).status_code == 503, "the server's memory to lapse")
    for answer in (at_once, draw(keyed, campaign, "bob"), keyed.get(f"/v1/campaigns/{campaign}")):
        assert refusal(answer) == (503, "busy")
        assert "schema changed" in answer.text
    wait_until(lambda: not server.is_ready(), "the server to be unready")
    for answer in (
        stranger.get(public),
        stranger.get("/readyz"),
        stranger.get(f"/play/{campaign}"),
        stranger.post(draws(campaign), headers=as_player(campaign)),
    ):
        assert answer.status_code == 503
        assert "schema" not in answer.text
    assert "has schema 9999, from a newer fairdraw" in server.log()
    findings = diagnose(Settings(database_url=database_url), Launch()).findings
    assert any(each.level == "failure" and "schema 9999" in each.detail for each in findings)

    assert migrate_to(database_url, LATEST) == 1
    wait_until(server.is_ready, "readiness")
    assert draw(keyed, campaign, "bob").status_code == 200


def test_a_campaigns_own_database_is_refused_alone(sqlite_url, postgres_url, serve):
    databases = f"giant={postgres_url}"
    with Fairdraw(sqlite_url, settings=Settings(databases=databases)) as app:
        apply(app, id="here")
        apply(app, id="away", database="giant")
        key = app.keys.create("draw").secret
    server = serve(sqlite_url, env={"FAIRDRAW_DATABASES": databases})
    client = server.client(key)
    assert draw(client, "away", "ann").status_code == 200

    migrate_to(postgres_url, "9999")
    assert "schema changed" in draw(client, "away", "bob").text
    wait_until(lambda: "a campaign database is down" in server.log(), "its suspension")
    assert "schema changed" in draw(client, "away", "bob").text
    assert draw(client, "here", "bob").status_code == 200
    assert migrate_to(postgres_url, LATEST) == 1


def test_a_migration_waits_for_a_write_that_has_begun(postgres, reached_url):
    with Fairdraw(reached_url) as app, ThreadPoolExecutor(1) as thread:
        apply(app)
        migration = []

        def draw_once_the_migration_has_come(tx):
            migration.append(thread.submit(migrate_to, reached_url, "9999"))
            wait_until(lambda: migration[0].done() or postgres.query(WAITING), "the migration")
            return app.commit_draws(tx, [draw_request(CAMPAIGN, "ann", None)])

        app.storage.write(draw_once_the_migration_has_come)
        assert migration[0].result() == 1  # it saw the draw, so none was written behind its back


@pytest.mark.parametrize("kind", ["read", "write"])
def test_work_that_begins_during_a_migration_is_refused(postgres, reached_url, kind):
    with Fairdraw(reached_url) as app, ThreadPoolExecutor(1) as thread:
        late = []

        def begin_late():
            late.append(thread.submit(getattr(app.storage, kind), lambda tx: None))
            wait_until(lambda: late[0].done() or postgres.query(WAITING), "the transaction")

        migrate_to(reached_url, "9999", begin_late)
        with pytest.raises(SchemaChanged):
            late[0].result()


def test_a_write_that_waited_for_sqlites_lock_behind_a_migration_is_refused(sqlite_url):
    with Fairdraw(sqlite_url) as app, ThreadPoolExecutor(1) as thread:
        late, connected = [], threading.Event()
        event.listen(app.storage.backend.engine, "begin", lambda _: connected.set())

        def begin_late():
            late.append(thread.submit(app.keys.create, "read"))
            connected.wait(30)

        migrate_to(sqlite_url, "9999", begin_late)
        with pytest.raises(SchemaChanged):
            late[0].result()


def test_the_check_costs_postgresql_no_round_trip(postgres_url, tmp_path):
    def round_trips(storage):
        def trace(tx):
            tx.driver.pgconn.trace(file.fileno())
            return tx.driver.pgconn

        with (tmp_path / "trace").open("w") as file:
            connection = storage.read(trace)
            storage.write(lambda tx: None)
            connection.untrace()
        return (tmp_path / "trace").read_text().count("ReadyForQuery")

    with Fairdraw(postgres_url) as app, closing(Storage(postgres_url, pool_size=1)) as unchecked:
        assert round_trips(app.storage) == round_trips(unchecked) == 3  # the read's end, BEGIN and COMMIT


def test_migrate_changes_nothing_if_one_database_is_newer(sqlite_url, postgres_url):
    settings = Settings(database_url=sqlite_url, databases=f"giant={postgres_url}")
    with Fairdraw(settings=settings) as app:
        apply(app, database="giant")
        migrate_to(postgres_url, "9999")
        with pytest.raises(SetupError, match="newer"):
            migrate(settings, "0001")
        assert app.keys.list() == []
