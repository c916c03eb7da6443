"""A server's job for reports: it keeps their tallies near the present, so that each opens at once."""

import asyncio
import time
from concurrent.futures import Executor

from fairdraw.reports.service import Reports
from fairdraw.reports.tallies import campaigns_behind
from fairdraw.storage import Storage

EVERY_S = 5
# After a step it rests this many times as long, so that even a first count leaves the server to its draws.
REST_FACTOR = 9
REST_S_MAX = 5


async def keep_tallies(reports: Reports, storage: Storage, thread: Executor) -> bool:
    """Take one step for each campaign that is behind, and say whether more is left. With none, it only reads."""
    loop = asyncio.get_running_loop()
    has_more = False
    for campaign_id in await loop.run_in_executor(thread, storage.read, campaigns_behind):
        began = time.monotonic()
        has_more |= await loop.run_in_executor(thread, reports.catch_up, storage, campaign_id)
        await asyncio.sleep(min(REST_S_MAX, REST_FACTOR * (time.monotonic() - began)))
    return has_more
