"""What an operator reads about one database's deliveries."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec import Struct
from sqlalchemy import func, select

from fairdraw.events.clock_jumps import waiting_since_ms
from fairdraw.events.deliveries import row
from fairdraw.events.delivery_rows import State
from fairdraw.events.outbox import Event, EventType
from fairdraw.storage import Tx
from fairdraw.values.times import from_ms

PAGE_SIZE = 200

_ERROR_SEARCH_MAX = 1_000


class Backlog(Struct):
    waiting: int = 0
    failed: int = 0
    oldest_wait_s: float = 0.0

    def add(self, other: "Backlog") -> None:
        self.waiting += other.waiting
        self.failed += other.failed
        self.oldest_wait_s = max(self.oldest_wait_s, other.oldest_wait_s)


class FailedEvent(Struct, frozen=True):
    id: str
    type: EventType
    at: datetime
    subject: str
    attempts: int
    failed: datetime
    error: str | None


def backlogs(tx: Tx, receiver_ids: Sequence[str]) -> dict[str, Backlog]:
    found = {each: Backlog() for each in receiver_ids}
    query = (
        select(row.receiver, row.state, func.count(), func.min(row.since_ms), func.max(row.since_ms))
        .where(row.receiver.in_(receiver_ids), row.state.in_((State.WAITING, State.FAILED)))
        .group_by(row.receiver, row.state)
    )
    for receiver_id, state, count, since_ms, latest_ms in tx.execute(query).all():
        backlog = found[receiver_id]
        if state == State.FAILED:
            backlog.failed = count
        else:
            backlog.waiting = count
            backlog.oldest_wait_s = _oldest_wait_ms(tx, receiver_id, since_ms, latest_ms) / 1000
    return found


def _oldest_wait_ms(tx: Tx, receiver_id: str, earliest_ms: int, latest_ms: int) -> int:
    now_ms = tx.now_ms()
    starts_ms = [earliest_ms, now_ms]
    if latest_ms > now_ms:  # the clock was ahead, and no server has re-dated them yet
        ahead = select(row.event, row.since_ms).where(
            row.receiver == receiver_id, row.state == State.WAITING, row.since_ms > now_ms
        )
        for first in tx.execute(ahead.order_by(row.id).limit(1)):  # ids begin with their event's time
            starts_ms.append(waiting_since_ms(first.event, first.since_ms, now_ms))
    return now_ms - min(starts_ms)


def waiting_error(tx: Tx, receiver_id: str) -> str | None:
    """Why events wait: the latest error among those that have waited longest."""
    waiting = select(row.result, row.tried_ms).where(row.receiver == receiver_id, row.state == State.WAITING)
    oldest = waiting.order_by(row.since_ms).limit(_ERROR_SEARCH_MAX).subquery()
    query = select(oldest.c.result).where(oldest.c.result.is_not(None)).order_by(oldest.c.tried_ms.desc())
    return tx.execute(query.limit(1)).scalar()


def failed_events(tx: Tx, receiver_id: str, after: str) -> list[FailedEvent]:
    query = select(row.id, row.event, row.attempts, row.since_ms, row.result).where(
        row.receiver == receiver_id, row.state == State.FAILED, row.id > after
    )
    page = []
    for each in tx.execute(query.order_by(row.id).limit(PAGE_SIZE)):
        event = msgspec.json.decode(each.event, type=Event)
        at, failed = from_ms(event.at_ms), from_ms(each.since_ms)
        page.append(FailedEvent(each.id, event.type, at, event.subject, each.attempts, failed, each.result))
    return page
