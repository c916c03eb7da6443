"""What a revocation and a lapse both do. Every caller holds the campaign's lock."""

from collections.abc import Sequence

from sqlalchemy import update

from fairdraw.campaigns import log
from fairdraw.campaigns.records import load_given, save_campaigns, take_stock
from fairdraw.codes import support
from fairdraw.codes.locked_codes import WIN_LAPSED, WIN_REVOKED, LockedCode, void_code
from fairdraw.codes.pool import Pool
from fairdraw.codes.sets import State, load_sets
from fairdraw.rules.model import Rules
from fairdraw.rules.state import Campaign
from fairdraw.storage import Tx, outbox, report_changes
from fairdraw.storage.outbox import Event
from fairdraw.storage.stored_rules import PrizesAsWon
from fairdraw.storage.tables import POSITION_MASK, picks
from fairdraw.storage.win_rows import WinRow, WinStatus
from fairdraw.wins import awards, claims, states


def lock_sets(tx: Tx, rules: Rules, wins: Sequence[WinRow]) -> None:
    """Lock at once each set that taking these wins back may change, which keeps the locks in their order."""
    as_won = PrizesAsWon.of_wins(tx, wins)
    prizes = [as_won.prize_of(win) for win in wins]
    prizes += [rules.prize_of_drawing(win.drawing, win.prize) for win in wins if win.drawing]
    load_sets(tx, {prize.code_set for prize in prizes if prize.code_set}, lock=True)


def codes_of(tx: Tx, win: WinRow) -> list[LockedCode]:
    """The code that was won and its replacements, locked."""
    return support.lock_succession(tx, win.code) if win.code else []


def void_code_of(tx: Tx, win: WinRow, status: WinStatus, key_id: str) -> None:
    """Void the win's live code. A spent code stays `redeemed`; a rollback voids it."""
    for locked in codes_of(tx, win):
        if locked.code.state is State.ISSUED:
            void_code(tx, locked, key_id, WIN_LAPSED if status == "lapsed" else WIN_REVOKED)


def take_back(
    tx: Tx,
    pool: Pool | None,
    campaign: Campaign,
    rules: Rules,
    win: WinRow,
    status: WinStatus,
    *,
    key_id: str,
    restock: bool,
    reason: str | None = None,
) -> None:
    """End a win as `revoked` or `lapsed`. A drawing's prize passes to its next reserve."""
    has_lapsed = status == "lapsed"
    states.move_win(tx, win.id, status, revoked_ms=tx.now_ms(), reason=reason, restocked=int(restock))
    report_changes.append(tx, [(win.id, report_changes.TAKEN_BACK, 0, 0)])
    claims.end_wait(tx, win.id)
    void_code_of(tx, win, status, key_id)
    if campaign.status != "closed":  # a closed campaign's log is final
        marks = {name: True for name, is_so in (("restock", restock), ("lapsed", has_lapsed)) if is_so}
        log.append(tx, campaign, "revoke_win", draw=win.id & POSITION_MASK, prize=win.prize, **marks)
        save_campaigns(tx, [campaign])
    if restock:
        given = load_given(tx, [campaign])[campaign.number][win.prize]
        take_stock(tx, [(campaign.number, win.prize, given, given.restocked())])
    event = Event("win.lapsed" if has_lapsed else "win.revoked", tx.now_ms(), win.public_id, (win.id,))
    outbox.append_unless_rehearsal(tx, campaign.number, [event])
    if win.drawing:
        tx.execute(update(picks).filter_by(id=win.id).values(awaits_code=None))
        awards.pass_on(tx, pool, campaign, rules, win.drawing, win.prize)
