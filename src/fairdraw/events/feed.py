"""One receiver's events in one database, as one process works through them."""

import time

from fairdraw.events import clock_jumps, deliveries
from fairdraw.events.parcels import Delivery, Outcome, Result
from fairdraw.events.payloads import payloads_of
from fairdraw.events.receivers import Receiver
from fairdraw.events.senders import Senders
from fairdraw.storage import Tx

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
            clock_jumps.redate(tx, receiver.id)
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
        if clock_jumps.any_ahead(tx, self.receiver.id, now_ms):
            return True
        self._dates_checked_ms = now_ms
        return False
