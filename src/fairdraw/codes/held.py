"""A player's codes and uses, as their file and their export show them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct

from fairdraw.codes.rows import CodeState, Use, find_codes
from fairdraw.codes.sets import sets_by_number
from fairdraw.storage import Tx
from fairdraw.storage.win_rows import load_wins
from fairdraw.values.metadata import Metadata


class HeldCode(Struct, frozen=True):
    id: str  # of its row, which is no secret
    code: str | None
    pin: str | None
    code_set: str
    state: CodeState
    uses_left: int
    issued: datetime | None
    expires: datetime | None
    win: str | None
    user_id: str | None
    reference: str | None
    metadata: Metadata | None
    void_reason: str | None

    @property
    def row(self) -> int:
        return int(self.id, 16)


class HeldUse(Struct, frozen=True):
    """A hold or a redemption."""

    id: str
    code: str | None
    code_set: str
    status: str
    user_id: str | None
    reference: str | None
    held: datetime | None
    redeemed: datetime | None
    undone: datetime | None
    order_total: str | None
    discount: str | None


def held_codes(tx: Tx, rows: Sequence[Any]) -> list[HeldCode]:
    """Show whole rows of `codes`."""
    pins = {row.id: row.pin for row in rows}
    found = sorted(find_codes(tx, [(row, None) for row in pins]), key=lambda code: code.id)
    sets = sets_by_number(tx, {code.set_number for code in found})
    wins = {win.id: win.public_id for win in load_wins(tx, [code.draw for code in found if code.draw])}
    now_ms = tx.now_ms()
    held = []
    for code in found:
        code_set = sets[code.set_number]
        held.append(
            HeldCode(
                id=f"{code.id:x}",
                code=code.text,
                pin=pins[code.id],
                code_set=code_set.id,
                state=code.state_at(code_set, 0, now_ms),
                uses_left=code.uses_left,
                issued=code_set.moment(code.issued_ms),
                expires=code_set.moment(code.expiry_ms(code_set)),
                win=wins.get(code.draw or 0),
                user_id=code.user_id,
                reference=code.reference,
                metadata=code.own_metadata(),
                void_reason=code.void_reason,
            )
        )
    return held


def held_uses(tx: Tx, rows: Sequence[Any]) -> list[HeldUse]:
    """Show whole rows of `uses`."""
    found = [Use(**row._mapping) for row in rows]
    used = {code.id: code for code in find_codes(tx, [(row, None) for row in {use.code for use in found}])}
    sets = sets_by_number(tx, {code.set_number for code in used.values()})
    now_ms = tx.now_ms()
    held = []
    for use in found:
        code = used[use.code]
        code_set = sets[code.set_number]
        has_timed_out = use.status == "held" and not use.holds_at(now_ms)
        held.append(
            HeldUse(
                id=use.id,
                code=code.text,
                code_set=code_set.id,
                status="released" if has_timed_out else use.status,
                user_id=use.user_id,
                reference=use.reference,
                held=code_set.moment(use.held_ms),
                redeemed=code_set.moment(use.redeemed_ms),
                undone=code_set.moment(use.undone_ms),
                order_total=use.order_total,
                discount=use.discount,
            )
        )
    return held
