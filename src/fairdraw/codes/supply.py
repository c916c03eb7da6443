"""Hands out a set's codes, to wins and to issues alike. The caller holds the set's lock."""

from collections.abc import Sequence

from sqlalchemy import literal_column, select

from fairdraw.codes.mint import NOBODY, Owner, mint
from fairdraw.codes.sets import CodeSet, State
from fairdraw.storage import BatchChange, LostRace, Tx
from fairdraw.storage.tables import codes, owned_by

# No database holds this many rows, so a format of this size never fills.
_BOUNDLESS = 9 * 10**9

_CLAIM = BatchChange(
    f"""UPDATE codes SET state = {State.ISSUED}, issued_ms = r.issued_ms,
               user_id = coalesce(r.user_id, codes.user_id), draw = r.draw
        FROM ROWS WHERE codes.id = r.id AND codes.state = {State.READY}""",
    id="int",
    issued_ms="int",
    user_id="text",
    draw="int",
)


def available(tx: Tx, code_set: CodeSet, wanted: int, now_ms: int) -> int:
    """How many of `wanted` codes `hand_out` is sure to find."""
    if code_set.is_over(now_ms):
        return 0
    if code_set.source == "generated":
        if len(code_set.format.numbers) >= _BOUNDLESS:
            return wanted
        # Other sets share a small format, so only a stored code is certain.
        mint(tx, code_set, [NOBODY] * max(0, wanted - code_set.ready), None)
    return min(wanted, code_set.ready)


def hand_out(tx: Tx, code_set: CodeSet, owners: Sequence[Owner], now_ms: int) -> list[str]:
    """Issue a code to each owner: ready ones first, and the rest minted on the spot."""
    ready = []
    if code_set.ready:
        is_ready = codes.c.state == literal_column(str(State.READY))  # spelt out, to match the partial index
        oldest = select(codes.c.id, codes.c.code).where(is_ready, owned_by(codes, code_set.number))
        ready = list(tx.execute(oldest.order_by(codes.c.id).limit(len(owners))))
    _CLAIM.each(tx, [(row, now_ms, *owner) for (row, _), owner in zip(ready, owners, strict=False)])
    code_set.ready -= len(ready)
    code_set.issued += len(ready)
    issued: list[str] = [code for _, code in ready]
    if code_set.source == "generated":
        issued += mint(tx, code_set, owners[len(issued) :], now_ms)
    if len(issued) < len(owners):
        raise LostRace
    return issued
