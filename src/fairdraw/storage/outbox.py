"""What happened, written in the transaction that made it happen: one row for a whole batch."""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Literal

from msgspec import Struct
from sqlalchemy import select

from fairdraw.storage import BatchChange, Tx
from fairdraw.storage.tables import campaigns
from fairdraw.values.text import json_text

EventType = Literal[
    "draw.won",
    "win.code_given",
    "win.claimed",
    "win.lapsed",
    "win.revoked",
    "code.redeemed",
    "redemption.rolled_back",
    "prize.low_stock",
    "prize.sold_out",
    "campaign.closed",
    "drawing.sealed",
    "drawing.drawn",
]

LOW_STOCK_DIVISOR = 10


class Event(Struct, frozen=True, array_like=True, gc=False):
    """What happened, by references alone. It names no user_id and no code, so an erasure need not look here."""

    type: EventType
    at_ms: int
    subject: str  # unique within its type, across all databases
    facts: tuple[int | None, ...]  # what `payloads` needs for this type

    @property
    def id(self) -> str:
        """The id that receivers see. The time comes first, so that an index of ids grows at its end."""
        digest = blake2b(f"{self.type} {self.subject}".encode(), digest_size=10).hexdigest()
        return f"evt_{self.at_ms:012x}{digest}"


_APPEND = BatchChange(
    """INSERT INTO outbox (events) SELECT r.events FROM @ROWS
       WHERE r.blind = 1 OR EXISTS (SELECT 1 FROM receivers WHERE removed_ms IS NULL)""",
    events="text",
    blind="int",
)


def append(tx: Tx, events: Sequence[Event]) -> None:
    """Store these events with the transaction. Call it at most once in a `pipelined` block."""
    if events:
        # Only the home database can see that no one listens, and so store nothing.
        blind = tx.storage.home is not None
        _APPEND.send(tx, [(json_text(events), int(blind))])


def append_unless_rehearsal(tx: Tx, campaign_number: int, events: Sequence[Event]) -> None:
    """Store a campaign's events. No receiver may hear of a rehearsal."""
    if events and not tx.number(select(campaigns.c.rehearsal).filter_by(number=campaign_number)):
        append(tx, events)


def stock_events(
    subject: str, at_ms: int, before: tuple[int | None, int], after: tuple[int | None, int]
) -> Iterator[Event]:
    """The events of a prize that ran low or sold out, as its (stock, given) went from `before` to `after`.

    The subject is CAMPAIGN.LOG_POSITION.PRIZE.
    """
    passed = _stock_marks(*before)
    stock, given = after
    for mark in _stock_marks(stock, given):
        if stock is not None and mark not in passed:
            yield Event(mark, at_ms, subject, (stock, stock - given))


def _stock_marks(stock: int | None, given: int) -> list[EventType]:
    marks: list[EventType] = []
    if stock is not None and stock >= LOW_STOCK_DIVISOR and stock - given <= stock // LOW_STOCK_DIVISOR:
        marks.append("prize.low_stock")
    if stock == given:
        marks.append("prize.sold_out")
    return marks
