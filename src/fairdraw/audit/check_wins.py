"""Recounts what revoking a win promises: that its code gives nothing more."""

from sqlalchemy import ColumnElement, select

from fairdraw.codes.sets import State
from fairdraw.storage import Tx
from fairdraw.storage.tables import (
    POSITION_BITS,
    POSITION_MASK,
    campaigns,
    code_sets,
    codes,
    uses,
    win_states,
)


def revoked_win_problems(limit: int, tx: Tx) -> list[str]:
    """Revoked wins whose codes can still be redeemed."""
    live_sets = select(code_sets.c.number).where(code_sets.c.voided_ms.is_(None))
    live = (codes.c.state == State.ISSUED) & _owner(codes.c.id).in_(live_sets)
    return [
        f"the win {win} was revoked, but its code is live; "
        f"void it by revoking again: fairdraw wins revoke {win} --reason again"
        for win in _revoked_wins(tx, live, limit)
    ]


def revoked_win_warnings(limit: int, tx: Tx) -> list[str]:
    """Value that revoked wins gave all the same. It is spent, so only the shop can say whether it stands."""
    redemptions = select(uses.c.n).where(uses.c.code == codes.c.id, uses.c.status == "redeemed")
    faults = {
        "was restocked, but its code has a redemption": redemptions.exists() & (win_states.c.restocked == 1),
        "had its code redeemed after it was revoked": redemptions.where(
            uses.c.redeemed_ms > win_states.c.revoked_ms
        ).exists(),
    }
    return [
        f"the win {win} {fault}; if that order is cancelled, roll it back (`fairdraw codes history` has its id)"
        for fault, condition in faults.items()
        for win in _revoked_wins(tx, condition, limit)
    ]


def _revoked_wins(tx: Tx, condition: ColumnElement[bool], limit: int) -> list[str]:
    """The ids of revoked wins that have a code which meets the condition."""
    joined = codes.join(win_states, win_states.c.id == codes.c.draw).join(
        campaigns, campaigns.c.number == _owner(win_states.c.id)
    )
    query = select(campaigns.c.id, win_states.c.id).select_from(joined).distinct()
    query = query.where(win_states.c.status == "revoked", condition).order_by(win_states.c.id)
    return [f"{campaign}.{row & POSITION_MASK}" for campaign, row in tx.execute(query.limit(limit))]


def _owner(row: ColumnElement[int]) -> ColumnElement[int]:
    """The number of the campaign or code set that a row belongs to."""
    return row // (1 << POSITION_BITS)
