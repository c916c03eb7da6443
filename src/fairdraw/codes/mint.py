"""Stores new random codes. The unique index decides what is new; collisions are replaced."""

import random
from collections.abc import Iterator, Sequence

from sqlalchemy import func, select

from fairdraw.codes.format import Format
from fairdraw.codes.sets import CodeSet, State
from fairdraw.storage import BatchChange, BatchQuery, Tx
from fairdraw.storage.tables import codes

# The `user_id` and the draw that a code goes to.
Owner = tuple[str | None, int | None]
NOBODY: Owner = (None, None)

RANDOM_ROUNDS = 8
SWEEP_WINDOW = 20_000

_SYSTEM_RANDOM = random.SystemRandom()
_INSERT = BatchChange.insert(
    "codes",
    "ON CONFLICT (code) DO NOTHING",
    id="int",
    code="text",
    state="int",
    uses_left="int",
    issued_ms="int",
    user_id="text",
    draw="int",
)
_STORED = BatchQuery(
    tuple[int],
    "SELECT ITEM(c.id) AS item FROM ROWS CROSS JOIN codes c WHERE c.id BETWEEN r.low AND r.high",
    low="int",
    high="int",
)


def mint(tx: Tx, code_set: CodeSet, owners: Sequence[Owner], issued_ms: int | None) -> list[str]:
    """A new code for each owner, issued or (with no time) ready. Fewer only if the format is full."""
    state = State.READY if issued_ms is None else State.ISSUED
    shape = code_set.format
    minted: dict[int, str] = {}
    missing = list(range(len(owners)))

    def store(candidates: list[str]) -> None:
        ids = code_set.new_ids(len(candidates))
        rows = [
            (row, code, state, code_set.uses, issued_ms, *owners[at])
            for row, code, at in zip(ids, candidates, missing, strict=False)
        ]
        stored = (
            ids if _INSERT(tx, rows) == len(rows) else {row for (row,) in _STORED(tx, [(ids[0], ids[-1])])}
        )
        minted.update(
            (at, code) for row, code, at in zip(ids, candidates, missing, strict=False) if row in stored
        )
        missing[:] = [at for at in missing if at not in minted]

    for _ in range(RANDOM_ROUNDS):
        if missing and not code_set.exhausted:
            store(shape.spell(shape.random_numbers(len(missing))))
    if missing and not code_set.exhausted:
        for free in _free_codes(tx, shape):
            while free and missing:
                store([free.pop() for _ in range(min(len(free), len(missing)))])
            if not missing:
                break
        code_set.exhausted = int(bool(missing))
    code_set.count(state, len(minted))
    return [minted[at] for at in sorted(minted)]


def _free_codes(tx: Tx, shape: Format) -> Iterator[list[str]]:
    """Guessing fails in a nearly full format, so go through it once, from a random place."""
    numbers = shape.numbers
    starts = numbers[::SWEEP_WINDOW]
    offset = _SYSTEM_RANDOM.randrange(len(starts))
    for turn in range(len(starts)):
        start = starts[(offset + turn) % len(starts)]
        window = shape.spell(list(range(start, min(start + SWEEP_WINDOW, numbers.stop))))
        taken = select(codes.c.code).where(
            codes.c.code >= window[0], codes.c.code <= window[-1], func.length(codes.c.code) == shape.length
        )
        free = list(set(window).difference(tx.execute(taken).scalars()))
        _SYSTEM_RANDOM.shuffle(free)
        yield free
