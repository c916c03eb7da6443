"""Brings a database to the current schema, or refuses it."""

import threading
from pathlib import Path

from sqlalchemy import inspect, text

from fairdraw.errors import Busy, SetupError
from fairdraw.storage.transactions import Storage, Tx

VERSION_TABLE = "alembic_version"
MOVED = "moved-to-postgresql"  # in place of a revision, so that no version of fairdraw opens the file
MIGRATIONS = Path(__file__).with_name("migrations")

_ALEMBIC = threading.Lock()  # it keeps its context in module globals


def known_revisions() -> list[str]:
    return sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def set_up(storage: Storage) -> None:
    """Safe beside other processes that do the same: one migrates while the others wait."""
    known = known_revisions()
    backend = storage.backend

    def is_current(tx: Tx) -> bool:
        if VERSION_TABLE not in inspect(tx.connection).get_table_names():
            return False
        revision = tx.execute(text(f"SELECT version_num FROM {VERSION_TABLE}")).scalar()
        if revision == MOVED:
            raise SetupError(
                f"{backend.label} was moved to PostgreSQL; use that database's URL, "
                "or go back with `fairdraw move --undo`"
            )
        if revision not in known:
            raise SetupError(
                f"{backend.label} has schema {revision}, from a newer fairdraw (this one knows up to "
                f"{known[-1]}); upgrade fairdraw. The database was left untouched"
            )
        return bool(revision == known[-1])

    def migrate(tx: Tx) -> None:
        backend.lock_schema(tx.connection)
        if not is_current(tx):
            _upgrade(tx)

    try:
        current = storage.read(is_current)
        with backend.engine.connect() as connection:
            backend.prepare(connection)
        if not current:
            storage.write(migrate)
    except Busy as error:
        variable = "FAIRDRAW_DATABASES" if storage.home else "FAIRDRAW_DATABASE_URL"
        raise SetupError(f"cannot open {backend.label}: {error}, or correct {variable}") from None


def _upgrade(tx: Tx) -> None:
    # Alembic takes longer to import than most commands take to run.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": tx.connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    with _ALEMBIC:
        command.upgrade(config, "head")
