"""What one server process keeps running around its installation."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import ParamSpec, TypeVar

from fairdraw.api.access import Access
from fairdraw.app import Fairdraw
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

# The writer and the two background threads must never wait for a connection.
_RESERVED_CONNECTIONS = 3


class Worker:
    def __init__(self, app: Fairdraw, loop: asyncio.AbstractEventLoop) -> None:
        settings = app.settings
        self.app = app
        self._loop = loop
        self._threads = ThreadPoolExecutor(settings.pool_size - _RESERVED_CONNECTIONS, "fairdraw-call")
        self._background = ThreadPoolExecutor(2, "fairdraw-background")
        self._calls = 0
        self.batcher = Batcher(
            app.storage, loop, queue_max=settings.queue_max, queue_wait_ms=settings.queue_wait_ms
        )
        self.access = Access(lambda: loop.run_in_executor(self._background, app.keys.active))
        self._chores = [loop.create_task(self._prune())]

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
        for pool in (self._threads, self._background):
            pool.shutdown(cancel_futures=True)
        self.app.close()

    async def _prune(self) -> None:
        while True:
            await asyncio.sleep(PRUNE_EVERY_S)
            try:
                while await self._loop.run_in_executor(
                    self._background, self.app.storage.write, replays.prune
                ):
                    await asyncio.sleep(0.1)
            except FairdrawError as error:
                log.warning("old idempotency keys were not pruned", cause=str(error))
