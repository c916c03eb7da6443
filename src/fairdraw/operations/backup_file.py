"""A backup is a plain SQLite database with a label after its last page, where SQLite never looks."""

import hashlib
import os
from datetime import datetime
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from fairdraw.errors import SetupError
from fairdraw.operations.sqlite_files import (
    beside,
    cause_of,
    connect,
    require_usable,
    revision_of,
    sqlite3,
)

CHUNK_BYTES = 1 << 20
LABEL_BYTES = 4096
SQLITE_MAGIC = b"SQLite format 3\0"
_LABEL_MAGIC = b"fairdraw backup 1\n"
_HEADER_BYTES = 100
_CHANGES, _CHANGES_AGAIN = slice(24, 28), slice(92, 96)


class Label(Struct, frozen=True):
    database: str
    taken: datetime
    sha256: str  # SQLite keeps no checksums, so it would not notice a changed value
    changes: int  # the header's count of writes


class Contents(Struct, frozen=True):
    label: Label | None  # None for a copy that was made some other way
    database_bytes: int
    campaigns: int
    draws: int


def add_label(path: Path, database: str, taken: datetime) -> None:
    with path.open("r+b") as file:
        changes = int.from_bytes(file.read(_HEADER_BYTES)[_CHANGES])
        label = Label(database, taken, _digest(file, path.stat().st_size), changes)
        file.write((_LABEL_MAGIC + msgspec.json.encode(label)).ljust(LABEL_BYTES))
        file.flush()
        os.fsync(file.fileno())


def verify(path: Path, called: object) -> Contents:
    """Read the whole file, and refuse it unless it is an undamaged fairdraw database."""
    try:
        label, size = _read_label(path, called)
        with connect(path, "immutable=1") as connection:
            require_usable(revision_of(connection), called)
            connection.execute("PRAGMA cache_size = -65536")
            [(verdict,)] = connection.execute("PRAGMA integrity_check(1)").fetchall()
            if verdict != "ok":
                raise _damaged(called, verdict.splitlines()[-1])
            counts = "SELECT count(*), coalesce(sum(draws + blocked_draws), 0) FROM campaigns"
            return Contents(label, size, *connection.execute(counts).fetchone())
    except OSError as error:
        raise SetupError(f"cannot read {called}: {error.strerror}; check its name and owner") from None
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
        raise _damaged(called, cause_of(error)) from None


def _read_label(path: Path, called: object) -> tuple[Label | None, int]:
    size = path.stat().st_size
    if not path.is_file():
        raise SetupError(f"{called} is not a regular file; name a file that `fairdraw backup` wrote")
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
        if not head.startswith(SQLITE_MAGIC):
            raise SetupError(
                f"{called} is not a SQLite database; name a file that `fairdraw backup` wrote, "
                "unpacked if it was compressed"
            )
        if (log := beside(path, "-wal")).exists() and log.stat().st_size:
            raise SetupError(
                f"part of {called} is in {log.name}; make one file of both with "
                f"`fairdraw backup NEW_FILE --database-url sqlite:///{path}`"
            )
        file.seek(max(0, size - LABEL_BYTES))
        if file.read(len(_LABEL_MAGIC)) != _LABEL_MAGIC:
            if size % 512:  # the smallest page
                raise _damaged(called, "it ends in the middle of a page")
            return None, size
        try:
            label = msgspec.json.decode(file.read(), type=Label)
        except msgspec.DecodeError:
            raise _damaged(called, "its label cannot be read") from None
        # Even `fairdraw check` on a backup rewrites its header. That voids the hash, but is no damage.
        was_opened = head[_CHANGES] == head[_CHANGES_AGAIN] and int.from_bytes(head[_CHANGES]) > label.changes
        if not was_opened and _digest(file, size - LABEL_BYTES) != label.sha256:
            raise _damaged(called, "it has changed since it was written")
    return label, size - LABEL_BYTES


def _digest(file: IO[bytes], size: int) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    for start in range(0, size, CHUNK_BYTES):
        digest.update(file.read(min(CHUNK_BYTES, size - start)))
    return digest.hexdigest()


def _damaged(called: object, cause: str) -> SetupError:
    return SetupError(f"{called} is damaged ({cause}); use an earlier backup")
