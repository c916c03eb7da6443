"""A database's revision: telling it, reading an older one as it is, migrating it, and going back."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from fairdraw.errors import InvalidRequest, SetupError
from fairdraw.storage.backend import VERSION_TABLE, Backend
from fairdraw.storage.tables import metadata, report_tallies

MOVED = "moved-to-postgresql"  # in place of a revision, so that no version of fairdraw opens the file
MIGRATIONS = Path(__file__).with_name("migrations")
# Every revision has these. Many programs have Alembic's table.
TELLTALE_TABLES = frozenset({VERSION_TABLE, "campaigns", "draws", "code_sets"})

# After going back, this view names the revision that the tables are still built for. Older versions
# ignore a view, and their `move` leaves it behind along with the newer columns.
_BUILT_FOR = "built_for_revision"
_ADDED_TABLES = {
    "0002": ["clock_readings"],
    "0005": ["past_offers"],
    "0006": ["drawings", "entrants", "ticket_pages", "picks", "claims"],
    "0007": [
        "guard_hits",
        "player_handles",
        "retention_spans",
        "staff",
        "report_tallies",
        "report_changes",
        "submissions",
    ],
}
_ALEMBIC = threading.Lock()  # it keeps its context in module globals


def known_revisions() -> list[str]:
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


*OLDER, LATEST = known_revisions()


def read_revision(backend: Backend, connection: Connection) -> str | None:
    """Read the revision, which is None for a database that is not set up. Raises for one that cannot be used."""
    label = backend.label
    tables = set(inspect(connection).get_table_names())
    if VERSION_TABLE not in tables:
        return None
    revisions = connection.execute(text(f"SELECT version_num FROM {VERSION_TABLE}")).scalars().all()
    if len(revisions) != 1 or not tables >= TELLTALE_TABLES:
        raise SetupError(
            f"{label} is not a fairdraw database: its table {VERSION_TABLE} is another program's; "
            "give fairdraw a database of its own. This one was left untouched"
        )
    if refusal := refusal_of(revisions[0], label):
        raise SetupError(refusal)
    return str(revisions[0])


def refusal_of(revision: str | None, label: object) -> str | None:
    """Why this version cannot use a database of that revision."""
    if revision == MOVED:
        return (
            f"{label} was moved to PostgreSQL; use that database's URL, "
            "or go back with `fairdraw move --undo`"
        )
    if revision not in known_revisions():
        return (
            f"{label} has schema {revision}, from a newer fairdraw (this one knows up to {LATEST}); "
            "upgrade fairdraw. The database was left untouched"
        )
    return None


def upgrade(backend: Backend, connection: Connection) -> None:
    """Migrate to the latest revision. Of several processes, one does it while the others wait."""
    backend.lock_schema(connection)
    revision = read_revision(backend, connection)
    if revision == LATEST:
        return
    if revision is not None:
        backend.lock_revision(connection)
        if built_for := _take_built_for(connection):
            if refusal := refusal_of(built_for, backend.label):
                raise SetupError(refusal)
            _stamp(connection, built_for)
            # An older version's `move` tells its user to drop the tables that it does not know.
            for added_by, names in _ADDED_TABLES.items():
                if added_by <= built_for:
                    metadata.create_all(connection, [metadata.tables[name] for name in names])

    # Alembic takes longer to import than most commands take to run.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(config, "head")


def go_back(backend: Backend, connection: Connection, target: str) -> None:
    """Let an older fairdraw open the database. Only reports' tallies are dropped, so it can be migrated again.

    That is sound because every migration so far only adds tables, and columns that an older version may leave out.
    """
    backend.lock_schema(connection)
    backend.lock_revision(connection)
    revision = read_revision(backend, connection)
    if revision is None or target > revision:
        raise InvalidRequest(f"{backend.label} is older than revision {target}; leave out --to")
    if target == revision:
        return
    if _BUILT_FOR not in inspect(connection).get_view_names():
        connection.execute(text(f"CREATE VIEW {_BUILT_FOR} AS SELECT CAST('{revision}' AS TEXT) AS revision"))
    if target < "0007" <= revision:  # the older one notes no changes, so reports must count again after it
        connection.execute(report_tallies.delete())
    _stamp(connection, target)


def _take_built_for(connection: Connection) -> str | None:
    if _BUILT_FOR not in inspect(connection).get_view_names():
        return None
    revision = connection.execute(text(f"SELECT revision FROM {_BUILT_FOR}")).scalar_one()
    connection.execute(text(f"DROP VIEW {_BUILT_FOR}"))
    return str(revision)


def _stamp(connection: Connection, revision: str) -> None:
    connection.execute(
        text(f"UPDATE {VERSION_TABLE} SET version_num = :revision").bindparams(revision=revision)
    )


def stand_ins(connection: Connection) -> list[str]:
    """Statements that make temporary views, which show older tables as a migration would leave them."""
    dialect = connection.dialect
    stored = {
        name: {column["name"] for column in columns}
        for (_, name), columns in inspect(connection).get_multi_columns().items()
    }
    statements = []
    for name, table in metadata.tables.items():
        present = stored.get(name, set())
        if present.issuperset(table.columns.keys()):
            continue
        columns = []
        for column in table.columns:
            if column.name in present:
                columns.append(f'"{column.name}"')
            else:
                kind = column.type.compile(dialect).partition(" COLLATE")[0]
                value = column.info.get("stand_in", "NULL") if present else "NULL"
                columns.append(f'CAST({value} AS {kind}) AS "{column.name}"')
        # SQLite would take the bare name for the view itself.
        owner = "main." if dialect.name == "sqlite" else ""
        rows = f'FROM {owner}"{name}"' if present else "WHERE false"
        statements.append(f'CREATE TEMP VIEW "{name}" AS SELECT {", ".join(columns)} {rows}')
    return statements
