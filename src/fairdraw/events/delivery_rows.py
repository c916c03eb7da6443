"""The statements that write deliveries."""

from enum import IntEnum

from msgspec import Struct

from fairdraw.storage import BatchChange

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

add = _on_conflict("NOTHING")
schedule = _change("due_ms lease")
renew = _change("due_ms", _IF_OURS)
release = _change("due_ms", f", lease = NULL{_IF_OURS}")
settle = _change("state since_ms due_ms attempts tried_ms result", f", lease = NULL{_IF_OURS}")
defer = _change("due_ms attempts tried_ms result", f", lease = '{RETRY_AFTER_LEASE}'{_IF_OURS}")
redate = _change("state since_ms due_ms lease tried_ms")
fail = _change("state since_ms due_ms result")
restart = _change("state since_ms due_ms lease attempts result")
