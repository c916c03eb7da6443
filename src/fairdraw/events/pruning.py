"""One database's slower chores: pruning, and sending again what Redis lost. Each step is one short chunk."""

import time
from functools import partial

from fairdraw.events import deliveries
from fairdraw.events.parcels import Outcome
from fairdraw.events.receiver_cache import ReceiverCache
from fairdraw.events.receivers import Receiver, removed_among
from fairdraw.storage import Storage
from fairdraw.storage.pruning import RunningTime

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
