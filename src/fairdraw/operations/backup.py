"""Backups of a SQLite database: taking one while a server goes on writing, and verifying one.

A backup is a plain SQLite database with a label after its last page, where SQLite never looks.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from fairdraw.errors import InvalidRequest, SetupError
from fairdraw.operations.places import Location, choose, places
from fairdraw.operations.sqlite_files import (
    SIDE_FILES,
    beside,
    cause_of,
    connect,
    require_file,
    require_usable,
    revision_of,
    sync_folder,
)
from fairdraw.settings import Settings
from fairdraw.storage.sqlite_driver import sqlite3

PAGES_PER_STEP = 1024


class BackedUp(Struct, frozen=True):
    database: str
    file: str
    taken: datetime
    bytes: int
    campaigns: int
    draws: int


def back_up(settings: Settings, name: str | None, file: Path, confirm: Callable[[str], None]) -> BackedUp:
    """Copy one snapshot to `file`, which appears whole, verified and its owner's alone, or stays as it was.

    `confirm` raises for a no.
    """
    location = choose(settings, name)
    source = sqlite_file_of(location)
    require_file(source)
    try:
        target = file.resolve()
        refuse_live_file(settings, target)
        if target.exists():
            if not target.is_file():
                raise InvalidRequest(f"{file} is a folder or a device; name a file")
            confirm(f"Replace {file}?")
        # On the same disk as the target, so that the last step is a rename.
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".fairdraw-", suffix=".part") as folder:
            draft = Path(folder, "backup")
            draft.touch(0o600)
            taken = _copy_snapshot(source, draft)
            _add_label(draft, location.name, taken)
            contents = verify(draft, f"the copy of {source}")
            draft.replace(target)
        sync_folder(target.parent)
        size = target.stat().st_size
    except (OSError, sqlite3.DatabaseError) as error:
        raise SetupError(
            f"cannot back up {source} to {file}: {cause_of(error)}; "
            "choose a writable folder with room, and see that `fairdraw check` passes"
        ) from None
    return BackedUp(location.name, str(file), taken, size, contents.campaigns, contents.draws)


def sqlite_file_of(location: Location) -> Path:
    if location.file is None:
        raise InvalidRequest(
            f"the {location.name} database is not a SQLite file; for PostgreSQL use pg_dump and pg_restore, "
            "or a base backup (pg_basebackup) with WAL archiving"
        )
    return location.file


def refuse_live_file(settings: Settings, file: Path) -> None:
    for location in places(settings):
        if location.file is None:
            continue
        for suffix in ("", "-turn", *SIDE_FILES):
            own = beside(location.file, suffix)
            if file == own or (file.exists() and own.exists() and file.samefile(own)):
                raise InvalidRequest(
                    f"{file} is part of the {location.name} database itself; name another file"
                )


def _copy_snapshot(source: Path, draft: Path) -> datetime:
    with connect(source) as live, connect(draft) as copy, draft.open("rb") as written:
        # The read transaction holds one snapshot and blocks no writer. Without it, every commit
        # by a server would start the copy again.
        live.execute("BEGIN")
        require_usable(revision_of(live), source)
        taken = datetime.now(UTC).replace(microsecond=0)
        copy.execute("PRAGMA journal_mode = OFF")
        # Synced in steps, since a server's commits would queue behind one large sync.
        live.backup(copy, pages=PAGES_PER_STEP, progress=lambda *_: os.fsync(written.fileno()))
    with connect(draft) as copy:
        copy.execute("PRAGMA journal_mode = DELETE").fetchall()  # so that reading it makes no side files
    return taken


CHUNK_BYTES = 1 << 20
LABEL_BYTES = 4096
SQLITE_MAGIC = b"SQLite format 3\0"
_LABEL_MAGIC = b"fairdraw backup 1\n"
_HEADER_BYTES = 100
# The header counts writes in two places.
_CHANGES = slice(24, 28)
_CHANGES_AGAIN = slice(92, 96)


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


def _add_label(path: Path, database: str, taken: datetime) -> None:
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
