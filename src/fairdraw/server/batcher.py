"""Group commit: whatever arrives during one transaction forms the next."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, Generic, NamedTuple, Protocol

from fairdraw.errors import FairdrawError, OutcomeUnknown, Shed
from fairdraw.logs import get_logger
from fairdraw.storage.batches import Answer, BatchWork, Request
from fairdraw.storage.transactions import Storage

log = get_logger(__name__)


class Staged(Generic[Request, Answer]):
    """Work that has steps outside its transactions, and so runs them itself.

    While `overlaps` says so, a second batch may be prepared as the first is written.
    """

    def __init__(
        self,
        run: Callable[[Sequence[Request]], Sequence[Answer | FairdrawError]],
        overlaps: Callable[[], bool] = lambda: False,
    ) -> None:
        self.run = run
        self.overlaps = overlaps


class Waiter(Protocol):
    """The part of a future that the batcher uses."""

    def done(self) -> bool: ...

    def set_result(self, answer: Any, /) -> None: ...


Work = BatchWork[Request, Answer] | Staged[Request, Answer]

# Hears of each batch: its size, and the seconds that its first request queued and that it then took.
Observer = Callable[[int, float, float], None]

BATCH_MAX = 1_000
TRANSACTION_WAIT_S = 10.0
WRITING_MAX = 2
# A second batch is worth its commit from this size. None starts behind one that seems to be stuck.
OVERLAP_MIN = 64
OVERLAP_WITHIN_S = 0.1
_TICK_S = 0.05

# A request, who waits for it, when it came, and its share of a batch.
_Job = tuple[Any, Waiter, float, int]


class _Batch(NamedTuple):
    work: Work[Any, Any]
    jobs: list[_Job]
    since: float


class Committer:
    """Settles batches. A failure becomes the answer to every request, and is logged at most once a second."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._last_warning = 0.0

    def commit(
        self, settle: Work[Request, Answer], requests: list[Request]
    ) -> Sequence[Answer | FairdrawError]:
        try:
            if isinstance(settle, Staged):
                return settle.run(requests)
            return self._storage.write(lambda tx: settle(tx, requests))
        except FairdrawError as error:
            if time.monotonic() - self._last_warning > 1:
                self._last_warning = time.monotonic()
                log.warning("batch failed", requests=len(requests), cause=str(error))
            return [error] * len(requests)
        except Exception:
            log.exception("batch failed", requests=len(requests))
            return [OutcomeUnknown("an internal fault; retry with the same idempotency key")] * len(requests)


class Batcher:
    """Lives on one event loop, and writes from other threads.

    Each kind of work has its own queue and its own transactions, taken in turn. That keeps every
    transaction's locks in order, and a flood of one kind from starving another.
    """

    def __init__(
        self,
        storage: Storage,
        loop: asyncio.AbstractEventLoop,
        *,
        queue_max: int,
        queue_wait_ms: int,
        observe: Observer | None = None,
    ) -> None:
        self._committer = Committer(storage)
        self._loop = loop
        self._observe = observe
        self._queue_max = queue_max
        self._queue_wait_s = queue_wait_ms / 1000
        self._queues: dict[Work[Any, Any], deque[_Job]] = {}
        self._writing: list[_Batch] = []
        self._start_is_due = False
        self._timer: asyncio.TimerHandle | None = None
        self._batches: SimpleQueue[_Batch | None] = SimpleQueue()
        for _ in range(WRITING_MAX):
            threading.Thread(target=self._write, name="fairdraw-writer", daemon=True).start()

    def submit(
        self, settle: Work[Request, Answer], request: Request, weight: int = 1
    ) -> "asyncio.Future[Answer | FairdrawError]":
        """The future is resolved only after the commit. A refusal is a result, not an exception."""
        future = self._loop.create_future()
        self.enqueue(settle, request, future, weight)
        return future

    def enqueue(
        self, settle: Work[Request, Answer], request: Request, waiter: Waiter, weight: int = 1
    ) -> None:
        queue = self._queues.get(settle)
        if queue is None:
            queue = self._queues[settle] = deque()
        if len(queue) >= self._queue_max:
            raise Shed("too many requests are waiting; retry with the same idempotency key")
        queue.append((request, waiter, time.monotonic(), weight))
        if self._writing:
            if len(queue) == OVERLAP_MIN:
                self._start_next()
        elif not self._start_is_due:
            self._start_is_due = True
            self._loop.call_soon(self._start_next)
            self._timer = self._timer or self._loop.call_later(_TICK_S, self._enforce_waits)

    async def close(self) -> None:
        """Answer everything that was accepted, then stop."""
        while any(self._queues.values()) or any(
            not job[1].done() for each in self._writing for job in each.jobs
        ):
            await asyncio.sleep(_TICK_S)
        for _ in range(WRITING_MAX):
            self._batches.put(None)

    def _start_next(self) -> None:
        self._start_is_due = False
        waiting = [kind for kind, queue in self._queues.items() if queue]
        if not waiting or (self._writing and not self._may_overlap(waiting)):
            return
        settle = waiting[0]
        queue = self._queues[settle] = self._queues.pop(settle)  # to the back of the line
        jobs, room = [], BATCH_MAX
        while queue and room > 0:
            jobs.append(job := queue.popleft())
            room -= job[3]
        self._writing.append(batch := _Batch(settle, jobs, time.monotonic()))
        self._batches.put(batch)

    def _may_overlap(self, waiting: list[Work[Any, Any]]) -> bool:
        work, _, since = self._writing[0]
        return (
            len(self._writing) < WRITING_MAX
            and waiting == [work]
            and len(self._queues[work]) >= OVERLAP_MIN
            and time.monotonic() - since < OVERLAP_WITHIN_S
            and isinstance(work, Staged)
            and work.overlaps()
        )

    def _write(self) -> None:
        while batch := self._batches.get():
            answers = self._committer.commit(batch.work, [job[0] for job in batch.jobs])
            if not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self._finish, batch, answers)

    def _finish(self, batch: _Batch, answers: Sequence[Any]) -> None:
        self._writing = [each for each in self._writing if each is not batch]
        self._start_next()
        _, jobs, since = batch
        if self._observe:
            self._observe(len(jobs), since - jobs[0][2], time.monotonic() - since)
        for (_, waiter, _, _), answer in zip(jobs, answers, strict=True):
            try:
                if not waiter.done():
                    waiter.set_result(answer)
            except Exception:
                log.exception("an answer was not sent")

    def _enforce_waits(self) -> None:
        now = time.monotonic()
        shed = Shed("the request waited too long for its turn; retry with the same idempotency key")
        for queue in self._queues.values():
            while queue and now - queue[0][2] > self._queue_wait_s:
                waiter = queue.popleft()[1]
                if not waiter.done():
                    waiter.set_result(shed)
        unknown = OutcomeUnknown("the database is not answering; retry with the same idempotency key")
        for batch in self._writing:
            for _, waiter, _, _ in batch.jobs if now - batch.since > TRANSACTION_WAIT_S else ():
                if not waiter.done():
                    waiter.set_result(unknown)
        busy = self._writing or self._start_is_due
        self._timer = self._loop.call_later(_TICK_S, self._enforce_waits) if busy else None
