"""The thread that does all of delivery's work on one database, over one connection at a time."""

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

RENEW_EVERY_S = 2.0
# An event that always fails is tried along with the rest, so this also bounds its tries.
HASTEN_EVERY_S = 5.0


class Feed:
    """A round is `plan` on a snapshot, `write` if that found work, and `hand_over` after the commit.

    A transaction may run twice, so only `hand_over` changes what a later round sees.
    """

    def __init__(self, receiver: Receiver, courier: Senders) -> None:
        self.receiver = receiver
        self._courier = courier
        self._out: list[Delivery] = []
        self._renewed_at = 0.0
        self._hastened_at = -HASTEN_EVERY_S
        self._recoveries = courier.recoveries
        self._hasten_by_ms: int | None = None
        self._notes: set[str | None] = set()
        self._dates_checked_ms = 0
        # The round in progress.
        self._finished: list[Delivery] = []
        self._claimed: list[Delivery] = []
        self._room = 0
        self._probing = self._renewing = self._giving_up = self._hastened_all = self._redating = False

    @property
    def is_busy(self) -> bool:
        return bool(self._out) or self._hasten_by_ms is not None

    @property
    def is_behind(self) -> bool:
        """The last round took all that it had room for."""
        return len(self._claimed) >= self._courier.window // 2 and len(self._claimed) == self._room

    def take_notes(self) -> set[str | None]:
        """Those of the deliveries that were stored since the last call."""
        notes, self._notes = self._notes, set()
        return notes

    def plan(self, tx: Tx, now_ms: int) -> bool:
        """Whether there is anything to write, not counting what the outbox brings."""
        courier, now = self._courier, time.monotonic()
        self._finished = [parcel for parcel in self._out if parcel.result]
        unfinished = len(self._out) - len(self._finished)
        self._renewing = bool(unfinished) and now - self._renewed_at >= RENEW_EVERY_S
        self._probing = courier.is_down
        self._room = self._room_beside(unfinished)
        self._giving_up = False
        if self._probing or courier.is_paused:
            self._giving_up = deliveries.any_of(tx, deliveries.overdue(self.receiver, now_ms))
        self._redating = self._finds_dates_ahead(tx, now_ms)
        if courier.recoveries != self._recoveries and now - self._hastened_at >= HASTEN_EVERY_S:
            self._recoveries, self._hastened_at, self._hasten_by_ms = courier.recoveries, now, now_ms
        if self._finished or self._renewing or self._giving_up or self._redating:
            return True
        if self._hasten_by_ms is not None:
            return True
        ready = deliveries.claimable(self.receiver.id, now_ms, early=self._probing)
        return self._room > 0 and deliveries.any_of(tx, ready)

    def write(self, tx: Tx) -> None:
        receiver = self.receiver
        if self._finished:
            deliveries.settle(tx, receiver, self._finished)
        if self._renewing:
            deliveries.renew(tx, receiver.id, self._out)
        if self._redating:
            deliveries.redate(tx, receiver.id)
        if self._giving_up:
            deliveries.give_up(tx, receiver, self._courier.last_error)
        if self._hasten_by_ms is not None:
            self._hastened_all = deliveries.hasten(tx, receiver.id, self._hasten_by_ms) < deliveries.CHUNK
        self._claimed = (
            deliveries.claim(tx, receiver.id, self._room, early=self._probing) if self._room > 0 else []
        )
        payloads = payloads_of(tx, [parcel.event for parcel in self._claimed])
        for parcel, payload in zip(self._claimed, payloads, strict=True):
            if isinstance(payload, Result):
                parcel.result = payload
            else:
                parcel.payload = payload

    def hand_over(self) -> None:
        finished = set(self._finished)
        again = {parcel.id for parcel in self._claimed}  # a lease of ours lapsed, or the event was resent
        self._out = [parcel for parcel in self._out if parcel not in finished and parcel.id not in again]
        if self._renewing or not self._out:
            self._renewed_at = time.monotonic()
        if self._hastened_all:
            self._hasten_by_ms, self._hastened_all = None, False
        self._out += self._claimed
        results = (parcel.result for parcel in finished)
        self._notes |= {each.note for each in results if each and each.outcome is Outcome.DELIVERED}
        self._courier.take([parcel for parcel in self._claimed if parcel.result is None])

    def leave(self, tx: Tx) -> None:
        """Store what was sent, and let another server have the rest at once."""
        deliveries.settle(tx, self.receiver, self._out)

    def _room_beside(self, unfinished: int) -> int:
        """How many more events may be claimed."""
        if self._courier.is_paused:
            return 0
        if self._probing:
            return int(self._courier.wants_probe and not unfinished)
        return self._courier.window - unfinished

    def _finds_dates_ahead(self, tx: Tx, now_ms: int) -> bool:
        """Look at the start, whenever the clock goes back, and otherwise once in each length of a lease."""
        if 0 <= now_ms - self._dates_checked_ms < deliveries.LEASE_MS:
            return False
        if deliveries.any_ahead(tx, self.receiver.id, now_ms):
            return True
        self._dates_checked_ms = now_ms
        return False


PRUNE_EVERY_S = 60.0
WATCH_EVERY_S = 1.0


class Pruner:
    def __init__(self, storage: Storage, home: Storage) -> None:
        self._storage = storage
        self._home = home
        self._running_time = RunningTime()
        self._due_at = 0.0

    def step(self) -> bool:
        """Whether more is left."""
        if time.monotonic() < self._due_at:
            return False
        storage = self._storage
        ids = storage.read(deliveries.receiver_ids)
        removed = self._home.read(partial(removed_among, ids=ids)) if ids else []
        more = False
        if ids:
            storage.write(self._running_time.note)
        for each in ids:
            more |= storage.write(partial(deliveries.redate_delivered, receiver_id=each)) == deliveries.CHUNK
            chunks = storage.read(partial(deliveries.stale_chunks, receiver_id=each, removed=each in removed))
            for state, by_ms, count in chunks:
                storage.write(partial(deliveries.drop, receiver_id=each, state=state, by_ms=by_ms))
                more |= count == deliveries.CHUNK
        if not more:
            self._due_at = time.monotonic() + PRUNE_EVERY_S
        return more


class StreamWatch:
    """Whenever the stream has a new life, it queues again what was delivered in another."""

    def __init__(self, storage: Storage, roster: ReceiverCache) -> None:
        self._storage = storage
        self._roster = roster
        self._due_at = 0.0
        self._life = ""
        self._swept_to: str | None = None  # an event's id, while a sweep is under way

    def step(self, stream: Receiver, lives_stored: set[str | None]) -> bool:
        """Whether more is left. `lives_stored` are those of the deliveries stored since the last step."""
        if lives_stored - {self._life}:  # a sweep may have passed these by while they were on their way
            self._life, self._swept_to, self._due_at = "", None, 0.0
        if time.monotonic() >= self._due_at:
            self._due_at = time.monotonic() + WATCH_EVERY_S
            result = self._roster.stream.send([])
            if result.outcome is Outcome.DELIVERED and result.note and result.note != self._life:
                self._life, self._swept_to = result.note, ""
        if self._swept_to is None:
            return False
        life, after = self._life, self._swept_to
        lost = self._storage.read(lambda tx: deliveries.lost_from_stream(tx, stream.id, life, after))
        if lost:
            self._storage.write(lambda tx: deliveries.requeue(tx, stream.id, lost))
        self._swept_to = lost[-1].id if lost else None
        return bool(lost)


log = get_logger(__name__)

# Pauses between rounds. A longer one makes larger batches, and so fewer commits beside the draws'.
BEHIND_PAUSE_S = 0.02
BUSY_PAUSE_S = 0.1
IDLE_PAUSE_S = 0.25
UNHEARD_PAUSE_S = 1.0
FAILING_PAUSE_S = 0.5


class Dispatcher(threading.Thread):
    def __init__(self, storage: Storage, roster: ReceiverCache, stopping: threading.Event) -> None:
        super().__init__(name=f"fairdraw-events-{storage.name}", daemon=True)
        self._storage = storage
        self._roster = roster
        self._stopping = stopping
        self._feeds: dict[str, Feed] = {}
        self._pruner = Pruner(storage, roster.home)
        self._watch = StreamWatch(storage, roster)

    def run(self) -> None:
        pause_s, failing = 0.0, False
        while not self._stopping.wait(pause_s):
            try:
                pause_s, failing = self.round(), False
            except Exception as error:
                if not failing:
                    self._report(error)
                pause_s, failing = FAILING_PAUSE_S, True
        try:
            if any(feed.is_busy for feed in self._feeds.values()):
                self._storage.write(self._leave)
        except Exception as error:  # the leases lapse by themselves
            self._report(error)

    def round(self) -> float:
        """Returns the pause before the next."""
        storage = self._storage
        outbox_ids, behind = storage.read(partial(deliveries.peek_outbox, receiver_count=len(self._feeds)))
        # Read after the outbox, so it holds every receiver that was added before one of these events.
        couriers = self._roster.current(fresh=bool(outbox_ids))
        if outbox_ids and len(couriers) > len(self._feeds):
            outbox_ids, behind = [], True  # they were measured out for fewer receivers
        self._feeds = {each.id: self._feeds.get(each.id) or Feed(each, couriers[each]) for each in couriers}
        feeds = list(self._feeds.values())

        def plan(tx: Tx) -> list[Feed]:
            now_ms = tx.now_ms()
            return [feed for feed in feeds if feed.plan(tx, now_ms) or outbox_ids]

        def write(tx: Tx) -> None:
            if outbox_ids:
                deliveries.fan_out(tx, outbox_ids, list(couriers))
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
