"""A server's periodic work: the runner, and the jobs that belong to no one package. `Worker` schedules them."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from functools import partial

from fairdraw.access import sessions, submissions
from fairdraw.codes import guesses, issue
from fairdraw.errors import Busy, FairdrawError
from fairdraw.guards import blocks, hits, suspects
from fairdraw.logs import get_logger
from fairdraw.players import handles
from fairdraw.server import live_statistics
from fairdraw.server.batcher import Batcher
from fairdraw.server.metrics import Metrics
from fairdraw.storage import Storage, idempotency, pruning
from fairdraw.storage.campaign_database import CampaignDatabase
from fairdraw.values.times import system_clock

log = get_logger(__name__)

HEALTH_WAIT_S = 2
_PAUSE_S = 0.01

# A job returns True if it has more to do at once.
Job = Callable[[], Awaitable[bool | None]]


class JobRunner:
    """Repeats jobs on the event loop. A job never overlaps itself, and one that fails is run again."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._tasks: list[asyncio.Task[None]] = []

    def every(self, every_s: float, job: Job, *, aligned: bool = False) -> None:
        """Run a job now, and again after each pause. If `aligned`, all servers' clocks start it together."""
        self._tasks.append(self._loop.create_task(self._repeat(every_s, job, aligned)))

    def every_in(self, thread: Executor, every_s: float, job: Callable[[], bool | None]) -> None:
        """Repeat a job that blocks, in a thread."""
        self.every(every_s, partial(self._loop.run_in_executor, thread, job))

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _repeat(self, every_s: float, job: Job, aligned: bool) -> None:
        failing = False
        while True:
            try:
                while await job():
                    await asyncio.sleep(_PAUSE_S)
                failing = False
            except FairdrawError as error:
                if not failing:  # an outage is logged once
                    log.warning("a background chore failed", cause=str(error))
                failing = True
            except Exception:
                log.exception("a background chore failed")
            if aligned:
                await asyncio.sleep(every_s - (system_clock() / 1000) % every_s + _PAUSE_S)
            else:
                await asyncio.sleep(every_s)


def prune(storage: Storage, running_time: pruning.RunningTime) -> bool:
    """Forget one chunk of each table's old rows, and say whether more may be left."""
    storage.write(running_time.note)
    more = [
        storage.write(table.prune)
        for table in (
            idempotency,
            guesses,
            blocks,
            suspects,
            hits,
            handles,
            live_statistics,
            sessions,
            submissions,
        )
    ]
    more.append(issue.restore_unexpired(storage))
    return any(more)


async def store_statistics(
    statistics: live_statistics.LiveStatistics, metrics: Metrics, batcher: Batcher
) -> None:
    """Move this process's counts of draws to the metrics, and to the database for the live view."""
    counted = statistics.take()
    metrics.count_draws(counted.values())
    if counted:
        await batcher.submit(live_statistics.commit_counts, counted)  # if refused, the live view shows a gap


async def check_health(storage: CampaignDatabase, thread: Executor) -> None:
    """Suspend a campaign's own database while it does not answer, so that its requests fail at once."""
    probe = asyncio.get_running_loop().run_in_executor(thread, _trouble_with, storage)
    await asyncio.wait([probe], timeout=HEALTH_WAIT_S)
    if not probe.done():
        _note_health(storage, "it is not answering")
    _note_health(storage, await probe)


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
