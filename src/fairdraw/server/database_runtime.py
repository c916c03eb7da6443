"""All that a server process keeps for one database, so that a slow one holds up no other."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar

from fairdraw.access import sessions
from fairdraw.app import Fairdraw
from fairdraw.cache.snapshot import Snapshot
from fairdraw.campaigns.campaign_cache import CampaignCache
from fairdraw.codes import guesses, issue
from fairdraw.draws.guarded import GuardedDraws
from fairdraw.draws.messages import Draw, EncodedDraw
from fairdraw.errors import Busy, FairdrawError
from fairdraw.guards import blocks, suspects
from fairdraw.logs import get_logger
from fairdraw.server import live_statistics
from fairdraw.server.batcher import Batcher, Staged
from fairdraw.server.metrics import Metrics
from fairdraw.server.writer.handle import Writer
from fairdraw.storage import Storage, idempotency, pruning
from fairdraw.storage.campaign_database import VISITORS_MAX, CampaignDatabase, mark_as_visitor

log = get_logger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

CALLS_WAITING_MAX = 1_000
CALL_WAIT_S = 30
REFILL_EVERY_S = 0.5
HEARTBEAT_EVERY_S = 0.5
HEARTBEAT_WAIT_S = 2

# Batches, the reloading of caches, the chores and the delivery of events must never wait for a connection.
_RESERVED_CONNECTIONS = 4


class DatabaseRuntime:
    def __init__(
        self,
        app: Fairdraw,
        storage: Storage,
        guards: GuardedDraws | None,
        metrics: Metrics,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        settings = app.settings
        self.storage = storage
        self._loop = loop
        threads = settings.pool_size - _RESERVED_CONNECTIONS
        if storage.home:
            self._threads = ThreadPoolExecutor(threads, "fairdraw-call")
        else:  # the home lane takes the calls that may go to any database
            threads += VISITORS_MAX * len(app.databases.others)
            self._threads = ThreadPoolExecutor(threads, "fairdraw-call", mark_as_visitor)
        self.background = ThreadPoolExecutor(1, "fairdraw-background")
        self.chore_thread = ThreadPoolExecutor(1, "fairdraw-chores")
        self._calls = 0
        self.batcher = Batcher(
            storage,
            loop,
            queue_max=settings.queue_max,
            queue_wait_ms=settings.queue_wait_ms,
            observe=metrics.batch_observer(storage.name),
        )
        self._writer = writer = Writer(app, storage)
        run = partial(guards.run, storage, writer.settle) if guards else writer.settle
        self.draws: Staged[Any, Draw | EncodedDraw] = Staged(run, writer.is_running)
        self.directory = CampaignCache(storage)
        self.campaigns = Snapshot(lambda: loop.run_in_executor(self.background, self.directory.reload))
        self.chores: list[asyncio.Task[None]] = []
        self.every(pruning.EVERY_S, partial(prune, storage, pruning.RunningTime()), self.chore_thread)
        if app.pool:
            self.every(REFILL_EVERY_S, partial(app.pool.refill, storage), self.chore_thread)
        if isinstance(storage, CampaignDatabase):
            self.chores.append(loop.create_task(self._follow_health(storage)))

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

    def every(self, every_s: float, chore: Callable[[], bool | None], thread: ThreadPoolExecutor) -> None:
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

        self.chores.append(self._loop.create_task(repeat()))

    async def close(self) -> None:
        for chore in self.chores:
            chore.cancel()
        await self.batcher.close()
        self._writer.close()
        for pool in (self._threads, self.background, self.chore_thread):
            pool.shutdown(cancel_futures=True)

    async def _follow_health(self, storage: CampaignDatabase) -> None:
        while True:
            probe = self._loop.run_in_executor(self.background, _trouble_with, storage)
            if not (await asyncio.wait([probe], timeout=HEARTBEAT_WAIT_S))[0]:
                _note_health(storage, "it is not answering")
            _note_health(storage, await probe)
            await asyncio.sleep(HEARTBEAT_EVERY_S)


def prune(storage: Storage, running_time: pruning.RunningTime) -> bool:
    """Forget one chunk of each table's old rows, and say whether more may be left."""
    storage.write(running_time.note)
    more = [
        storage.write(table.prune)
        for table in (idempotency, guesses, blocks, suspects, live_statistics, sessions)
    ]
    more.append(issue.restore_unexpired(storage))
    return any(more)


def _trouble_with(storage: CampaignDatabase) -> str | None:
    try:
        storage.probe()
    except Busy as error:
        return str(error)
    return None


def _note_health(storage: CampaignDatabase, trouble: str | None) -> None:
    if trouble and not storage.suspended:
        log.warning("a campaign database is down", database=storage.name, cause=trouble)
    elif storage.suspended and not trouble:
        log.info("a campaign database is back", database=storage.name)
    storage.suspended = bool(trouble)
