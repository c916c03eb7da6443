"""The rows that say which event is owed to which receiver, and every change to them."""

import secrets
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Select, delete, func, select, update

from fairdraw.events.outbox import Event
from fairdraw.events.parcels import Outcome, Parcel
from fairdraw.events.receivers import Receiver
from fairdraw.storage import BatchChange, Tx
from fairdraw.storage.tables import deliveries, outbox

CHUNK = 500  # the most rows that one step changes, so that draws never wait long
LEASE_MS = 8_000
BACKOFF_MS_MIN = 1_000
BACKOFF_MS_MAX = 3_600_000

_OUTBOX_ROWS_MAX = 200
_EVENT = msgspec.json.Decoder(Event)
_EVENTS = msgspec.json.Decoder(list[Event])

row = deliveries.c


class State(IntEnum):
    WAITING = 0
    FAILED = 1
    DELIVERED = 2


KEPT_MS = {State.DELIVERED: 86_400_000, State.FAILED: 30 * 86_400_000}

_ADD = BatchChange.insert(
    "deliveries",
    "ON CONFLICT DO NOTHING",
    receiver="text",
    id="text",
    event="text",
    state="int",
    since_ms="int",
    due_ms="int",
    attempts="int",
)
# A lease that lapsed and went to another server changes nothing.
_OURS = (
    "FROM ROWS WHERE deliveries.receiver = r.receiver AND deliveries.id = r.id AND deliveries.lease = r.lease"
)
_SETTLE = BatchChange(
    f"""UPDATE deliveries SET state = r.state, since_ms = r.since_ms, due_ms = r.due_ms, lease = NULL,
               attempts = attempts + 1, tried_ms = r.tried_ms, result = r.result {_OURS}""",
    receiver="text",
    id="text",
    lease="text",
    state="int",
    since_ms="int",
    due_ms="int",
    tried_ms="int",
    result="text",
)
_MOVE_LEASE = BatchChange(
    f"UPDATE deliveries SET due_ms = r.due_ms, lease = r.kept {_OURS}",
    receiver="text",
    id="text",
    lease="text",
    due_ms="int",
    kept="text",
)


def peek_outbox(tx: Tx, receiver_count: int) -> tuple[list[int], bool]:
    """The ids of one step's outbox rows, and whether more wait.

    It always starts at the lowest id. A cursor would skip a row that commits after a higher one.
    """
    query = select(outbox.c.id, func.length(outbox.c.events)).order_by(outbox.c.id).limit(_OUTBOX_ROWS_MAX)
    ids, room = (
        [],
        CHUNK * 64 // receiver_count if receiver_count else 2**22,
    )  # an event is about 64 characters
    for row_id, length in tx.execute(query).all():
        ids.append(row_id)
        if (room := room - length) <= 0:
            break
    return ids, room <= 0 or len(ids) == _OUTBOX_ROWS_MAX


def fan_out(tx: Tx, outbox_ids: Sequence[int], receivers: Sequence[Receiver]) -> None:
    free = select(outbox.c.id).where(outbox.c.id.in_(outbox_ids)).with_for_update(skip_locked=True)
    taken = tx.execute(delete(outbox).where(outbox.c.id.in_(free)).returning(outbox.c.id, outbox.c.events))
    batches = [text for _, text in sorted(map(tuple, taken))] if receivers else []
    now_ms, rows = tx.now_ms(), []
    for event in (event for text in batches for event in _EVENTS.decode(text)):
        entry = (event.id, msgspec.json.encode(event).decode(), State.WAITING, now_ms, now_ms, 0)
        rows += [(receiver.id, *entry) for receiver in receivers if receiver.wants(event.type)]
    _ADD(tx, rows)


def claimable(receiver_id: str, now_ms: int, *, early: bool) -> Select[Any]:
    """With `early`, an event that is not yet due may serve to find out whether its receiver is back."""
    ready = row.due_ms <= now_ms
    if early:
        ready = row.due_ms.is_not(None) & (ready | row.lease.is_(None))
    return _ids(receiver_id, ready).order_by(row.due_ms)


def claim(tx: Tx, receiver_id: str, count: int, *, early: bool) -> list[Parcel]:
    now_ms, lease = tx.now_ms(), secrets.token_hex(6)
    chosen = _among(tx, receiver_id, claimable(receiver_id, now_ms, early=early).limit(count))
    change = update(deliveries).where(chosen).values(lease=lease, due_ms=now_ms + LEASE_MS)
    found = tx.execute(change.returning(row.id, row.event, row.attempts, row.since_ms))
    parcels = [
        Parcel(each.id, _EVENT.decode(each.event), each.attempts, each.since_ms, lease) for each in found
    ]
    return sorted(parcels, key=lambda parcel: parcel.id)


def renew(tx: Tx, receiver_id: str, parcels: Sequence[Parcel]) -> None:
    until_ms = tx.now_ms() + LEASE_MS
    _MOVE_LEASE(tx, [(receiver_id, each.id, each.lease, until_ms, each.lease) for each in parcels])


def settle(tx: Tx, receiver: Receiver, parcels: Sequence[Parcel]) -> None:
    """Store their results, and give up their leases."""
    now_ms = tx.now_ms()
    tried, unsent = [], []
    for parcel in parcels:
        key, result = (receiver.id, parcel.id, parcel.lease), parcel.result
        if result is None or result.outcome is Outcome.UNSENT:
            unsent.append((*key, now_ms, None))
            continue
        give_up_ms = parcel.since_ms + receiver.retry_seconds * 1000
        change: tuple[State, int, int | None]
        if result.outcome is Outcome.DELIVERED:
            change = (State.DELIVERED, now_ms, None)
        elif result.outcome is Outcome.HOPELESS or now_ms >= give_up_ms:
            change = (State.FAILED, now_ms, None)
        else:
            pause_ms = min(BACKOFF_MS_MIN << min(parcel.attempts, 20), BACKOFF_MS_MAX)
            change = (State.WAITING, parcel.since_ms, min(now_ms + pause_ms, give_up_ms))
        tried.append((*key, *change, now_ms, result.note))
    _SETTLE(tx, tried)
    _MOVE_LEASE(tx, unsent)


def hasten(tx: Tx, receiver_id: str, tried_by_ms: int) -> int:
    """End the back-off of one chunk of events."""
    now_ms = tx.now_ms()
    resting = _ids(receiver_id, row.due_ms > now_ms, row.lease.is_(None), row.tried_ms <= tried_by_ms)
    return _change(tx, receiver_id, resting, due_ms=now_ms)


def overdue(receiver: Receiver, now_ms: int) -> Select[Any]:
    waited = row.since_ms <= now_ms - receiver.retry_seconds * 1000
    return _ids(receiver.id, row.state == State.WAITING, waited, row.lease.is_(None))


def give_up(tx: Tx, receiver: Receiver, cause: str | None) -> int:
    """Fail one chunk of what has waited too long for a receiver that is down."""
    now_ms = tx.now_ms()
    change = {"state": State.FAILED, "since_ms": now_ms, "due_ms": None, "result": cause}
    return _change(tx, receiver.id, overdue(receiver, now_ms), **change)


def requeue(tx: Tx, receiver_id: str, *conditions: ColumnElement[bool]) -> int:
    """Start one chunk of events afresh."""
    now_ms = tx.now_ms()
    fresh = {"state": State.WAITING, "since_ms": now_ms, "due_ms": now_ms, "attempts": 0}
    return _change(tx, receiver_id, _ids(receiver_id, *conditions), **fresh, lease=None, result=None)


def lost_from_stream(tx: Tx, receiver_id: str, life: str, after: str) -> list[str]:
    """One chunk of the events that went to a stream in another life."""
    query = _ids(
        receiver_id, row.id > after, row.due_ms.is_(None), row.state != State.FAILED, row.result != life
    )
    return list(tx.execute(query.order_by(row.id).limit(CHUNK)).scalars())


def receiver_ids(tx: Tx) -> list[str]:
    """All that have rows here, by one index look-up each."""
    ids = [""]
    while following := tx.execute(select(func.min(row.receiver)).where(row.receiver > ids[-1])).scalar():
        ids.append(following)
    return ids[1:]


def stale(receiver_id: str, now_ms: int, *, removed: bool) -> list[Select[Any]]:
    if removed:
        return [_ids(receiver_id)]
    return [
        _ids(receiver_id, row.state == state, row.since_ms < now_ms - ms) for state, ms in KEPT_MS.items()
    ]


def drop(tx: Tx, receiver_id: str, ids: Select[Any]) -> int:
    return tx.execute(delete(deliveries).where(_among(tx, receiver_id, ids.limit(CHUNK)))).rowcount


def any_of(tx: Tx, ids: Select[Any]) -> bool:
    return tx.execute(ids.limit(1)).first() is not None


def _ids(receiver_id: str, *conditions: ColumnElement[bool]) -> Select[Any]:
    return select(row.id).where(row.receiver == receiver_id, *conditions)


def _among(tx: Tx, receiver_id: str, ids: Select[Any]) -> ColumnElement[bool]:
    """Lock those that no other server is working on."""
    locked = tx.execute(ids.with_for_update(skip_locked=True)).scalars().all()
    return (row.receiver == receiver_id) & row.id.in_(locked)


def _change(tx: Tx, receiver_id: str, ids: Select[Any], /, **values: Any) -> int:
    chosen = _among(tx, receiver_id, ids.limit(CHUNK))
    return tx.execute(update(deliveries).where(chosen).values(values)).rowcount
