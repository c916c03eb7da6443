"""Finds the drawings that wait for their next step, and lets one server at a time seal a large one."""

from typing import Literal

from msgspec import Struct
from sqlalchemy import bindparam, or_, select

from fairdraw.drawings.records import StoredDrawing
from fairdraw.rules import beacon
from fairdraw.storage import Tx
from fairdraw.storage.tables import campaigns, drawings

FOUND_MAX = 1_000
LEASE_MS = 10_000

Step = Literal["seal", "draw"]

# Built once, since every worker asks each second. The index `drawings_due` holds only undrawn drawings.
_UNDRAWN = (
    select(
        campaigns.c.id.label("campaign_id"),
        campaigns.c.log_ms,
        campaigns.c.rehearsal,
        *drawings.c["id", "closes_ms", "round", "digest"],
    )
    .where(drawings.c.signature.is_(None), drawings.c.closes_ms <= bindparam("now_ms"))
    .where(campaigns.c.number == drawings.c.campaign, campaigns.c.status != "closed")
    .where(or_(drawings.c.digest.is_(None), drawings.c.round <= bindparam("last_round")))
    .order_by(drawings.c.digest.is_not(None), drawings.c.closes_ms)
    .limit(FOUND_MAX)
)


class Due(Struct, frozen=True):
    campaign: str
    drawing: str
    step: Step
    since_ms: int  # its close, or its round's time
    log_ms: int  # the time of its campaign's latest entry
    rehearsal: bool = False


def find_due(tx: Tx) -> tuple[int, list[Due]]:
    """The database's time, and what is due by it. Seals come first."""
    now_ms = tx.now_ms()
    found = []
    for row in tx.connection.execute(
        _UNDRAWN, {"now_ms": now_ms, "last_round": beacon.round_at(now_ms + 1) - 1}
    ):
        step: Step = "draw" if row.digest else "seal"
        since_ms = beacon.due_ms(row.round) if row.digest else row.closes_ms
        found.append(Due(row.campaign_id, row.id, step, since_ms, row.log_ms, bool(row.rehearsal)))
    return now_ms, found


def find_really_due(tx: Tx) -> tuple[int, list[Due]]:
    """`find_due` without rehearsals, for which no operator should be woken."""
    now_ms, found = find_due(tx)
    return now_ms, [each for each in found if not each.rehearsal]


def take_lease(stored: StoredDrawing, tx: Tx) -> bool:
    """Claim the sealing for a while, unless another server has. It saves work, and no result depends on it."""
    now_ms = tx.now_ms()
    until = drawings.c.lease_ms
    # One that reaches too far was taken under a clock that was ahead.
    is_free = or_(until.is_(None), until <= now_ms, until > now_ms + 2 * LEASE_MS)
    return stored.change(tx, is_free, lease_ms=now_ms + LEASE_MS)


def renew_lease(stored: StoredDrawing, tx: Tx) -> None:
    stored.change(tx, lease_ms=tx.now_ms() + LEASE_MS)
