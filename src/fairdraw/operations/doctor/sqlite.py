"""The examination of a SQLite database."""

from collections.abc import Iterator
from pathlib import Path

from fairdraw.operations.doctor.database import commit_latency
from fairdraw.operations.doctor.findings import Launch, Verdict, graded, level_of
from fairdraw.operations.doctor.machine import file_system, free_disk
from fairdraw.storage import Storage, Tx
from fairdraw.storage.sqlite_driver import HOW_TO_UPGRADE, VERSION_WAL_SAFE, sqlite3


def examine_sqlite(storage: Storage, path: Path, launch: Launch) -> Iterator[Verdict]:
    is_old = sqlite3.sqlite_version_info < VERSION_WAL_SAFE
    yield graded(
        "version",
        level_of(warning=is_old),
        f"SQLite {sqlite3.sqlite_version}"
        + (" can, rarely, corrupt a database in WAL mode" if is_old else ""),
        HOW_TO_UPGRADE,
    )
    yield file_system(path)
    yield free_disk(path.parent, path.stat().st_size, launch.draws)
    if launch.servers * launch.workers > 1:
        yield Verdict(
            "writers",
            level_of(failure=launch.workers > 1, warning=True),
            f"SQLite has one writer, and {launch.servers * launch.workers} workers are planned",
            "run one server with one worker, or `fairdraw move` to PostgreSQL",
        )
    if path.stat().st_size:  # a write would turn an empty file into a database
        yield commit_latency(storage, _touch, "put the database on a local SSD that nothing else keeps busy")


def _touch(tx: Tx) -> None:
    """Write the first page again, as it is."""
    [(version,)] = tx.driver.execute("PRAGMA user_version").fetchall()
    tx.driver.execute(f"PRAGMA user_version = {version}")
