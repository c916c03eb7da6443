import json

import psycopg
import pytest
from sqlalchemy.exc import IntegrityError

from fairdraw import Fairdraw
from fairdraw.errors import SchemaChanged, SetupError
from fairdraw.storage.schema import MOVED
from fairdraw.storage.sqlite_driver import sqlite3
from fairdraw.storage.tables import metadata
from tests.operations.installation import assert_giant_goes_on, assert_life_goes_on, by_hand, rows_at
from tests.support.campaigns import CAMPAIGN

pytestmark = pytest.mark.filterwarnings("ignore:Cyclopts application invoked")


def execute(url, script):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(script)


def assert_nothing_moved(result, message, sqlite_url, postgres_url):
    assert result.code == 1 and message in result.err
    assert rows_at(postgres_url)["campaigns"] == []
    with Fairdraw(sqlite_url) as app:
        assert app.draw(CAMPAIGN, "still-here").outcome == "won"


def test_everything_arrives_and_works(past, sqlite_url, postgres_url, run, tmp_path):
    rows = rows_at(sqlite_url)

    done = json.loads(run("move", postgres_url, "--json").out)

    arrived = rows_at(postgres_url)
    assert "database.move" in arrived["actions"].pop()
    assert arrived == rows
    assert done["rows"] == {name: len(rows[name]) for name in metadata.tables}
    assert done["check"]["ok"]
    assert_life_goes_on(postgres_url, past, tmp_path)


def test_moved_file_is_refused_until_the_move_is_undone(past, sqlite_url, postgres_url, run, tmp_path):
    assert "nothing to undo" in run("move", "--undo", "--yes").err
    run("backup", "saved.db")
    with Fairdraw(sqlite_url) as sleeper:
        sleeper.storage.close()  # as after a fault, so that it reconnects
        assert run("move", postgres_url).code == 0
        with pytest.raises(SchemaChanged, match="moved"):
            sleeper.draw(CAMPAIGN, "oversold")
        sleeper.storage.expect(MOVED)  # the first release looks at the revision only when it starts
        with pytest.raises((IntegrityError, sqlite3.IntegrityError), match="moved"):
            sleeper.draw(CAMPAIGN, "oversold")

    with pytest.raises(SetupError, match="moved"):
        Fairdraw(sqlite_url)
    for words in (
        ["backup", "again.db"],
        ["restore", "saved.db", "--yes"],
        ["move", postgres_url],
        ["doctor"],
    ):
        result = run(*words)
        assert result.code == 1 and "was moved to PostgreSQL" in result.out + result.err
    assert "Add --yes" in run("move", "--undo").err

    assert run("move", "--undo", "--yes").code == 0
    assert_life_goes_on(sqlite_url, past, tmp_path)


def test_target_must_be_empty(past, sqlite_url, postgres_url, run):
    execute(postgres_url, "CREATE TABLE orders ()")
    assert_nothing_moved(run("move", postgres_url), "not empty (orders)", sqlite_url, postgres_url)
    execute(postgres_url, "DROP TABLE orders")
    run("keys", "create", "--role", "read", "--database-url", postgres_url)
    assert_nothing_moved(run("move", postgres_url), "not empty (actions, api_keys", sqlite_url, postgres_url)


def test_refused_row_takes_back_the_tables_before_it(past, file, sqlite_url, postgres_url, run):
    by_hand(file, "UPDATE uses SET n = 1e12")
    result = run("move", postgres_url)
    assert_nothing_moved(result, "refuses a row of uses", sqlite_url, postgres_url)
    assert not any(rows_at(postgres_url).values())


def test_counts_are_compared(past, sqlite_url, postgres_url, run):
    rows_at(postgres_url)
    execute(
        postgres_url,
        """CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER swallow BEFORE INSERT ON uses FOR EACH ROW EXECUTE FUNCTION swallow()""",
    )
    assert_nothing_moved(run("move", postgres_url), "but 0 arrived", sqlite_url, postgres_url)


def test_connection_lost_in_the_commit_leaves_the_file_retired(past, sqlite_url, postgres_url, run):
    rows_at(postgres_url)
    execute(
        postgres_url,
        """CREATE FUNCTION die() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER die AFTER INSERT ON uses INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION die()""",
    )
    result = run("move", postgres_url)
    assert "moved" in run("check").err
    run("move", "--undo", "--yes")
    assert_nothing_moved(result, "did not confirm", sqlite_url, postgres_url)


def test_broken_promise_fails_the_move(past, file, postgres_url, run):
    by_hand(file, "UPDATE prizes SET remaining = remaining + 1")
    result = run("move", postgres_url)
    assert result.code == 1 and f"campaign {CAMPAIGN}" in result.out


def test_what_would_be_lost_or_unchecked_is_refused_first(past, file, postgres_url, run, monkeypatch):
    with monkeypatch.context() as sealed:
        sealed.setenv("FAIRDRAW_SECRET", "s" * 32)
        run("audit", "seal")
    assert "set FAIRDRAW_SECRET" in run("move", postgres_url).err
    by_hand(file, "CREATE TABLE notes (note)")
    assert "left behind (notes)" in run("move", postgres_url).err
    assert "leads to PostgreSQL" in run("move", "sqlite:///other.db").err
    assert "either" in run("move").err
    assert not any(rows_at(postgres_url).values())


@pytest.mark.parametrize("name", ["big", "home"])
def test_one_of_several_databases_moves_alone(name, giant, sqlite_url, postgres_url, run, monkeypatch):
    result = run("move", postgres_url, "--database", name)
    assert result.code == 0, result.err
    if name == "big":
        monkeypatch.setenv("FAIRDRAW_DATABASES", f"big={postgres_url}")
    assert_giant_goes_on(postgres_url if name == "home" else sqlite_url, giant)
