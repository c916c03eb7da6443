"""A win as operators and programs see it."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from fairdraw.codes.won import WonCode, WonCodes
from fairdraw.rules.claims import Claim
from fairdraw.rules.prizes import Prize
from fairdraw.rules.worth import Worth
from fairdraw.storage import Tx
from fairdraw.storage.stored_rules import PrizesAsWon
from fairdraw.storage.win_rows import WinRow, WinStatus
from fairdraw.values.metadata import Metadata
from fairdraw.values.times import from_ms, moment_or_none


class Win(Struct, frozen=True, omit_defaults=True):
    id: str  # its draw's, or its pick's
    at: datetime
    user_id: str | None  # None once it is erased
    prize: str
    prize_name: str  # as it was when won
    code: str | None
    status: WinStatus
    fulfilled: datetime | None
    note: str | None
    revoked: datetime | None
    reason: str | None
    restocked: bool
    pin: str | None = None  # of a partner's card, which is never replaced
    worth: Worth | None = None  # of its code
    metadata: Metadata | None = None  # its code's set's, overlaid by the prize's
    drawing: str | None = None
    place: int | None = None  # in the drawing's list of winners and reserves
    awaits_code: bool = False  # its set had none to give
    claim: Claim | None = None
    lapsed: datetime | None = None
    answers: dict[str, str] | None = None  # only where they were asked for, by one who may see them

    @property
    def campaign(self) -> str:
        return self.id.rpartition(".")[0]


def views_of(tx: Tx, rows: Sequence[WinRow]) -> list[Win]:
    prizes = PrizesAsWon.of_wins(tx, rows)
    codes = WonCodes(tx, [row.code for row in rows], replaced=True)
    return [_view_of(row, prizes.prize_of(row), codes.get(row.code)) for row in rows]


def _view_of(row: WinRow, prize: Prize, code: WonCode) -> Win:
    taken_back = moment_or_none(row.taken_back_ms)
    return Win(
        id=row.public_id,
        at=from_ms(row.at_ms),
        user_id=row.user_id,
        prize=prize.id,
        prize_name=prize.name,
        code=code.text,
        status=row.status,
        fulfilled=moment_or_none(row.fulfilled_ms),
        note=row.note,
        revoked=taken_back if row.status == "revoked" else None,
        reason=row.reason,
        restocked=bool(row.restocked),
        pin=code.pin,
        worth=code.offer.worth,
        metadata=code.metadata_with(prize),
        drawing=row.drawing,
        place=row.place,
        awaits_code=bool(row.awaits_code),
        claim=prize.claim(row.at_ms, row.answered_ms),
        lapsed=taken_back if row.status == "lapsed" else None,
    )
