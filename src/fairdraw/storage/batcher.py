"""Group commit: whatever arrives during one transaction forms the next."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

from fairdraw.errors import FairdrawError, OutcomeUnknown, Shed
from fairdraw.logs import get_logger
from fairdraw.storage.transactions import Storage, Tx

log = get_logger(__name__)

Request = TypeVar("Request")
Answer = TypeVar("Answer")
# Settles a batch in one transaction, with one answer or refusal for each request, in order.
Settle = Callable[[Tx, Sequence[Request]], Sequence[Answer | FairdrawError]]


class Staged(Generic[Request, Answer]):
    """Work that has steps outside its transactions, and so runs them itself."""

    def __init__(self, run: Callable[[Sequence[Request]], Sequence[Answer | FairdrawError]]) -> None:
        self.run = run


Work = Settle[Request, Answer] | Staged[Request, Answer]

# Hears of each batch: its size, and the seconds that its first request queued and that it then took.
Observer = Callable[[int, float, float], None]

BATCH_MAX = 1_000
TRANSACTION_WAIT_S = 10.0
_TICK_S = 0.05

# A request, its future, when it came, and its share of a batch.
_Job = tuple[Any, "asyncio.Future[Any]", float, int]


def settle_alone(storage: Storage, settle: Settle[Request, Answer], request: Request) -> Answer:
    """A batch of one, for callers with no event loop."""
    [answer] = storage.write(lambda tx: settle(tx, [request]))
    if isinstance(answer, FairdrawError):
        raise answer
    return answer


def each_or_refusal(
    answer: Callable[[Request], Answer], requests: Sequence[Request]
) -> list[Answer | FairdrawError]:
    answers: list[Answer | FairdrawError] = []
    for request in requests:
        try:
            answers.append(answer(request))
        except FairdrawError as refusal:
            answers.append(refusal.with_traceback(None))
    return answers


class Batcher:
    """Lives on one event loop and writes from one thread.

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
        self._storage = storage
        self._loop = loop
        self._observe = observe
        self._queue_max = queue_max
        self._queue_wait_s = queue_wait_ms / 1000
        self._queues: dict[Work[Any, Any], deque[_Job]] = {}
        self._writing: list[_Job] = []
        self._writing_since = 0.0
        self._active = False
        self._timer: asyncio.TimerHandle | None = None
        self._last_warning = 0.0
        self._batches: SimpleQueue[tuple[Work[Any, Any], list[Any]] | None] = SimpleQueue()
        threading.Thread(target=self._write, name="fairdraw-writer", daemon=True).start()

    def submit(
        self, settle: Work[Request, Answer], request: Request, weight: int = 1
    ) -> "asyncio.Future[Answer | FairdrawError]":
        """The future is resolved only after the commit. A refusal is a result, not an exception."""
        queue = self._queues.get(settle)
        if queue is None:
            queue = self._queues[settle] = deque()
        if len(queue) >= self._queue_max:
            raise Shed("too many requests are waiting; retry with the same idempotency key")
        future = self._loop.create_future()
        queue.append((request, future, time.monotonic(), weight))
        if not self._active:
            self._active = True
            self._loop.call_soon(self._start_next)
            self._timer = self._timer or self._loop.call_later(_TICK_S, self._enforce_waits)
        return future

    async def close(self) -> None:
        """Answer everything that was accepted, then stop."""
        while any(self._queues.values()) or any(not future.done() for _, future, *_ in self._writing):
            await asyncio.sleep(_TICK_S)
        self._batches.put(None)

    def _start_next(self) -> None:
        self._writing = []
        settle = next((kind for kind, queue in self._queues.items() if queue), None)
        if settle is None:
            self._active = False
            return
        queue = self._queues[settle] = self._queues.pop(settle)  # to the back of the line
        room = BATCH_MAX
        while queue and room > 0:
            self._writing.append(queue.popleft())
            room -= self._writing[-1][3]
        self._writing_since = time.monotonic()
        self._batches.put((settle, [job[0] for job in self._writing]))

    def _write(self) -> None:
        while batch := self._batches.get():
            answers = self._commit(*batch)
            if not self._loop.is_closed():
                self._loop.call_soon_threadsafe(self._finish, answers)

    def _commit(self, settle: Work[Any, Any], requests: list[Any]) -> Sequence[Any]:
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

    def _finish(self, answers: Sequence[Any]) -> None:
        jobs, since = self._writing, self._writing_since
        if self._observe:
            self._observe(len(jobs), since - jobs[0][2], time.monotonic() - since)
        self._start_next()
        for (_, future, _, _), answer in zip(jobs, answers, strict=True):
            if not future.done():
                future.set_result(answer)

    def _enforce_waits(self) -> None:
        now = time.monotonic()
        shed = Shed("the request waited too long for its turn; retry with the same idempotency key")
        for queue in self._queues.values():
            while queue and now - queue[0][2] > self._queue_wait_s:
                future = queue.popleft()[1]
                if not future.done():
                    future.set_result(shed)
        if now - self._writing_since > TRANSACTION_WAIT_S:
            unknown = OutcomeUnknown("the database is not answering; retry with the same idempotency key")
            for _, future, *_ in self._writing:
                if not future.done():
                    future.set_result(unknown)
        self._timer = self._loop.call_later(_TICK_S, self._enforce_waits) if self._active else None
