"""A small file system that can really be filled."""

import errno
import os
from pathlib import Path
from typing import Any

from tests.support.daemon import Daemon
from tests.support.postgres import without_root


class NoSmallDisk(Exception):
    """This system does not let a process mount a file system of its own."""


class SmallDisk(Daemon):
    """A tmpfs in the private mount namespace of one idle process. The machine's mounts do not change,
    and it ends with that process. PostgreSQL's user reaches it at `path`."""

    def __init__(self, megabytes: int) -> None:
        super().__init__()
        self._megabytes = megabytes

    @property
    def path(self) -> Path:
        return Path(f"/proc/{self.main_pid()}/root{self.folder}/disk")

    def start(self) -> None:
        try:
            super().start()
        except (OSError, RuntimeError) as error:
            raise NoSmallDisk("needs Linux's unshare and unprivileged user namespaces") from error

    def fill(self) -> None:
        with (self.path / "filler").open("ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self) -> None:
        os.truncate(self.path / "filler", 0)

    def command(self) -> list[str]:
        mount = f"mount -t tmpfs -o size={self._megabytes}m,mode=700 tmpfs disk"
        script = f"mkdir disk && {mount} && touch disk/filler && exec sleep 3600"
        return ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script]

    def process_options(self) -> dict[str, Any]:
        return without_root(self.folder)

    def is_ready(self) -> bool:
        return os.access(self.path / "filler", os.W_OK)
