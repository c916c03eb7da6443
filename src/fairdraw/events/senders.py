"""The threads that send to each receiver, and the cache of receivers that keeps them."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

from fairdraw.cache.redis import SharedCache
from fairdraw.events.addresses import AddressPolicy
from fairdraw.events.deliveries import Delivery, Outcome, Result
from fairdraw.events.receivers import Receiver, ReceiverWithSecret, with_secrets
from fairdraw.events.stream import StreamSender
from fairdraw.events.webhook import WebhookSender
from fairdraw.logs import get_logger
from fairdraw.storage import Storage

log = get_logger(__name__)

WINDOW_MIN = 8
WINDOW_MAX = 256
FAILURES_FOR_DOWN = 3
PROBE_PAUSE_S_MIN = 1.0
PROBE_PAUSE_S_MAX = 60.0
IDLE_S_MAX = 30.0


class Sender(Protocol):
    """One thread's way to a receiver: a webhook's connection, or the stream."""

    def send(self, batch: Sequence[Delivery]) -> Result: ...

    def close(self) -> None: ...


class Senders:
    """The threads that send to one receiver, and what they have learnt of its health. They touch no database."""

    def __init__(
        self, receiver_id: str, new_sender: Callable[[], Sender], *, threads_max: int, at_once: int
    ) -> None:
        self._receiver_id = receiver_id
        self._new_sender = new_sender
        self._threads_max = threads_max
        self._at_once = at_once
        self._changed = threading.Condition()
        self._queue: deque[Delivery] = deque()
        self._threads = 0
        self._idle = 0
        self._closed = False
        self._failures = 0  # in a row
        self._down_since: float | None = None
        self._probe_at = 0.0
        self._paused_until = 0.0
        self.window = WINDOW_MIN  # how many deliveries one database may have out; it grows with success
        self.recoveries = 0  # signs that what failed before would now succeed
        self.last_error: str | None = None

    @property
    def is_down(self) -> bool:
        return self._down_since is not None

    @property
    def is_paused(self) -> bool:
        """Whether the receiver, being overloaded, asked for a wait that is not yet over."""
        return time.monotonic() < self._paused_until

    @property
    def wants_probe(self) -> bool:
        return time.monotonic() >= self._probe_at

    def take(self, batch: Sequence[Delivery]) -> None:
        """Queue these deliveries, and start as many threads as they need. Each gets its `result` later."""
        with self._changed:
            self._queue.extend(batch)
            if self._closed or self.is_paused:
                self._return_queue()
            wanted = math.ceil(len(self._queue) / self._at_once) - self._idle
            for _ in range(min(wanted, self._threads_max - self._threads)):
                # Daemons, so that a request that hangs cannot hold up the exit.
                threading.Thread(target=self._work, name="fairdraw-events-send", daemon=True).start()
                self._threads += 1
            self._changed.notify(len(batch))

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._return_queue()
            self._changed.notify_all()

    def _work(self) -> None:
        sender = self._new_sender()
        while batch := self._next():
            try:
                result = sender.send(batch)
            except Exception:
                log.exception("sending an event failed", receiver=self._receiver_id)
                sender.close()
                result = Result(Outcome.REJECTED, "an internal error; see the server's log")
            with self._changed:
                self._learn(result, retried=any(delivery.attempts for delivery in batch))
            for delivery in batch:
                delivery.result = result
        sender.close()

    def _next(self) -> list[Delivery]:
        """Wait for a thread's next batch. An empty one tells the thread to end."""
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._queue or self._closed, IDLE_S_MAX)
            self._idle -= 1
            if not self._queue:
                self._threads -= 1
            return [self._queue.popleft() for _ in range(min(self._at_once, len(self._queue)))]

    def _learn(self, result: Result, *, retried: bool) -> None:
        if result.outcome is Outcome.UNREACHABLE:
            self._note_failure(result)
            return
        if self.is_down:
            log.info("a receiver of events is back", receiver=self._receiver_id)
        if self.is_down or (retried and result.outcome is Outcome.DELIVERED):
            self.recoveries += 1
        self._failures = 0
        self._down_since = None
        self.window = min(WINDOW_MAX, self.window + 1)

    def _note_failure(self, result: Result) -> None:
        now = time.monotonic()
        self._failures += 1
        self.last_error = result.note
        self.window = max(WINDOW_MIN, self.window // 2)
        if result.retry_after_s:
            self._paused_until = max(self._paused_until, now + result.retry_after_s)
            self._return_queue()
        if self._down_since is None and self._failures >= FAILURES_FOR_DOWN:
            log.warning("a receiver of events is down", receiver=self._receiver_id, cause=result.note)
            self._down_since = now
            self._return_queue()
        if self._down_since is not None:
            pause_s = (now - self._down_since) / 10
            self._probe_at = now + min(max(PROBE_PAUSE_S_MIN, pause_s), PROBE_PAUSE_S_MAX)

    def _return_queue(self) -> None:
        while self._queue:
            self._queue.popleft().result = Result(Outcome.UNSENT)


FRESH_S = 0.5
REQUESTS_AT_ONCE = 16


class ReceiverCache:
    """One process's view of the receivers, each with its senders."""

    def __init__(
        self, home: Storage, redis: SharedCache | None, policy: AddressPolicy, passphrase: str | None
    ) -> None:
        self.home = home
        self.stream = StreamSender(redis)
        self._policy = policy
        self._passphrase = passphrase
        self._reading = threading.Lock()  # so all databases' threads share one connection to home
        self._read_at = -FRESH_S
        self._closed = False
        self._senders: dict[Receiver, Senders] = {}

    def current(self, *, fresh: bool = False) -> dict[Receiver, Senders]:
        """The receivers in use, as read within FRESH_S, or with `fresh` as read now."""
        with self._reading:
            if fresh or time.monotonic() - self._read_at >= FRESH_S:
                self._reload()
            return self._senders

    def close(self) -> None:
        """Stop all senders. It takes no lock, since a read of a silent database may hold that for long."""
        self._closed = True
        for senders in self._senders.values():
            senders.close()

    def _reload(self) -> None:
        known = self._senders
        found = self.home.read(with_secrets)
        self._senders = {each.receiver: known.get(each.receiver) or self._new_senders(each) for each in found}
        self._read_at = time.monotonic()
        for receiver, senders in (known | self._senders).items():
            if self._closed or receiver not in self._senders:
                senders.close()

    def _new_senders(self, stored: ReceiverWithSecret) -> Senders:
        receiver = stored.receiver
        if receiver.kind == "stream":
            return Senders(receiver.id, lambda: self.stream, threads_max=1, at_once=WINDOW_MAX)
        sender = partial(WebhookSender, stored, self._policy, self._passphrase)
        return Senders(receiver.id, sender, threads_max=REQUESTS_AT_ONCE, at_once=1)
