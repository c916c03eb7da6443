import asyncio
from concurrent.futures import ThreadPoolExecutor

from fairdraw.errors import Busy
from fairdraw.server.jobs import JobRunner


def test_a_job_that_fails_is_run_again():
    faults = [Busy("the database is down"), ZeroDivisionError()]

    async def scenario():
        recovered = asyncio.Event()

        async def job():
            if faults:
                raise faults.pop()
            recovered.set()

        JobRunner(asyncio.get_running_loop()).every(0, job)
        await asyncio.wait_for(recovered.wait(), 20)

    asyncio.run(scenario())


def test_a_job_with_more_to_do_does_not_wait_for_its_next_time():
    chunks = [False, True, True]

    async def scenario(thread):
        loop, finished = asyncio.get_running_loop(), asyncio.Event()

        def job():
            more = chunks.pop()
            if not more:
                loop.call_soon_threadsafe(finished.set)
            return more

        JobRunner(loop).every_in(thread, 3_600, job)
        await asyncio.wait_for(finished.wait(), 20)

    with ThreadPoolExecutor(1) as thread:
        asyncio.run(scenario(thread))


def test_stopping_ends_a_job_that_is_under_way():
    async def scenario():
        began, ended = asyncio.Event(), asyncio.Event()

        async def job():
            began.set()
            try:
                await asyncio.Future()
            finally:
                ended.set()

        jobs = JobRunner(asyncio.get_running_loop())
        jobs.every(0, job)
        await began.wait()
        jobs.stop()
        await asyncio.wait_for(ended.wait(), 20)

    asyncio.run(scenario())
