"""Keeps a moved SQLite file from being served, which would give its remaining stock a second time.

The file stays where it is: were it renamed, a server with the old URL would start on an empty database.
"""

from typing import Any

from fairdraw.storage.backend import VERSION_TABLE
from fairdraw.storage.schema import MOVED
from fairdraw.storage.tables import metadata

_NOTE = "retired"


def retire(connection: Any, target: str) -> None:
    """The revision stops whatever opens the file. The triggers stop a process that only reconnects."""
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


def reinstate(connection: Any) -> None:
    connection.execute("BEGIN")
    triggers = f"SELECT name FROM sqlite_schema WHERE type = 'trigger' AND name GLOB '{_NOTE}_*'"
    for (name,) in connection.execute(triggers).fetchall():
        connection.execute(f'DROP TRIGGER "{name}"')
    connection.execute(f"UPDATE {VERSION_TABLE} SET version_num = (SELECT revision FROM {_NOTE})")
    connection.execute(f"DROP TABLE {_NOTE}")
    connection.execute("COMMIT")
