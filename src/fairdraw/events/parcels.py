"""What passes between the thread that works on a database and the threads that send."""

from enum import Enum, auto

from msgspec import Struct

from fairdraw.events.outbox import Event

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
