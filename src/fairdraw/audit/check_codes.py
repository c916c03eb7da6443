"""Recounts the promises about codes."""

from collections.abc import Iterator, Sequence
from functools import partial

from sqlalchemy import func, select

from fairdraw.codes.registry import registered_to
from fairdraw.codes.sets import State, load_sets
from fairdraw.storage import Storage, Tx
from fairdraw.storage.tables import code_sets, codes, draws, owned_by, uses

CHUNK = 10_000


def count_codes(tx: Tx) -> int:
    sets = code_sets.c
    return int(
        tx.execute(select(func.sum(sets.ready + sets.issued + sets.redeemed + sets.voided))).scalar() or 0
    )


def code_problems(storage: Storage) -> Iterator[str]:
    yield from storage.read(_shared_problems)
    if storage.home and (count := _count_unregistered(storage)):
        yield f"{count} codes of the database {storage.name} are not registered in the home database"
    for set_id in storage.read(lambda tx: tx.execute(select(code_sets.c.id)).scalars().all()):
        yield from (
            f"code set {set_id}: {problem}" for problem in storage.read(partial(_set_problems, set_id))
        )


def _count_unregistered(storage: Storage) -> int:
    def chunk_after(last: str, tx: Tx) -> tuple[Sequence[str], int]:
        query = select(codes.c.code).where(codes.c.code > last).order_by(codes.c.code).limit(CHUNK)
        chunk = tx.execute(query).scalars().all()
        return chunk, len(tx.read_home(partial(registered_to, storage, chunk)))

    missing, last = 0, ""
    while True:
        chunk, registered = storage.read(partial(chunk_after, last))
        if not chunk:
            return missing
        missing, last = missing + len(chunk) - registered, chunk[-1]


def _shared_problems(tx: Tx) -> list[str]:
    repeated = select(codes.c.code).group_by(codes.c.code).having(func.count() > 1).subquery()
    orphans = codes.outerjoin(draws, draws.c.id == codes.c.draw)
    counts = {
        "exist more than once": select(func.count()).select_from(repeated),
        "belong to a win that does not exist": select(func.count())
        .select_from(orphans)
        .where(codes.c.draw.is_not(None), draws.c.prize.is_(None)),
    }
    return [
        f"{count} codes {fault}" for fault, query in counts.items() if (count := tx.execute(query).scalar())
    ]


def _set_problems(set_id: str, tx: Tx) -> list[str]:
    code_set = load_sets(tx, [set_id], lock=False)[set_id]
    by_state = (
        select(codes.c.state, func.count()).where(owned_by(codes, code_set.number)).group_by(codes.c.state)
    )
    counted = {row[0]: row[1] for row in tx.execute(by_state)}
    spent = (
        select(func.count()).where(uses.c.code == codes.c.id, uses.c.status == "redeemed").scalar_subquery()
    )
    ours = select(func.count()).select_from(codes).where(owned_by(codes, code_set.number))
    faults = {
        "were used more often than allowed": ours.where(
            codes.c.last_use.is_not(None), codes.c.uses_left + spent > code_set.uses
        ),
        "have a state that disagrees with their uses": ours.where(
            codes.c.state != State.VOIDED, (codes.c.state == State.REDEEMED) != (codes.c.uses_left == 0)
        ),
    }
    return [
        f"{count} codes {fault}" for fault, query in faults.items() if (count := tx.execute(query).scalar())
    ] + [
        f"it counts {stored} {state.name.lower()} codes, but holds {counted.get(state, 0)}"
        for state in State
        if (stored := getattr(code_set, state.name.lower())) != counted.get(state, 0)
    ]
