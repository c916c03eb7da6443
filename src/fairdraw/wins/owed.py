"""Tells which prizes have yet to reach their winners, since a win stays `pending` even if a code is all it gives."""

from collections.abc import Sequence

from sqlalchemy import select

from fairdraw.storage import Tx
from fairdraw.storage.personal import chunks
from fairdraw.storage.tables import claims, codes, picks, uses, win_states
from fairdraw.storage.win_rows import WinRow, load_wins
from fairdraw.wins.states import has_status


def undelivered(tx: Tx, wins: Sequence[WinRow]) -> set[int]:
    """The rows of those of a few hundred wins whose winner must still be reached.

    That is every pending win, unless its code was redeemed, or was shown with an instant win that needs no claim.
    """
    pending = [win for win in wins if win.status == "pending"]
    to_claim = set(tx.column(select(claims.c.id).where(claims.c.id.in_(win.id for win in pending))))
    owed = [win for win in pending if win.code is None or win.drawing or win.id in to_claim]
    redeemed = _redeemed(tx, [win.code for win in owed if win.code])
    return {win.id for win in owed if win.id not in redeemed}


def _redeemed(tx: Tx, won_codes: list[str]) -> set[int]:
    """The wins whose code, or one that replaced it, has a redemption that stands."""
    is_used = select(uses.c.n).where(uses.c.code == codes.c.id, uses.c.status == "redeemed").exists()
    query = select(codes.c.draw, codes.c.replaced_by, is_used.label("is_used"))
    wins = set()
    found = tx.execute(query.where(codes.c.code.in_(won_codes))).all()
    while found:
        wins |= {row.draw for row in found if row.is_used}
        successors = [row.replaced_by for row in found if row.replaced_by]
        found = tx.execute(query.where(codes.c.id.in_(successors))).all()
    return wins


def drawings_that_may_pass_on(tx: Tx, campaign_number: int) -> set[str]:
    """The ids of a campaign's drawings with an undelivered prize, for which their reserves still wait."""
    won = select(picks.c.id).where(picks.c.campaign == campaign_number, picks.c.prize.is_not(None))
    pending = won.outerjoin(win_states, win_states.c.id == picks.c.id).where(has_status("pending"))
    found = set()
    for chunk in chunks(tx.column(pending)):
        wins = load_wins(tx, chunk)
        owed = undelivered(tx, wins)
        found |= {win.drawing for win in wins if win.id in owed and win.drawing}
    return found
