"""Which event is owed to which receiver, and each step from the outbox to being pruned."""

import random
import secrets
from collections.abc import Sequence
from enum import Enum, IntEnum, auto
from typing import Any, TypeAlias

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Select, case, delete, func, literal, select, update

from fairdraw.events.outbox import Event
from fairdraw.events.receivers import Receiver
from fairdraw.storage import BatchChange, Tx, pruning
from fairdraw.storage.tables import deliveries, outbox

RETRY_AFTER_S_MAX = 3_600


class Outcome(Enum):
    DELIVERED = auto()
    REJECTED = auto()  # the receiver is up, but did not take this event
    UNREACHABLE = auto()  # any other event would have failed too
    HOPELESS = auto()  # trying again cannot help
    UNSENT = auto()


class Result(Struct, frozen=True):
    outcome: Outcome
    note: str | None = None  # why it failed, or the life of the stream that took it
    retry_after_s: float = 0  # the wait that the receiver asked for


class Delivery(Struct, eq=False):
    """One event under lease, on its way to one receiver."""

    id: str
    event: Event
    attempts: int  # before this one
    since_ms: int
    lease: str
    payload: bytes = b""
    result: Result | None = None  # set once, by whoever sent it


# The lease of an event whose receiver asked for a wait. As with any lease, no server takes it before it is due.
RETRY_AFTER_LEASE = "retry-after"


class State(IntEnum):
    WAITING = 0
    FAILED = 1
    DELIVERED = 2


class Row(Struct, array_like=True, gc=False):
    receiver: str
    id: str
    event: str
    since_ms: int
    due_ms: int | None
    lease: str | None = None
    state: State = State.WAITING
    attempts: int = 0
    tried_ms: int | None = None
    result: str | None = None


def _on_conflict(action: str) -> BatchChange:
    return BatchChange.insert(
        "deliveries",
        f"ON CONFLICT (receiver, id) DO {action}",
        receiver="text",
        id="text",
        event="text",
        since_ms="int",
        due_ms="int",
        lease="text",
        state="int",
        attempts="int",
        tried_ms="int",
        result="text",
    )


def _change(columns: str, rest: str = "") -> BatchChange:
    """An upsert always goes by the primary key.

    An UPDATE that PostgreSQL planned while the table was nearly empty, as it is before a launch, reads all
    of a receiver's rows for each one that it changes.
    """
    return _on_conflict(
        f"UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in columns.split())}{rest}"
    )


# A lease that lapsed and went to another server changes nothing.
_IF_OURS = " WHERE deliveries.lease = excluded.lease"

_ADD = _on_conflict("NOTHING")
_SCHEDULE = _change("due_ms lease")
_RENEW = _change("due_ms", _IF_OURS)
_RELEASE = _change("due_ms", f", lease = NULL{_IF_OURS}")
_STORE_RESULT = _change("state since_ms due_ms attempts tried_ms result", f", lease = NULL{_IF_OURS}")
_DEFER = _change("due_ms attempts tried_ms result", f", lease = '{RETRY_AFTER_LEASE}'{_IF_OURS}")
_REDATE = _change("state since_ms due_ms lease tried_ms")
_FAIL = _change("state since_ms due_ms result")
_RESTART = _change("state since_ms due_ms lease attempts result")


CHUNK = 500  # about the most rows that one step changes, so that draws never wait long
LEASE_MS = 8_000
BACKOFF_MS_MIN = 1_000
BACKOFF_MS_MAX = 3_600_000
JITTER = (
    0.2  # the share by which a pause may be shorter, so that what failed together does not return together
)
KEPT_MS = {State.DELIVERED: 86_400_000, State.FAILED: 30 * 86_400_000}

_OUTBOX_ROWS_MAX = 500
_EVENT_CHARACTERS = 64  # roughly, in an outbox row
_DISCARDED_CHARACTERS_MAX = 2**22
_EVENT = msgspec.json.Decoder(Event)
_EVENTS = msgspec.json.Decoder(list[Event])

Query: TypeAlias = "Select[*tuple[Any, ...]]"

row = deliveries.c


def peek_outbox(tx: Tx, receiver_count: int) -> tuple[list[int], bool]:
    """The ids of one step's outbox rows, and whether more wait.

    It always starts at the lowest id. A cursor would skip a row that commits after a higher one.
    """
    query = select(outbox.c.id, func.length(outbox.c.events)).order_by(outbox.c.id).limit(_OUTBOX_ROWS_MAX)
    room = CHUNK * _EVENT_CHARACTERS // receiver_count if receiver_count else _DISCARDED_CHARACTERS_MAX
    ids = []
    for row_id, length in tx.execute(query).all():
        ids.append(row_id)
        if (room := room - length) <= 0:
            break
    return ids, room <= 0 or len(ids) == _OUTBOX_ROWS_MAX


def fan_out(tx: Tx, outbox_ids: Sequence[int], receivers: Sequence[Receiver]) -> None:
    free = select(outbox.c.id).where(outbox.c.id.in_(outbox_ids)).with_for_update(skip_locked=True)
    taken = tx.execute(delete(outbox).where(outbox.c.id.in_(free)).returning(outbox.c.id, outbox.c.events))
    batches = [text for _, text in sorted(map(tuple, taken))]
    now_ms, new = tx.now_ms(), []
    for event in (event for text in batches if receivers for event in _EVENTS.decode(text)):
        event_id, text = event.id, _text(event)
        new += [Row(each.id, event_id, text, now_ms, now_ms) for each in receivers if each.wants(event.type)]
    _ADD(tx, new)


def claimable(receiver_id: str, now_ms: int, *, early: bool) -> Query:
    """With `early`, an event that is not yet due may serve to find out whether its receiver is back."""
    ready = row.due_ms <= now_ms
    if early:
        ready = row.due_ms.is_not(None) & (ready | row.lease.is_(None))
    return _of(receiver_id, ready).order_by(row.due_ms)


def claim(tx: Tx, receiver_id: str, count: int, *, early: bool) -> list[Delivery]:
    now_ms, lease = tx.now_ms(), secrets.token_hex(6)
    found = _lock(tx, claimable(receiver_id, now_ms, early=early), count)
    _SCHEDULE(tx, [Row(receiver_id, r.id, r.event, now_ms, now_ms + LEASE_MS, lease) for r in found])
    return [Delivery(r.id, _EVENT.decode(r.event), r.attempts, r.since_ms, lease) for r in found]


def renew(tx: Tx, receiver_id: str, parcels: Sequence[Delivery]) -> None:
    until_ms = tx.now_ms() + LEASE_MS
    _RENEW(tx, [_row_of(receiver_id, parcel, until_ms) for parcel in parcels])


def settle(tx: Tx, receiver: Receiver, parcels: Sequence[Delivery]) -> None:
    """Store their results, and give up their leases."""
    now_ms = tx.now_ms()
    tried, deferred, unsent = [], [], []
    for parcel in parcels:
        new, result = _row_of(receiver.id, parcel, now_ms), parcel.result
        if result is None or result.outcome is Outcome.UNSENT:
            unsent.append(new)
            continue
        new.attempts, new.tried_ms, new.result = parcel.attempts + 1, now_ms, result.note
        give_up_ms = parcel.since_ms + receiver.retry_seconds * 1000
        if result.outcome is Outcome.DELIVERED:
            new.state, new.since_ms, new.due_ms = State.DELIVERED, now_ms, None
        elif result.outcome is Outcome.HOPELESS or now_ms >= give_up_ms:
            new.state, new.since_ms, new.due_ms = State.FAILED, now_ms, None
        else:
            pause_ms = max(_backoff_ms(parcel.attempts), round(result.retry_after_s * 1000))
            new.due_ms = min(now_ms + pause_ms, give_up_ms)
        if new.state is State.WAITING and result.retry_after_s:
            deferred.append(new)
        else:
            tried.append(new)
    _STORE_RESULT(tx, tried)
    _DEFER(tx, deferred)
    _RELEASE(tx, unsent)


def hasten(tx: Tx, receiver_id: str, tried_by_ms: int) -> int:
    """End the back-off of one chunk of events."""
    now_ms = tx.now_ms()
    resting = _of(receiver_id, row.due_ms > now_ms, row.lease.is_(None), row.tried_ms <= tried_by_ms)
    found = _lock(tx, resting.order_by(row.due_ms), CHUNK)
    return _SCHEDULE(tx, [Row(receiver_id, r.id, r.event, now_ms, now_ms) for r in found])


def overdue(receiver: Receiver, now_ms: int) -> Query:
    unheld = row.lease.is_(None) | (row.lease == RETRY_AFTER_LEASE)
    return _oldest(receiver.id, State.WAITING, now_ms - receiver.retry_seconds * 1000).where(unheld)


def give_up(tx: Tx, receiver: Receiver, cause: str | None) -> int:
    """Fail one chunk of what has waited too long for a receiver that is down."""
    now_ms = tx.now_ms()
    found = _lock(tx, overdue(receiver, now_ms), CHUNK)
    return _FAIL(
        tx, [Row(receiver.id, r.id, r.event, now_ms, None, state=State.FAILED, result=cause) for r in found]
    )


def requeue(tx: Tx, receiver_id: str, found: Sequence[Any]) -> int:
    """Start these events afresh."""
    now_ms = tx.now_ms()
    return _RESTART(tx, [Row(receiver_id, r.id, r.event, now_ms, now_ms) for r in found])


def requeue_one(tx: Tx, receiver_id: str, event_id: str) -> int:
    return requeue(tx, receiver_id, tx.execute(_of(receiver_id, row.id == event_id)).all())


def requeue_failed(tx: Tx, receiver_id: str, failed_by_ms: int) -> int:
    """Start afresh one chunk of those that had failed by then, or while the clock was ahead."""
    found = list(_lock(tx, _oldest(receiver_id, State.FAILED, failed_by_ms), CHUNK))
    ahead = _of(receiver_id, row.state == State.FAILED, row.since_ms > max(tx.now_ms(), failed_by_ms))
    found += _lock(tx, ahead, CHUNK - len(found))
    return requeue(tx, receiver_id, found)


def lost_from_stream(tx: Tx, receiver_id: str, life: str, after: str) -> Sequence[Any]:
    """One chunk of the events that went to a stream in another life."""
    # Said so that it walks the primary key once, where the index on state would sort for every chunk.
    delivered = row.due_ms.is_(None) & (row.state != State.FAILED)
    query = _of(receiver_id, row.id > after, delivered, row.result != life)
    return tx.execute(query.order_by(row.id).limit(CHUNK)).all()


def receiver_ids(tx: Tx) -> list[str]:
    """All that have rows here, by one index look-up each."""
    ids = [""]
    while following := tx.execute(select(func.min(row.receiver)).where(row.receiver > ids[-1])).scalar():
        ids.append(following)
    return ids[1:]


def stale_chunks(tx: Tx, receiver_id: str, *, removed: bool) -> list[tuple[State, int, int]]:
    """For each state with rows to drop, the time at which one chunk of them ends, and its size."""
    if removed:
        limits = dict.fromkeys(State, 2**62)
    else:
        limits = {state: pruning.cutoff_ms(tx, kept_ms) for state, kept_ms in KEPT_MS.items()}
    chunks = []
    for state, by_ms in limits.items():
        if found := tx.execute(_oldest(receiver_id, state, by_ms).limit(CHUNK)).all():
            chunks.append((state, found[-1].since_ms, len(found)))
    return chunks


def redate_delivered(tx: Tx, receiver_id: str) -> int:
    """Let one chunk of what was delivered under a clock that was ahead age from now."""
    now_ms = pruning.present_ms(tx)
    ahead = _of(receiver_id, row.state == State.DELIVERED, row.since_ms > now_ms + pruning.SLACK_MS)
    ids = [found.id for found in _lock(tx, ahead, CHUNK)]
    if ids:
        tx.execute(
            update(deliveries).where(row.receiver == receiver_id, row.id.in_(ids)).values(since_ms=now_ms)
        )
    return len(ids)


def drop(tx: Tx, receiver_id: str, state: State, by_ms: int) -> None:
    tx.execute(
        delete(deliveries).where(row.receiver == receiver_id, row.state == state, row.since_ms <= by_ms)
    )


def any_of(tx: Tx, query: Query) -> bool:
    return tx.execute(query.limit(1)).first() is not None


def _backoff_ms(earlier_attempts: int) -> int:
    longest_ms = min(BACKOFF_MS_MIN << min(earlier_attempts, 20), BACKOFF_MS_MAX)
    return round(longest_ms * random.uniform(1 - JITTER, 1))


def _of(receiver_id: str, *conditions: ColumnElement[bool]) -> Query:
    return select(row.id, row.event, row.attempts, row.since_ms).where(
        row.receiver == receiver_id, *conditions
    )


def _oldest(receiver_id: str, state: State, by_ms: int) -> Query:
    return _of(receiver_id, row.state == state, row.since_ms <= by_ms).order_by(row.since_ms)


def _lock(tx: Tx, query: Query, count: int) -> Sequence[Any]:
    """Those that no other server is working on."""
    return tx.execute(query.limit(count).with_for_update(skip_locked=True)).all()


def _row_of(receiver_id: str, parcel: Delivery, due_ms: int) -> Row:
    return Row(receiver_id, parcel.id, _text(parcel.event), parcel.since_ms, due_ms, parcel.lease)


def _text(event: Event) -> str:
    return msgspec.json.encode(event).decode()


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
        _REDATE(tx, [_redated(each, now_ms) for each in found])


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
