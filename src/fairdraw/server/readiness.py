"""Whether this process can write to the home database."""

import asyncio
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import delete, insert

from fairdraw.cache.snapshot import Snapshot
from fairdraw.errors import Busy
from fairdraw.logs import get_logger
from fairdraw.storage import Storage, Tx
from fairdraw.storage.tables import counters

log = get_logger(__name__)

COMMIT_WAIT_S = 5


class WriteProbe:
    """Commits a trial write when asked. One trial answers all who ask for a while, since anyone may ask."""

    def __init__(self, storage: Storage, loop: asyncio.AbstractEventLoop) -> None:
        self._storage = storage
        # Its own thread, so that a long queue of other work does not pass for a fault.
        self._thread = ThreadPoolExecutor(1, "fairdraw-probe")
        self._outcome = Snapshot(lambda: loop.run_in_executor(self._thread, self._try))
        self._could_write = True
        self._committing_since: float | None = None
        self._wait_logged = False

    async def can_write(self) -> bool:
        try:
            return await self._outcome.recent()
        except Busy:  # the trial is still waiting
            # A slow disk still takes writes, so a trial that has its lock is given longer.
            since = self._committing_since
            if since is not None and time.monotonic() - since < COMMIT_WAIT_S:
                return self._could_write
            self._log_wait()
            return False

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _log_wait(self) -> None:
        """Say once what this trial waits for, since it may yet succeed, or never end."""
        if self._wait_logged or not self._could_write:
            return
        self._wait_logged = True
        cause = "a lock or a connection"
        if self._committing_since is not None:
            cause = "the disk or a synchronous standby"
        log.warning("this server is not ready, since its trial write is waiting", waits_for=cause)

    def _try(self) -> bool:
        self._wait_logged = False
        try:
            self._storage.write(self._trial)
        except Busy as error:
            if self._could_write:
                log.error("this server is not ready, since it cannot write", cause=str(error))
            self._could_write = False
        else:
            if not self._could_write:
                log.info("this server can write again")
            self._could_write = True
        finally:
            self._committing_since = None
        return self._could_write

    def _trial(self, tx: Tx) -> None:
        """Write a row and delete it. The commit reaches the disk and any standby, and shares no row's lock."""
        name = f"probe:{secrets.token_hex(8)}"
        tx.execute(insert(counters).values(name=name, total=0))
        tx.execute(delete(counters).filter_by(name=name))
        self._committing_since = time.monotonic()
