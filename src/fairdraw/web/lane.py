"""Keeps work that anyone can ask for from taking more than one thread."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fairdraw.errors import Busy


class Lane:
    """Lets one request through at a time. A bounded number wait for their turn, each for a bounded time."""

    def __init__(self, waiting_max: int, wait_s: float) -> None:
        self._lock = asyncio.Lock()
        self._room = waiting_max
        self._wait_s = wait_s

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if not self._room:
            raise Busy("too many requests are waiting; retry shortly")
        self._room -= 1
        try:
            async with asyncio.timeout(self._wait_s):
                await self._lock.acquire()
        except TimeoutError:
            raise Busy("other requests are taking long; retry shortly") from None
        finally:
            self._room += 1
        try:
            yield
        finally:
            self._lock.release()
