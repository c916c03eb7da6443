"""Hands out a set's codes, to wins and to issues alike. The caller holds the set's lock."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import ColumnElement, func, select, update

from fairdraw.codes.mint import NOBODY, Owner, mint
from fairdraw.codes.pool import Pool
from fairdraw.codes.rows import IS_READY, find_codes, ready_codes
from fairdraw.codes.sets import CodeSet, State, lock_sets_of, save_counts
from fairdraw.storage import BatchChange, LostRace, Storage, Tx, pruning
from fairdraw.storage.tables import POSITION_BITS, codes, owned_by

_EXPIRED_UNISSUED = "expired before it was issued"

_CLAIM = BatchChange(
    f"""UPDATE codes SET state = {State.ISSUED}, issued_ms = r.issued_ms,
               user_id = coalesce(r.user_id, codes.user_id), draw = r.draw, issued_by = r.issued_by
        FROM @ROWS WHERE codes.id = r.id AND codes.state + 0 = {State.READY}""",  # + 0: go by the primary key
    id="int",
    issued_ms="int",
    user_id="text",
    draw="int",
    issued_by="text",
)


def available(tx: Tx, code_set: CodeSet, wanted: int, now_ms: int) -> int:
    """How many of `wanted` codes `hand_out` is sure to find."""
    if code_set.is_over(now_ms):
        return 0
    if code_set.ready_expiry_ms is not None and code_set.ready_expiry_ms <= now_ms:
        _void_expired(tx, code_set, now_ms)
    if code_set.source == "generated":
        if code_set.format.is_boundless:
            return wanted
        # Other sets share a small format, so only a stored code is certain.
        mint(
            tx, code_set, [NOBODY] * max(0, min(wanted, len(code_set.format.numbers)) - code_set.ready), None
        )
    return min(wanted, code_set.ready)


def hand_out(tx: Tx, pool: Pool | None, code_set: CodeSet, owners: Sequence[Owner], now_ms: int) -> list[str]:
    """Issue a code to each owner: ready ones first, and the rest minted on the spot."""
    generated = code_set.source == "generated"
    issued: list[str] = []

    def claim(ready: list[tuple[int, str]]) -> None:
        _CLAIM.each(tx, [(row, now_ms, *owners[at]) for at, (row, _) in enumerate(ready, len(issued))])
        code_set.ready -= len(ready)
        code_set.issued += len(ready)
        issued.extend(code for _, code in ready)

    if pool and generated and code_set.ready and owners:
        hinted = find_codes(tx, [(hint, None) for hint in set(pool.take(code_set, len(owners)))])
        claim([(c.id, c.code) for c in hinted if c.state is State.READY and c.set_number == code_set.number])
    # Rows that are on their way into the pool are left to it, where minting cannot fail.
    if (
        code_set.ready
        and len(issued) < len(owners)
        and not (pool and generated and code_set.format.is_boundless)
    ):
        claim(ready_codes(tx, code_set, len(owners) - len(issued)))
    if generated:
        minted = mint(tx, code_set, owners[len(issued) :], now_ms)
        issued += [minted[at][1] for at in sorted(minted)]
    if len(issued) < len(owners):
        raise LostRace
    return issued


def _void_expired(tx: Tx, code_set: CodeSet, now_ms: int) -> None:
    """An imported code may expire while it waits, and must then not be given to anyone."""
    waiting = (IS_READY, owned_by(codes, code_set.number), codes.c.expires_ms.is_not(None))
    change = update(codes).values(state=State.VOIDED, voided_ms=now_ms, void_reason=_EXPIRED_UNISSUED)
    count = tx.execute(change.where(*waiting, codes.c.expires_ms <= now_ms)).rowcount
    code_set.ready -= count
    code_set.voided += count
    code_set.ready_expiry_ms = tx.execute(select(func.min(codes.c.expires_ms)).where(*waiting)).scalar()


def restore_unexpired(storage: Storage) -> bool:
    """Make ready again one chunk of the codes that only a wrong clock expired. Says whether more may be left."""

    def search(tx: Tx) -> Sequence[int]:
        if not pruning.clock_came_back(tx):
            return []
        return tx.execute(select(codes.c.id).where(_voided_early(tx)).limit(pruning.CHUNK)).scalars().all()

    rows = storage.read(search)
    if rows:
        storage.write(partial(_restore, rows))
    return len(rows) == pruning.CHUNK


def _voided_early(tx: Tx) -> ColumnElement[bool]:
    by_expiry = (codes.c.void_reason == _EXPIRED_UNISSUED) & codes.c.voided_by.is_(None)
    return by_expiry & codes.c.issued_ms.is_(None) & (codes.c.expires_ms > tx.now_ms())


def _restore(rows: Sequence[int], tx: Tx) -> None:
    sets = lock_sets_of(tx, [(row, None) for row in rows])
    change = update(codes).values(state=State.READY, voided_ms=None, void_reason=None)
    change = change.where(codes.c.id.in_(rows), _voided_early(tx))
    for row, expires_ms in tx.execute(change.returning(codes.c.id, codes.c.expires_ms)).all():
        code_set = sets[row >> POSITION_BITS]
        code_set.voided -= 1
        code_set.ready += 1
        code_set.ready_expiry_ms = min(expires_ms, code_set.ready_expiry_ms or expires_ms)
    save_counts(tx, sets.values())
