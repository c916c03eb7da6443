"""Empty, durable databases of each kind."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory

from sqlalchemy import text

from bench.options import progress
from fairdraw import Fairdraw
from tests.support.postgres import Postgres
from tests.support.programs import find_program

# The same that the `peer` script gives to classic.
POSTGRES_SETTINGS = {"max_connections": "200", "shared_buffers": "1GB", "max_wal_size": "4GB"}


@contextmanager
def empty_databases() -> Iterator[dict[str, str]]:
    """URLs by name: SQLite, and PostgreSQL if it is installed."""
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory(prefix="fairdraw-"))
        urls = {"SQLite": f"sqlite:///{folder}/fairdraw.db"}
        if find_program(Postgres.PROGRAM):
            urls["PostgreSQL"] = stack.enter_context(Postgres(**POSTGRES_SETTINGS)).create_database()
        else:
            progress(f"Leaving out PostgreSQL; get it with: {Postgres.HOW_TO_GET}")
        yield urls


def size_of(url: str) -> int:
    """Bytes of tables and indexes, without the write-ahead log."""
    queries = {
        "sqlite": "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()",
        "postgresql": "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables",
    }
    with Fairdraw(url) as app:
        return int(app.storage.read(lambda tx: tx.execute(text(queries[tx.backend.name])).scalar_one()))
