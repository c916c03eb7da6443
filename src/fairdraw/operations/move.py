"""Moves a SQLite database into an empty PostgreSQL one, and retires the file."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psycopg
from msgspec import Struct
from sqlalchemy import Integer, Table, func, inspect, select, text

from fairdraw.app import Fairdraw
from fairdraw.audit.check import CheckReport
from fairdraw.campaigns.seeds import Seeds
from fairdraw.errors import FairdrawError, InvalidRequest, OutcomeUnknown, SetupError
from fairdraw.operations.places import Location, choose, relocated
from fairdraw.operations.sqlite_files import (
    alone,
    cause_of,
    require_usable,
    revision_of,
    table_names,
)
from fairdraw.settings import Settings
from fairdraw.storage import Storage, Tx
from fairdraw.storage.backend import VERSION_TABLE
from fairdraw.storage.schema import MOVED
from fairdraw.storage.sqlite_driver import sqlite3
from fairdraw.storage.tables import metadata

ROWS_PER_FETCH = 1_000

_NOTE = "retired"  # the table that holds a retired file's own revision

# A draw's transaction is tuned for look-ups by key and must never idle; this one counts whole tables.
_FOR_BULK = """
    SET LOCAL enable_seqscan = on;
    SET LOCAL statement_timeout = 0;
    SET LOCAL idle_in_transaction_session_timeout = '1h'
"""


class Moved(Struct, frozen=True):
    database: str
    source: str
    target: str
    rows: dict[str, int]
    check: CheckReport


def move(settings: Settings, name: str | None, url: str, progress: Callable[[str], None]) -> Moved:
    """Copy all rows in one transaction, retire the file, and check the result. `progress` hears of each long step."""
    location = choose(settings, name)
    path = _file_of(location)
    if not url.startswith("postgres"):
        raise InvalidRequest("a move leads to PostgreSQL; write postgresql://USER@HOST/NAME")
    with _opened(path) as source:
        _require_movable(source, path)
    with closing(Storage(location.url, pool_size=1)) as storage:
        storage.set_up()
        storage.read(Seeds(settings.secret).check)  # the check at the end needs the seeds
        with closing(Storage(url, pool_size=1)) as target:
            target.read(_require_empty)
            target.set_up()
        if storage.is_older:
            progress(f"Migrating {path}")
            storage.migrate()
    with _opened(path) as source, closing(Storage(url, pool_size=1)) as target:
        _require_movable(source, path)
        label = target.backend.label
        target.set_up()
        try:
            rows = target.write(partial(_transfer, source, label, progress))
        except OutcomeUnknown:
            raise SetupError(
                f"{label} did not confirm the commit, and {path} is retired. If that database has the rows, "
                "the move is done: run `fairdraw check` on it. If it is empty, run `fairdraw move --undo` "
                "and move again"
            ) from None
    progress("Checking the promises")
    try:
        with Fairdraw(settings=relocated(settings, location.name, url)) as app:
            return Moved(location.name, str(path), label, rows, app.check())
    except FairdrawError as error:
        raise SetupError(
            f"the move is done, but its check could not run: {error}. Run `fairdraw check` with the new URL"
        ) from None


def undo_move(settings: Settings, name: str | None, confirm: Callable[[str], None]) -> Path:
    """Let a retired file be served again, as it was at the move. `confirm` raises for a no."""
    path = _file_of(choose(settings, name))
    with _opened(path) as source:
        if revision_of(source) != MOVED:
            raise InvalidRequest(f"{path} was not moved, so there is nothing to undo")
        confirm(
            f"Serve {path} again? It knows nothing that PostgreSQL answered since the move, "
            "and serving both would give prizes twice."
        )
        _reinstate(source)
    return path


def _file_of(location: Location) -> Path:
    if location.file is None:
        raise InvalidRequest(
            f"the {location.name} database is not a SQLite file; give the file's URL, as before the move"
        )
    return location.file


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with alone(path) as source:
            yield source
    except sqlite3.DatabaseError as error:
        raise SetupError(
            f"cannot use {path}: {cause_of(error)}; see what `fairdraw check` says. Nothing was moved"
        ) from None


def _require_movable(source: Any, path: Path) -> None:
    require_usable(revision_of(source), path)
    if foreign := _foreign_tables(table_names(source)):
        raise SetupError(
            f"{path} has tables that would be left behind ({foreign}); export and drop them first"
        )


def _foreign_tables(names: set[str]) -> str:
    others = names - {VERSION_TABLE, *metadata.tables}
    return ", ".join(sorted(name for name in others if not name.startswith("sqlite_")))


def _require_empty(tx: Tx) -> None:
    names = set(inspect(tx.connection).get_table_names())
    used = _foreign_tables(names) or ", ".join(
        table.name
        for table in metadata.sorted_tables
        if table.name in names and tx.execute(select(1).select_from(table).limit(1)).first()
    )
    if used:
        raise InvalidRequest(
            f"{tx.backend.label} is not empty ({used}); create a new database. Nothing was moved"
        )


def _transfer(source: Any, label: str, progress: Callable[[str], None], tx: Tx) -> dict[str, int]:
    tx.driver.execute(_FOR_BULK)
    names = ", ".join(f'"{name}"' for name in metadata.tables)
    tx.driver.execute(f"LOCK TABLE {names}")
    _require_empty(tx)  # again, now that no one else can write
    counts = {}
    for table in metadata.sorted_tables:
        [(count,)] = source.execute(f'SELECT count(*) FROM "{table.name}"').fetchall()
        if count:
            progress(f"Copying {table.name}: {count:,}")
            _copy_rows(source, tx, table)
        arrived = tx.number(select(func.count()).select_from(table))
        if arrived != count:
            raise SetupError(
                f"{table.name} has {count:,} rows, but {arrived:,} arrived; "
                "run `fairdraw check`, and move to a new database. Nothing was moved"
            )
        _continue_sequences(source, tx, table)
        counts[table.name] = count
    # Before the commit: a crash between the two must leave no database to serve, rather than two.
    _retire(source, label)
    return counts


def _copy_rows(source: Any, tx: Tx, table: Table) -> None:
    columns = ", ".join(f'"{column.name}"' for column in table.columns)
    try:
        with (
            closing(source.execute(f'SELECT {columns} FROM "{table.name}"')) as rows,
            tx.driver.cursor() as cursor,
            cursor.copy(f'COPY "{table.name}" ({columns}) FROM STDIN') as copy,
        ):
            while chunk := rows.fetchmany(ROWS_PER_FETCH):
                for row in chunk:
                    copy.write_row(row)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        # Its message would quote the row, which may hold a live code.
        raise SetupError(
            f"PostgreSQL refuses a row of {table.name} ({type(error).__name__}); look for one that was "
            "changed by hand, or has a NUL character. Nothing was moved"
        ) from None
    tx.driver.execute(f'ANALYZE "{table.name}"')


def _continue_sequences(source: Any, tx: Tx, table: Table) -> None:
    for column in table.columns:
        if not isinstance(column.type, Integer):
            continue
        sequence = tx.execute(select(func.pg_get_serial_sequence(table.name, column.name))).scalar()
        if sequence is None:
            continue
        last = tx.number(select(func.max(column)))
        if "sqlite_sequence" in table_names(source):  # it remembers the ids of deleted rows too
            given = source.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table.name,))
            last = max([last, *(seq for (seq,) in given)])
        tx.execute(
            text("SELECT setval(:sequence, :next, false)").bindparams(sequence=sequence, next=last + 1)
        )


def _retire(connection: Any, target: str) -> None:
    """Keep a moved file from being served, which would give its remaining stock a second time.

    The revision stops whatever opens the file, and the triggers stop a process that only reconnects. The file
    stays where it is: were it renamed, a server with the old URL would start on an empty database.
    """
    connection.execute("BEGIN")
    connection.execute(
        f"CREATE TABLE {_NOTE} AS SELECT version_num AS revision, ? AS target FROM {VERSION_TABLE}", (target,)
    )
    connection.execute(f"UPDATE {VERSION_TABLE} SET version_num = ?", (MOVED,))
    for table in metadata.tables:
        for change in ("insert", "update", "delete"):
            connection.execute(
                f'CREATE TRIGGER "{_NOTE}_{table}_{change}" BEFORE {change} ON "{table}" '
                "BEGIN SELECT RAISE(ABORT, 'this database was moved to PostgreSQL'); END"
            )
    connection.execute("COMMIT")
    connection.execute("PRAGMA wal_checkpoint").fetchall()  # a copy without the log is retired too


def _reinstate(connection: Any) -> None:
    connection.execute("BEGIN")
    triggers = f"SELECT name FROM sqlite_schema WHERE type = 'trigger' AND name GLOB '{_NOTE}_*'"
    for (name,) in connection.execute(triggers).fetchall():
        connection.execute(f'DROP TRIGGER "{name}"')
    connection.execute(f"UPDATE {VERSION_TABLE} SET version_num = (SELECT revision FROM {_NOTE})")
    connection.execute(f"DROP TABLE {_NOTE}")
    connection.execute("COMMIT")
