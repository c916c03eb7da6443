"""What one server process keeps running around its installation."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from fairdraw.api.access import Access
from fairdraw.app import Fairdraw
from fairdraw.codes import guesses
from fairdraw.errors import Busy, FairdrawError
from fairdraw.logs import get_logger
from fairdraw.storage import replays
from fairdraw.storage.batcher import Batcher

log = get_logger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

CALLS_WAITING_MAX = 1_000
CALL_WAIT_S = 30
PRUNE_EVERY_S = 600
REFILL_EVERY_S = 0.5

# The writer, the reader of keys and the chores must never wait for a connection.
_RESERVED_CONNECTIONS = 3


class Worker:
    def __init__(self, app: Fairdraw, loop: asyncio.AbstractEventLoop) -> None:
        settings = app.settings
        self.app = app
        self._loop = loop
        self._threads = ThreadPoolExecutor(settings.pool_size - _RESERVED_CONNECTIONS, "fairdraw-call")
        self._background = ThreadPoolExecutor(1, "fairdraw-background")
        self._chore_thread = ThreadPoolExecutor(1, "fairdraw-chores")
        self._calls = 0
        self.batcher = Batcher(
            app.storage, loop, queue_max=settings.queue_max, queue_wait_ms=settings.queue_wait_ms
        )
        self.access = Access(lambda: loop.run_in_executor(self._background, app.keys.active))
        self._chores = [loop.create_task(self._repeat(PRUNE_EVERY_S, self._prune))]
        if app.pool:
            refill = partial(app.pool.refill, app.storage)
            self._chores.append(loop.create_task(self._repeat(REFILL_EVERY_S, refill)))

    async def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run blocking work off the event loop."""
        if self._calls >= CALLS_WAITING_MAX:
            raise Busy("too many requests are waiting; retry shortly")
        self._calls += 1
        try:
            async with asyncio.timeout(CALL_WAIT_S):
                return await self._loop.run_in_executor(self._threads, partial(function, *args, **kwargs))
        except TimeoutError:
            raise Busy("the database is not answering; retry with the same idempotency key") from None
        finally:
            self._calls -= 1

    async def close(self) -> None:
        for chore in self._chores:
            chore.cancel()
        await self.batcher.close()
        for pool in (self._threads, self._background, self._chore_thread):
            pool.shutdown(cancel_futures=True)
        self.app.close()

    async def _repeat(self, every_s: float, chore: Callable[[], bool | None]) -> None:
        """A chore returns True if it has more to do."""
        while True:
            await asyncio.sleep(every_s)
            try:
                while await self._loop.run_in_executor(self._chore_thread, chore):
                    await asyncio.sleep(0.05)
            except FairdrawError as error:
                log.warning("a background chore failed", cause=str(error))
            except Exception:
                log.exception("a background chore failed")

    def _prune(self) -> bool:
        more = [self.app.storage.write(prune) for prune in (replays.prune, guesses.prune)]
        return any(more)
