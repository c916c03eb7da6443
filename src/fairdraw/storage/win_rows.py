"""The one way to read a win, whether a draw gave it or a drawing's pick."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from sqlalchemy import select

from fairdraw.storage import BatchQuery, Tx
from fairdraw.storage.tables import POSITION_MASK, draws, picks

WinStatus = Literal["pending", "fulfilled", "revoked", "lapsed"]

TAKEN_BACK: tuple[WinStatus, ...] = ("revoked", "lapsed")


class WinRow(Struct, frozen=True, array_like=True, gc=False):
    id: int  # of the log entry that gave it
    campaign_number: int
    campaign: str
    version: int  # of the rules under which it was won
    prize: str
    at_ms: int
    alias: str
    user_id: str | None
    code: str | None  # as it is stored
    drawing: str | None
    place: int | None
    awaits_code: int | None
    status: WinStatus
    fulfilled_ms: int | None
    note: str | None
    taken_back_ms: int | None
    reason: str | None
    restocked: int | None
    answered_ms: int | None

    @property
    def public_id(self) -> str:
        return f"{self.campaign}.{self.id & POSITION_MASK}"


find_wins = BatchQuery(
    WinRow,
    """SELECT @ITEM(r.id, c.number, c.id, coalesce(d.version, p.version), coalesce(d.prize, p.prize),
                    coalesce(d.at_ms, p.at_ms), CASE WHEN p.id IS NULL THEN @HEX(d.player) ELSE @HEX(p.player) END,
                    coalesce(d.user_id, p.user_id), coalesce(d.code, p.code), p.drawing, p.place, p.awaits_code,
                    coalesce(w.status, 'pending'),
                    w.fulfilled_ms, w.note, w.revoked_ms, w.reason, w.restocked, k.answered_ms) AS item
       FROM @ROWS LEFT JOIN draws d ON d.id = r.id LEFT JOIN picks p ON p.id = r.id
       LEFT JOIN win_states w ON w.id = r.id LEFT JOIN claims k ON k.id = r.id
       CROSS JOIN campaigns c
       WHERE c.number = coalesce(d.campaign, p.campaign) AND coalesce(d.prize, p.prize) IS NOT NULL""",
    id="int",
)


def load_wins(tx: Tx, ids: Iterable[int]) -> list[WinRow]:
    """Those of these log entries that are wins, in the order given."""
    wanted = dict.fromkeys(ids)
    found = {win.id: win for win in find_wins(tx, [(row,) for row in wanted])}
    return [found[row] for row in wanted if row in found]


def win_ids_of(tx: Tx, campaign_number: int, alias: bytes) -> list[int]:
    """The rows of all of one player's wins in a campaign, in the order of the log."""
    ids: list[int] = []
    for table in (draws, picks):
        theirs = select(table.c.id).filter_by(campaign=campaign_number, player=alias)
        ids += tx.column(theirs.where(table.c.prize.is_not(None)))
    return sorted(ids)
