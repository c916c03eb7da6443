"""A server's job for retention."""

import asyncio
import time
from collections.abc import Iterator
from functools import partial

from fairdraw.access.actions import SERVER
from fairdraw.logs import get_logger
from fairdraw.players.retention.periods import DAY_MS, Periods
from fairdraw.players.retention.sweep import Sweep
from fairdraw.server.database_runtime import DatabaseRuntime
from fairdraw.storage import Storage, Tx, pruning

log = get_logger(__name__)

EVERY_S = 3_600
# Removal cannot be undone, so a clock that jumps ahead is believed only after servers have run with it for this long.
DOUBT_MS = 7 * DAY_MS
# So that no stretch of rows is read more than once a day.
PATIENCE_MS = DAY_MS
REST_FACTOR = 9  # a pass takes a tenth of the time, and leaves the rest to requests


def begin_sweep(periods: Periods, storage: Storage, running_time: pruning.RunningTime) -> Sweep:
    def believed_ms(tx: Tx) -> int:
        running_time.note(tx)
        return pruning.believed_ms(tx, DOUBT_MS)

    return Sweep(storage, periods, storage.write(believed_ms), SERVER, patience_ms=PATIENCE_MS)


async def remove_old_data(
    periods: Periods, runtime: DatabaseRuntime, running_time: pruning.RunningTime
) -> None:
    """Make one pass over a database. Its other jobs have their thread between the steps."""
    in_thread = partial(asyncio.get_running_loop().run_in_executor, runtime.job_thread)
    sweep = await in_thread(begin_sweep, periods, runtime.storage, running_time)
    steps = sweep.steps()
    while (took_s := await in_thread(_take_step, steps)) is not None:
        await asyncio.sleep(REST_FACTOR * took_s)
    if rows := sweep.removed.total():
        log.info("old personal data was removed", database=runtime.storage.name, rows=rows)


def _take_step(steps: Iterator[None]) -> float | None:
    """Return how long it took, or None if there was none left."""
    began = time.monotonic()
    for _ in steps:
        return time.monotonic() - began
    return None
