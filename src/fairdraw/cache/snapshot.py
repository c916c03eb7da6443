"""A small value kept in process memory and never more than a second old."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from fairdraw.errors import Busy

T = TypeVar("T")

REFRESH_AFTER_S = 0.4
STALE_AFTER_S = 0.9
LOAD_GAP_S = 0.02
LOAD_WAIT_S = 2.0


class Snapshot(Generic[T]):
    """A value that is reloaded ahead of time while in use. One load serves all who wait."""

    def __init__(self, load: Callable[[], Awaitable[T]]) -> None:
        self._load = load
        self._value: T | None = None
        self._as_of = self._last_attempt = float("-inf")
        self._loading: asyncio.Task[Exception | None] | None = None

    def peek(self) -> T | None:
        """The value if it is fresh, without waiting."""
        age_s = time.monotonic() - self._as_of
        if age_s > REFRESH_AFTER_S:
            self._start_loading()
        return self._value if age_s < STALE_AFTER_S else None

    def last_known(self) -> T | None:
        """The value however old it is, for wording a refusal while loads fail."""
        return self._value

    async def recent(self) -> T:
        value = self.peek()
        return await self.latest() if value is None else value

    async def latest(self) -> T:
        """The value as it is now, or later."""
        asked = time.monotonic()
        while self._as_of < asked or self._value is None:
            done, _ = await asyncio.wait([self._start_loading()], timeout=LOAD_WAIT_S)
            if not done:
                raise Busy("the database is not answering; retry shortly")
            if error := done.pop().result():
                raise error.with_traceback(None)
        return self._value

    def _start_loading(self) -> "asyncio.Task[Exception | None]":
        if self._loading is None:
            self._loading = asyncio.create_task(self._reload())
        return self._loading

    async def _reload(self) -> Exception | None:
        try:
            await asyncio.sleep(max(0, self._last_attempt + LOAD_GAP_S - time.monotonic()))
            started = self._last_attempt = time.monotonic()
            self._value = await self._load()
            self._as_of = started
        except Exception as error:
            return error
        finally:
            self._loading = None
        return None
