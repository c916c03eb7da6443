import subprocess
import sys
import traceback
from contextlib import ExitStack

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import CheckConstraint, inspect

from fairdraw import Fairdraw
from fairdraw.errors import SetupError
from fairdraw.storage.backend import VERSION_TABLE
from fairdraw.storage.tables import metadata
from tests.support.campaigns import all_rows, apply, sql
from tests.support.ports import Ports

START_ON_A_SIGN = """
import sys, alembic.command, fairdraw
print(flush=True)
sys.stdin.read()
with fairdraw.Fairdraw(sys.argv[1]) as app:
    app.keys.create("read")
"""


def test_migrations_build_the_declared_tables(app):
    def compare(tx):
        context = MigrationContext.configure(tx.connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        for name, table in metadata.tables.items():  # Alembic leaves CHECK constraints out
            declared = {each.name for each in table.constraints if isinstance(each, CheckConstraint)}
            assert {each["name"] for each in inspect(tx.connection).get_check_constraints(name)} == declared

    app.storage.read(compare)


def test_processes_that_start_at_once_share_one_set_up(database_url):
    command = [sys.executable, "-c", START_ON_A_SIGN, database_url]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with ExitStack() as stack:
        starters = [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(3)]
        for starter in starters:
            starter.stdout.readline()
        for starter in starters:
            starter.stdin.close()
        for starter in starters:
            assert starter.wait(60) == 0, starter.stderr.read()
    with Fairdraw(database_url) as app:
        assert len(app.keys.list()) == 3


def test_a_newer_schema_is_refused_untouched(app, database_url):
    apply(app)
    before = all_rows(app)
    sql(app, f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(SetupError, match=r"9999.*upgrade fairdraw"):
        Fairdraw(database_url)
    app.storage.expect("9999")
    assert all_rows(app) == before


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("mysql://ann:hunter2@127.0.0.1:{port}/shop", "must be sqlite"),
        ("sqlite:///:memory:", "must be sqlite"),
        ("draws.db", "must be sqlite"),
        ("postgresql://ann:x@hunter2@127.0.0.1:{port}/shop", "percent-encoded"),
        ("postgresql://ann:x/hunter2@127.0.0.1:{port}/shop", "percent-encoded"),
        ("postgresql://ann:hunter2%zz@127.0.0.1:{port}/shop", "percent-encoded"),
        ("postgresql://ann:hunter2@127.0.0.1:{port}/shop?colour=red", "no parameter 'colour'"),
        (
            "postgresql://ann:hunter2@127.0.0.1:{port}/shop?sslmode=allow&pgbouncer=true",
            "'pgbouncer'; remove it",
        ),
        ("postgresql://ann@127.0.0.1:{port}/shop?password=x&hunter2=y", "NAME=VALUE"),
        ("postgresql://ann:5/x?hunter2=y@127.0.0.1:{port}/shop", "percent-encoded"),
        ("postgresql://ann:hunter2@127.0.0.1:{port}/shop", "FAIRDRAW_DATABASE_URL"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(url, remedy):
    unused = Ports()
    try:
        with pytest.raises(SetupError, match=remedy) as refused:
            Fairdraw(url.format(port=unused.first))
    finally:
        unused.release()
    assert "hunter2" not in "".join(traceback.format_exception(refused.value))


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path, content = tmp_path / "notes.txt", "not a database\n" * 100
    path.write_text(content)
    with pytest.raises(SetupError, match=r"notes\.txt.*not a database"):
        Fairdraw(f"sqlite:///{path}")
    with pytest.raises(SetupError, match="writable folder"):
        Fairdraw(f"sqlite:///{path}/fairdraw.db")
    assert path.read_text() == content
