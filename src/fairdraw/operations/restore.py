"""Puts a backup in a SQLite database's place, and keeps what was there.

The file is overwritten, not renamed. So it keeps its owner, and a process that is waiting for its lock
cannot end up with the old file and the new file's log.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from msgspec import Struct

from fairdraw.errors import InvalidRequest, SetupError
from fairdraw.operations.backup import CHUNK_BYTES, SQLITE_MAGIC, refuse_live_file, sqlite_file_of, verify
from fairdraw.operations.places import choose
from fairdraw.operations.sqlite_files import (
    SIDE_FILES,
    beside,
    connect,
    file_in_use,
    revision_of,
    sync_folder,
    was_moved,
)
from fairdraw.settings import Settings
from fairdraw.storage.schema import MOVED
from fairdraw.storage.sqlite_driver import sqlite3

# The bytes that SQLite locks, by its file format. Locking them works on a file that it cannot read.
_LOCK_START, _LOCK_BYTES = 1 << 30, 512


class Restored(Struct, frozen=True):
    database: str
    path: str
    taken: datetime | None
    campaigns: int
    draws: int
    kept: str | None  # the folder that holds what was replaced


def restore(settings: Settings, name: str | None, file: Path, confirm: Callable[[str], None]) -> Restored:
    """Verify a backup, and put it in the database's place. `confirm` raises for a no.

    Locks belong to a process, so this one must not have the database open.
    """
    location = choose(settings, name)
    path = sqlite_file_of(location)
    try:
        refuse_live_file(settings, file.resolve())
        contents = verify(file, file)
        label = contents.label
        if label and label.database != location.name:
            raise InvalidRequest(
                f"{file} is a backup of the {label.database} database, not of {location.name}; "
                f"use --database {label.database}, or another file"
            )
        _refuse_moved(path)
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        growth = max(contents.database_bytes, _size(path)) + _size(beside(path, "-wal"))
        if shutil.disk_usage(path.parent).free < growth:
            raise SetupError(f"{path.parent} needs {growth:,} bytes free; make room. Nothing was changed")
        with (
            os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as live,
            file.open("rb") as backup,
        ):
            try:
                fcntl.lockf(live, fcntl.LOCK_EX | fcntl.LOCK_NB, _LOCK_BYTES, _LOCK_START)
            except (BlockingIOError, PermissionError):
                raise file_in_use(path) from None
            kept = None
            if _size(path):
                when = f" of {label.taken.isoformat()}" if label else ""
                confirm(f"Replace {path} with the backup{when}, and forget every answer given since?")
            if _size(path) or _size(beside(path, "-wal")):
                kept = str(_keep(path, live))
            _overwrite(path, live, backup, contents.database_bytes)
    except OSError as error:
        raise SetupError(
            f"cannot restore {path}: {error.strerror}; mend that, and run the same command again"
        ) from None
    return Restored(
        location.name, str(path), label.taken if label else None, contents.campaigns, contents.draws, kept
    )


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _refuse_moved(path: Path) -> None:
    with suppress(sqlite3.DatabaseError, UnicodeDecodeError):  # a damaged one is what a restore is for
        if path.exists():
            with connect(path, "immutable=1") as connection:
                if revision_of(connection) == MOVED:
                    raise was_moved(path)


def _keep(path: Path, live: IO[bytes]) -> Path:
    """Copy the database to a new folder. It is read through `live`: closing another descriptor drops the lock."""
    prefix = f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-"
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=path.parent))
    try:
        _copy(live, folder / path.name)
        if (log := beside(path, "-wal")).exists():
            with log.open("rb") as source:
                _copy(source, folder / log.name)
        sync_folder(folder)
        sync_folder(path.parent)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return folder


def _copy(source: IO[bytes], path: Path) -> None:
    path.touch(0o600)
    with path.open("wb") as copy:
        shutil.copyfileobj(source, copy, CHUNK_BYTES)
        _sync(copy)


def _overwrite(path: Path, live: IO[bytes], backup: IO[bytes], size: int) -> None:
    """Write the backup over the file, with its first bytes last, so that an interrupted restore cannot be served."""
    live.seek(0)
    live.write(bytes(len(SQLITE_MAGIC)))
    _sync(live)
    for suffix in SIDE_FILES:  # SQLite would replay the old log over the restored pages
        beside(path, suffix).unlink(missing_ok=True)
    sync_folder(path.parent)
    backup.seek(len(SQLITE_MAGIC))
    shutil.copyfileobj(backup, live, CHUNK_BYTES)
    live.truncate(size)  # without the label
    _sync(live)
    live.seek(0)
    live.write(SQLITE_MAGIC)
    _sync(live)


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())
