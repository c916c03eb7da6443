"""The thread that does all of delivery's work on one database, over one connection at a time.

Each round it fans out the outbox, moves each receiver's `Feed` on, and does one short chunk of the slower work.
"""

import threading
import time
from functools import partial

from fairdraw.errors import FairdrawError
from fairdraw.events import deliveries
from fairdraw.events.deliveries import Delivery, Outcome, Result
from fairdraw.events.payloads import payloads_of
from fairdraw.events.receivers import Receiver, removed_among
from fairdraw.events.senders import ReceiverCache, Senders
from fairdraw.logs import get_logger
from fairdraw.storage import Storage, Tx
from fairdraw.storage.pruning import RunningTime

log = get_logger(__name__)

# Pauses between rounds. A longer one makes larger batches, and so fewer commits beside the draws'.
BEHIND_PAUSE_S = 0.02
BUSY_PAUSE_S = 0.1
IDLE_PAUSE_S = 0.25
UNHEARD_PAUSE_S = 1.0
FAILING_PAUSE_S = 0.5

RENEW_EVERY_S = 2.0
# An event that always fails is tried along with the rest, so this also bounds its tries.
HASTEN_EVERY_S = 5.0
PRUNE_EVERY_S = 60.0
WATCH_EVERY_S = 1.0


class Feed:
    """One receiver's events in one database, as one process works through them.

    A round is `plan` on a snapshot, `write` if that found work, and `hand_over` after the commit.
    A transaction may run twice, so only `hand_over` changes what a later round sees.
    """

    def __init__(self, receiver: Receiver, senders: Senders) -> None:
        self.receiver = receiver
        self._senders = senders
        self._out: list[Delivery] = []  # under our lease
        self._renewed_at = 0.0
        self._hastened_at = -HASTEN_EVERY_S
        self._recoveries = senders.recoveries
        self._hasten_by_ms: int | None = None
        self._notes: set[str | None] = set()
        self._dates_checked_ms = 0
        # The round in progress.
        self._finished: list[Delivery] = []
        self._claimed: list[Delivery] = []
        self._room = 0
        self._probing = False
        self._renewing = False
        self._giving_up = False
        self._hastened_all = False
        self._redating = False

    @property
    def is_busy(self) -> bool:
        return bool(self._out) or self._hasten_by_ms is not None

    @property
    def is_behind(self) -> bool:
        """Whether the last round took all that it had room for."""
        return len(self._claimed) >= self._senders.window // 2 and len(self._claimed) == self._room

    def take_notes(self) -> set[str | None]:
        """The notes of the successes that were stored since the last call."""
        notes = self._notes
        self._notes = set()
        return notes

    def plan(self, tx: Tx, now_ms: int) -> bool:
        """Choose this round's work, and say whether there is any, not counting what the outbox brings."""
        senders = self._senders
        now = time.monotonic()
        self._finished = [delivery for delivery in self._out if delivery.result]
        unfinished = len(self._out) - len(self._finished)
        self._renewing = bool(unfinished) and now - self._renewed_at >= RENEW_EVERY_S
        self._probing = senders.is_down
        self._room = self._room_beside(unfinished)
        self._giving_up = False
        if self._probing or senders.is_paused:
            self._giving_up = deliveries.any_of(tx, deliveries.overdue(self.receiver, now_ms))
        self._redating = self._finds_dates_ahead(tx, now_ms)
        if senders.recoveries != self._recoveries and now - self._hastened_at >= HASTEN_EVERY_S:
            self._recoveries = senders.recoveries
            self._hastened_at = now
            self._hasten_by_ms = now_ms
        if self._finished or self._renewing or self._giving_up or self._redating:
            return True
        if self._hasten_by_ms is not None:
            return True
        ready = deliveries.claimable(self.receiver.id, now_ms, early=self._probing)
        return self._room > 0 and deliveries.any_of(tx, ready)

    def write(self, tx: Tx) -> None:
        """Do the planned work, and claim more deliveries with their payloads."""
        receiver = self.receiver
        if self._finished:
            deliveries.store_results(tx, receiver, self._finished)
        if self._renewing:
            deliveries.renew(tx, receiver.id, self._out)
        if self._redating:
            deliveries.redate(tx, receiver.id)
        if self._giving_up:
            deliveries.give_up(tx, receiver, self._senders.last_error)
        if self._hasten_by_ms is not None:
            self._hastened_all = deliveries.hasten(tx, receiver.id, self._hasten_by_ms) < deliveries.CHUNK
        self._claimed = []
        if self._room > 0:
            self._claimed = deliveries.claim(tx, receiver.id, self._room, early=self._probing)
        payloads = payloads_of(tx, [delivery.event for delivery in self._claimed])
        for delivery, payload in zip(self._claimed, payloads, strict=True):
            if isinstance(payload, Result):
                delivery.result = payload
            else:
                delivery.payload = payload

    def hand_over(self) -> None:
        """Forget what was stored, and give the senders what was claimed."""
        finished = set(self._finished)
        again = {delivery.id for delivery in self._claimed}  # a lease of ours lapsed, or the event was resent
        self._out = [
            delivery for delivery in self._out if delivery not in finished and delivery.id not in again
        ]
        if self._renewing or not self._out:
            self._renewed_at = time.monotonic()
        if self._hastened_all:
            self._hasten_by_ms = None
            self._hastened_all = False
        self._out += self._claimed
        for delivery in finished:
            if delivery.result and delivery.result.outcome is Outcome.DELIVERED:
                self._notes.add(delivery.result.note)
        self._senders.take([delivery for delivery in self._claimed if delivery.result is None])

    def leave(self, tx: Tx) -> None:
        """Store what was sent, and let another server have the rest at once."""
        deliveries.store_results(tx, self.receiver, self._out)

    def _room_beside(self, unfinished: int) -> int:
        """How many more events may be claimed."""
        if self._senders.is_paused:
            return 0
        if self._probing:
            return 1 if self._senders.wants_probe and not unfinished else 0
        return self._senders.window - unfinished

    def _finds_dates_ahead(self, tx: Tx, now_ms: int) -> bool:
        """Look for rows dated ahead: at the start, whenever the clock goes back, and once in each length of a lease."""
        if 0 <= now_ms - self._dates_checked_ms < deliveries.LEASE_MS:
            return False
        if deliveries.any_ahead(tx, self.receiver.id, now_ms):
            return True
        self._dates_checked_ms = now_ms
        return False


class Pruner:
    """Drops old deliveries, and those of removed receivers."""

    def __init__(self, storage: Storage, home: Storage) -> None:
        self._storage = storage
        self._home = home
        self._running_time = RunningTime()
        self._due_at = 0.0

    def step(self) -> bool:
        """Prune one chunk for each receiver, if it is time, and say whether more is left."""
        if time.monotonic() < self._due_at:
            return False
        more = False
        if ids := self._storage.read(deliveries.receiver_ids):
            removed = self._home.read(partial(removed_among, ids=ids))
            self._storage.write(self._running_time.note)
            for each in ids:
                more |= self._prune(each, removed=each in removed)
        if not more:
            self._due_at = time.monotonic() + PRUNE_EVERY_S
        return more

    def _prune(self, receiver_id: str, *, removed: bool) -> bool:
        storage = self._storage
        counts = [storage.write(partial(deliveries.redate_delivered, receiver_id=receiver_id))]
        chunks = storage.read(partial(deliveries.stale_chunks, receiver_id=receiver_id, removed=removed))
        for state, by_ms, count in chunks:
            storage.write(partial(deliveries.drop, receiver_id=receiver_id, state=state, by_ms=by_ms))
            counts.append(count)
        return deliveries.CHUNK in counts


class StreamWatch:
    """Sends again what Redis lost: when the stream has a new life, it queues what was delivered in another."""

    def __init__(self, storage: Storage, receivers: ReceiverCache) -> None:
        self._storage = storage
        self._receivers = receivers
        self._due_at = 0.0
        self._life = ""
        self._swept_to: str | None = None  # an event's id, while a sweep is under way

    def step(self, stream: Receiver, lives_stored: set[str | None]) -> bool:
        """Requeue one chunk, and say whether more is left.

        `lives_stored` are those of the deliveries stored since the last step.
        """
        if lives_stored - {self._life}:  # a sweep may have passed these by while they were on their way
            self._life = ""
            self._swept_to = None
            self._due_at = 0.0
        if time.monotonic() >= self._due_at:
            self._due_at = time.monotonic() + WATCH_EVERY_S
            result = self._receivers.stream.send([])
            if result.outcome is Outcome.DELIVERED and result.note and result.note != self._life:
                self._life = result.note
                self._swept_to = ""
        if self._swept_to is None:
            return False
        after = self._swept_to
        lost = self._storage.read(lambda tx: deliveries.lost_from_stream(tx, stream.id, self._life, after))
        if lost:
            self._storage.write(lambda tx: deliveries.requeue(tx, stream.id, lost))
        self._swept_to = lost[-1].id if lost else None
        return bool(lost)


class Dispatcher(threading.Thread):
    """Runs rounds on one database until `stopping` is set."""

    def __init__(self, storage: Storage, receivers: ReceiverCache, stopping: threading.Event) -> None:
        super().__init__(name=f"fairdraw-events-{storage.name}", daemon=True)
        self._storage = storage
        self._receivers = receivers
        self._stopping = stopping
        self._feeds: dict[str, Feed] = {}
        self._pruner = Pruner(storage, receivers.home)
        self._watch = StreamWatch(storage, receivers)

    def run(self) -> None:
        pause_s = 0.0
        failing = False
        while not self._stopping.wait(pause_s):
            try:
                pause_s = self.round()
                failing = False
            except Exception as error:
                if not failing:
                    self._report(error)
                pause_s = FAILING_PAUSE_S
                failing = True
        try:
            if any(feed.is_busy for feed in self._feeds.values()):
                self._storage.write(self._leave)
        except Exception as error:  # the leases lapse by themselves
            self._report(error)

    def round(self) -> float:
        """Do one round, and return the pause before the next."""
        storage = self._storage
        outbox_ids, behind = storage.read(partial(deliveries.peek_outbox, receiver_count=len(self._feeds)))
        # Read after the outbox, so it holds every receiver that was added before one of these events.
        senders = self._receivers.current(fresh=bool(outbox_ids))
        if outbox_ids and len(senders) > len(self._feeds):
            outbox_ids = []  # they were measured out for fewer receivers
            behind = True
        self._feeds = {each.id: self._feeds.get(each.id) or Feed(each, senders[each]) for each in senders}
        feeds = list(self._feeds.values())

        def plan(tx: Tx) -> list[Feed]:
            now_ms = tx.now_ms()
            return [feed for feed in feeds if feed.plan(tx, now_ms) or outbox_ids]

        def write(tx: Tx) -> None:
            if outbox_ids:
                deliveries.fan_out(tx, outbox_ids, list(senders))
            for feed in active:
                feed.write(tx)

        active = storage.read(plan) if feeds else []
        if active or outbox_ids:
            storage.write(write)
        for feed in active:
            feed.hand_over()
        for feed in feeds:
            if feed.receiver.kind == "stream":
                behind |= self._watch.step(feed.receiver, feed.take_notes())
        if self._pruner.step() or behind or any(feed.is_behind for feed in active):
            return BEHIND_PAUSE_S
        if active or any(feed.is_busy for feed in feeds):
            return BUSY_PAUSE_S
        return IDLE_PAUSE_S if feeds else UNHEARD_PAUSE_S

    def _leave(self, tx: Tx) -> None:
        for feed in self._feeds.values():
            feed.leave(tx)

    def _report(self, error: Exception) -> None:
        if isinstance(error, FairdrawError):
            log.warning("events wait for their database", database=self._storage.name, cause=str(error))
        else:
            log.error("delivering events failed", database=self._storage.name, exc_info=error)
