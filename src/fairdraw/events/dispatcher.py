"""The thread that does all of delivery's work on one database, over one connection at a time."""

import threading
from functools import partial

from fairdraw.errors import FairdrawError
from fairdraw.events import deliveries
from fairdraw.events.feed import Feed
from fairdraw.events.pruning import Pruner, StreamWatch
from fairdraw.events.receiver_cache import ReceiverCache
from fairdraw.logs import get_logger
from fairdraw.storage import Storage, Tx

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
