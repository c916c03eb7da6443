"""The files that the proof page offers. Each never changes, so it is built once and kept on disk for a while."""

import asyncio
import atexit
from collections.abc import Callable, Hashable
from functools import partial
from itertools import count
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import NamedTuple

from fairdraw.api.downloads import KEPT_S, long_job
from fairdraw.web.lane import Lane

FILES_MAX = 100
FILES_BYTES_MAX = 2_000_000_000
WAITING_MAX = 100
WAIT_S = 20


class _Kept(NamedTuple):
    path: Path
    size_bytes: int


class KeptFiles:
    """One file is built at a time, so that operators always have a place for a long job of their own."""

    def __init__(self, files_max: int = FILES_MAX, bytes_max: int = FILES_BYTES_MAX) -> None:
        self._files_max = files_max
        self._bytes_max = bytes_max
        self._kept: dict[Hashable, _Kept] = {}  # the least recently asked for comes first
        self._lane = Lane(WAITING_MAX, WAIT_S)
        self._folder: Path | None = None
        self._numbers = count()

    async def path_of(self, key: Hashable, write: Callable[[Path], object]) -> Path:
        """The gzipped file that `write` makes. It lasts long enough to be opened."""
        if path := self._find(key):
            return path
        # A client that leaves must not end its turn while the thread goes on, nor waste what that builds.
        return await asyncio.shield(self._build(key, write))

    def _find(self, key: Hashable) -> Path | None:
        kept = self._kept.pop(key, None)
        if kept is None or not kept.path.exists():  # the system may clear its temporary files
            return None
        self._kept[key] = kept
        return kept.path

    async def _build(self, key: Hashable, write: Callable[[Path], object]) -> Path:
        async with self._lane.turn():
            if found := self._find(key):
                return found
            path = self._new_path()
            await long_job(lambda: write(path))
            self._kept[key] = _Kept(path, path.stat().st_size)
            self._make_room()
            return path

    def _new_path(self) -> Path:
        if self._folder is None or not self._folder.exists():
            self._folder = Path(mkdtemp(prefix="fairdraw-"))
            atexit.register(rmtree, self._folder, ignore_errors=True)
        return self._folder / f"{next(self._numbers)}.jsonl.gz"

    def _make_room(self) -> None:
        """Drop the oldest files. The newest stays, however large it is."""
        while len(self._kept) > 1 and self._is_overfull():
            oldest = self._kept.pop(next(iter(self._kept)))
            asyncio.get_running_loop().call_later(KEPT_S, partial(oldest.path.unlink, missing_ok=True))

    def _is_overfull(self) -> bool:
        size_bytes = sum(kept.size_bytes for kept in self._kept.values())
        return len(self._kept) > self._files_max or size_bytes > self._bytes_max
