"""Reports on a real streaming standby."""

import io

import pytest
from sqlalchemy import event

from fairdraw import Fairdraw
from fairdraw.errors import SetupError
from fairdraw.operations.doctor.examination import diagnose
from fairdraw.operations.doctor.findings import Launch
from fairdraw.settings import Settings
from fairdraw.storage import replica
from tests.support.campaigns import CAMPAIGN, apply, prize, sql
from tests.support.postgres import Postgres
from tests.support.standby import Standby


@pytest.fixture(scope="module")
def servers():
    with Postgres(fsync="off") as primary, Standby(primary) as standby:
        yield primary, standby


@pytest.fixture
def app(servers, monkeypatch):
    monkeypatch.setattr(replica, "REST_S", 0)
    url = servers[0].create_database()
    with Fairdraw(url, settings=Settings(replica_url=servers[1].url_of(url))) as app:
        apply(app, prize(code_set="gifts"), code_sets=[{"id": "gifts"}])
        app.replica_statements = seen = []
        event.listen(
            app.storage.replica.backend.engine, "before_cursor_execute", lambda *a: seen.append(a[2])
        )
        run = app.storage.replica.backend.run
        app.storage.replica.backend.run = lambda *args, **kwargs: seen.append("batch") or run(*args, **kwargs)
        yield app


def served_by_replica(app, report):
    app.replica_statements.clear()
    report()
    return any("pg_last_wal" not in statement for statement in app.replica_statements)


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(replica, "CATCH_UP_WAIT_S", 20)
    monkeypatch.setattr(replica, "ANSWER_WAIT_S", 20)


def test_reports_use_the_replica_and_nothing_else_does(app, servers, patient, tmp_path):
    servers[1].catch_up()
    code = app.draw(CAMPAIGN, "ann").code
    app.player(CAMPAIGN, "ann"), app.codes.redeem(code), app.campaigns.close(CAMPAIGN), app.check()
    assert app.replica_statements == []
    for report in (
        app.campaigns.list,
        app.code_sets.list,
        app.blocks.list,
        app.suspects,
        app.actions,
        lambda: app.wins.page(CAMPAIGN),
        lambda: app.code_sets.export("gifts", io.BytesIO()),
        lambda: app.export_audit(CAMPAIGN, tmp_path / "audit.jsonl"),
    ):
        assert served_by_replica(app, report)


@pytest.mark.parametrize(
    ("fail", "mend"), [("pause_replay", "resume_replay"), ("crash", "start"), ("freeze", "thaw")]
)
def test_reports_fall_back_and_are_never_stale(app, servers, request, fail, mend):
    standby = servers[1]
    standby.catch_up()
    app.campaigns.list()
    getattr(standby, fail)()
    try:
        win = app.draw(CAMPAIGN, "ann")
        assert [each.id for each in app.wins.all(CAMPAIGN)] == [win.id]
        assert not app.storage.replica_in_use
    finally:
        getattr(standby, mend)()
    standby.catch_up()
    request.getfixturevalue("patient")
    assert served_by_replica(app, app.campaigns.list)


def test_a_replica_that_freezes_in_mid_report_is_given_up_on(app, servers, patient, monkeypatch):
    monkeypatch.setattr(replica, "REPORT_WAIT_S", 0.5)
    servers[1].catch_up()

    def report(tx):
        if tx.storage.name == "replica":
            servers[1].freeze()
        return tx.now_ms() and tx.storage.name

    try:
        assert app.storage.report(report) == "home"
    finally:
        servers[1].thaw()


def test_a_standby_of_another_database_is_not_used(app, servers, patient):
    url = servers[0].create_database()
    servers[1].catch_up()
    with Fairdraw(url, settings=Settings(replica_url=app.settings.replica_url)) as other:
        assert other.campaigns.list() == []


@pytest.mark.parametrize("error", ["feature_not_supported", "insufficient_privilege"])
@pytest.mark.parametrize("function", ["pg_current_wal_flush_lsn", "pg_last_wal_replay_lsn"])
def test_reports_go_to_the_primary_where_a_wal_function_fails(app, servers, patient, function, error):
    sql(app, f"ALTER FUNCTION {function} RENAME TO withheld")
    sql(
        app,
        f"""CREATE FUNCTION pg_catalog.{function}() RETURNS pg_lsn LANGUAGE plpgsql
            AS 'BEGIN RAISE {error}; END'""",
    )
    servers[1].catch_up()

    assert [each.id for each in app.campaigns.list()] == [CAMPAIGN]
    assert not app.storage.replica_in_use
    findings = diagnose(app.settings, Launch()).findings
    assert [each.level for each in findings if each.check == "log_position"] == ["warning"]


def test_sqlite_has_no_replica(sqlite_url):
    with pytest.raises(SetupError, match="unset it on SQLite"):
        Fairdraw(sqlite_url, settings=Settings(replica_url="postgresql://127.0.0.1/none"))
