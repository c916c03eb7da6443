"""What one server process keeps running around its installation."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import ParamSpec, TypeVar

from fairdraw.api.access import Access
from fairdraw.app import Fairdraw
from fairdraw.cache.snapshot import Snapshot
from fairdraw.campaigns.directory import Directory
from fairdraw.codes import guesses
from fairdraw.draws import pulse
from fairdraw.errors import Busy, FairdrawError, SetupError
from fairdraw.guards import blocks, suspects
from fairdraw.guards.addresses import Ranges, parse_range
from fairdraw.guards.tokens import Tokens
from fairdraw.logs import get_logger
from fairdraw.settings import Settings
from fairdraw.storage import replays
from fairdraw.storage.batcher import Batcher, Staged
from fairdraw.times import system_clock

log = get_logger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

CALLS_WAITING_MAX = 1_000
CALL_WAIT_S = 30
PRUNE_EVERY_S = 600
REFILL_EVERY_S = 0.5
FLUSH_EVERY_S = 0.5
FOLLOW_EVERY_S = 0.3

# The writer, the reloading of caches and the chores must never wait for a connection.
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
        tokens, self.proxies = edge_of(settings)
        self.access = Access(lambda: loop.run_in_executor(self._background, app.keys.active), tokens)
        directory = Directory(app.storage)
        self.campaigns = Snapshot(lambda: loop.run_in_executor(self._background, directory.reload))
        self._chores: list[asyncio.Task[None]] = []
        self._every(PRUNE_EVERY_S, self._prune, self._chore_thread)
        if app.pool:
            self._every(REFILL_EVERY_S, partial(app.pool.refill, app.storage), self._chore_thread)
        self._stop_delivery = app.events.start_delivery()
        self.pulse = pulse.Pulse()
        self._chores.append(loop.create_task(self._store_pulse()))
        self.guards = guards = app.guarded_draws() if settings.guards == "on" else None
        if guards:
            self.guarded_draws = Staged(guards.run)
            self._every(FOLLOW_EVERY_S, partial(guards.blocklist.follow, app.storage), self._background)
            self._every(FLUSH_EVERY_S, partial(guards.verdicts.flush, app.storage), self._chore_thread)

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
        self._stop_delivery()
        for pool in (self._threads, self._background, self._chore_thread):
            pool.shutdown(cancel_futures=True)
        self.app.close()

    def _every(self, every_s: float, chore: Callable[[], bool | None], thread: ThreadPoolExecutor) -> None:
        """A chore returns True if it has more to do."""

        async def repeat() -> None:
            failing = False
            while True:
                try:
                    while await self._loop.run_in_executor(thread, chore):
                        await asyncio.sleep(0.01)
                    failing = False
                except FairdrawError as error:
                    if not failing:
                        log.warning("a background chore failed", cause=str(error))
                    failing = True
                except Exception:
                    log.exception("a background chore failed")
                await asyncio.sleep(every_s)

        self._chores.append(self._loop.create_task(repeat()))

    async def _store_pulse(self) -> None:
        while True:
            await asyncio.sleep((pulse.BEAT_MS - system_clock() % pulse.BEAT_MS) / 1000 + 0.01)
            if beats := self.pulse.take():
                with suppress(Busy):  # the live view shows a gap
                    await self.batcher.submit(pulse.settle_beats, beats)

    def _prune(self) -> bool:
        more = [self.app.storage.write(table.prune) for table in (replays, guesses, blocks, suspects, pulse)]
        return any(more)


def edge_of(settings: Settings) -> tuple[Tokens, Ranges]:
    """The checker of player tokens, and the trusted proxies."""
    try:
        proxies = Ranges(map(parse_range, settings.trusted_proxies.replace(",", " ").split()))
    except ValueError as error:
        raise SetupError(f"FAIRDRAW_TRUSTED_PROXIES: an entry {error}") from None
    return Tokens(settings.token_secret), proxies
