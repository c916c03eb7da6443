"""Finds and re-dates the deliveries that were written while the clock was ahead."""

from typing import Any

import msgspec
from sqlalchemy import case, literal

from fairdraw.events import delivery_rows as rows
from fairdraw.events.deliveries import BACKOFF_MS_MAX, BACKOFF_MS_MIN, CHUNK, LEASE_MS, Query, any_of, row
from fairdraw.events.delivery_rows import RETRY_AFTER_LEASE, Row, State
from fairdraw.events.outbox import Event
from fairdraw.events.parcels import RETRY_AFTER_S_MAX
from fairdraw.storage import Tx
from fairdraw.storage.tables import deliveries

# Another server's row may be a little newer than our reading of the clock.
SLACK_MS = 1_000

_DOUBLINGS_MAX = (BACKOFF_MS_MAX // BACKOFF_MS_MIN).bit_length()
# The longest that a row can rightly have left to wait.
_WINDOW_MS = case(
    (row.lease == RETRY_AFTER_LEASE, RETRY_AFTER_S_MAX * 1000),
    (row.lease.is_not(None), LEASE_MS),
    (row.attempts > _DOUBLINGS_MAX, BACKOFF_MS_MAX),
    else_=literal(BACKOFF_MS_MIN // 2).bitwise_lshift(row.attempts),
)


def any_ahead(tx: Tx, receiver_id: str, now_ms: int) -> bool:
    return any(any_of(tx, query) for query in _ahead(receiver_id, now_ms))


def redate(tx: Tx, receiver_id: str) -> None:
    """Bring one chunk of them back to the present.

    One that failed waits again, since the jump may be what used up its time.
    """
    now_ms = tx.now_ms()
    for query in _ahead(receiver_id, now_ms):
        found = tx.execute(query.limit(CHUNK).with_for_update(skip_locked=True)).all()
        rows.redate(tx, [_redated(each, now_ms) for each in found])


def waiting_since_ms(event_text: str, since_ms: int, now_ms: int) -> int:
    """When a wait truly began. One that is dated in the future began with its event, or else by now."""
    if since_ms <= now_ms:
        return since_ms
    return min(msgspec.json.decode(event_text, type=Event).at_ms, now_ms)


def _ahead(receiver_id: str, now_ms: int) -> list[Query]:
    """Rows that began in the future, and rows whose wait outlasts its window. Each query has an index."""
    soon_ms = now_ms + SLACK_MS
    ours = deliveries.select().where(row.receiver == receiver_id)
    return [
        ours.where(row.state.in_((State.WAITING, State.FAILED)), row.since_ms > soon_ms),
        ours.where(row.due_ms > soon_ms, row.due_ms - _WINDOW_MS > soon_ms),
    ]


def _redated(found: Any, now_ms: int) -> Row:
    new = Row(
        found.receiver, found.id, found.event, waiting_since_ms(found.event, found.since_ms, now_ms), now_ms
    )
    if found.tried_ms is not None:
        new.tried_ms = min(found.tried_ms, now_ms)
    if found.lease not in (None, RETRY_AFTER_LEASE):  # its holder may be sending it now
        new.lease = found.lease
        new.due_ms = now_ms + LEASE_MS
    return new
