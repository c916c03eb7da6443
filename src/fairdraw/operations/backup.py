"""Copies one snapshot of a SQLite database while a server goes on writing to it."""

import os
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from fairdraw.errors import InvalidRequest, SetupError
from fairdraw.operations.backup_file import add_label, verify
from fairdraw.operations.places import Place, choose, places
from fairdraw.operations.sqlite_files import (
    SIDE_FILES,
    beside,
    cause_of,
    connect,
    require_file,
    require_usable,
    revision_of,
    sqlite3,
    sync_folder,
)
from fairdraw.settings import Settings

PAGES_PER_STEP = 1024


class BackedUp(Struct, frozen=True):
    database: str
    file: str
    taken: datetime
    bytes: int
    campaigns: int
    draws: int


def back_up(settings: Settings, name: str | None, file: Path, confirm: Callable[[str], None]) -> BackedUp:
    """`file` appears whole, verified and its owner's alone, or stays as it was. `confirm` raises for a no."""
    place = choose(settings, name)
    source = sqlite_file_of(place)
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
            add_label(draft, place.name, taken)
            contents = verify(draft, f"the copy of {source}")
            draft.replace(target)
        sync_folder(target.parent)
        size = target.stat().st_size
    except (OSError, sqlite3.DatabaseError) as error:
        raise SetupError(
            f"cannot back up {source} to {file}: {cause_of(error)}; "
            "choose a writable folder with room, and see that `fairdraw check` passes"
        ) from None
    return BackedUp(place.name, str(file), taken, size, contents.campaigns, contents.draws)


def sqlite_file_of(place: Place) -> Path:
    if place.file is None:
        raise InvalidRequest(
            f"the {place.name} database is not a SQLite file; for PostgreSQL use pg_dump and pg_restore, "
            "or a base backup (pg_basebackup) with WAL archiving"
        )
    return place.file


def refuse_live_file(settings: Settings, file: Path) -> None:
    for place in places(settings):
        own = [beside(place.file, suffix) for suffix in ("", "-turn", *SIDE_FILES)] if place.file else []
        if any(file == path or (file.exists() and path.exists() and file.samefile(path)) for path in own):
            raise InvalidRequest(f"{file} is part of the {place.name} database itself; name another file")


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
