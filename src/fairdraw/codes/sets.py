"""A code set's row: its settings, its counts, and the lock on its codes."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import insert, update

from fairdraw.codes.format import Format
from fairdraw.codes.spec import LENGTH_DEFAULT, CodeSetSpec, Source
from fairdraw.errors import Fault
from fairdraw.storage import BatchChange, BatchQuery, Tx
from fairdraw.storage.tables import code_sets, row_id
from fairdraw.times import to_ms


class State(IntEnum):
    """As stored. `held` and `expired` follow from the clock."""

    READY = 0
    ISSUED = 1
    REDEEMED = 2
    VOIDED = 3


class CodeSet(Struct, array_like=True):
    number: int
    id: str
    source: Source
    length: int
    check_digit: int
    uses: int
    timezone: str
    valid_from_ms: int | None
    expires_ms: int | None
    voided_ms: int | None
    last_position: int
    exhausted: int  # every code of its format exists
    ready: int
    issued: int
    redeemed: int
    voided: int

    @property
    def format(self) -> Format:
        return Format(self.length, bool(self.check_digit))

    def is_over(self, now_ms: int) -> bool:
        return self.voided_ms is not None or (self.expires_ms is not None and now_ms >= self.expires_ms)

    def count(self, state: State, change: int) -> None:
        name = state.name.lower()
        setattr(self, name, getattr(self, name) + change)

    def new_ids(self, count: int) -> range:
        first = row_id(self.number, self.last_position + 1)
        self.last_position += count
        return range(first, first + count)


_SELECT = f"""SELECT ITEM({", ".join(f"s.{name}" for name in CodeSet.__struct_fields__)}) AS item
              FROM code_sets s WHERE s.id IN (SELECT r.id FROM ROWS) ORDER BY s.id"""
_READ = BatchQuery(CodeSet, _SELECT, id="text")
_LOCK = BatchQuery(CodeSet, _SELECT + " LOCKED", id="text")
_SAVE = BatchChange(
    """UPDATE code_sets SET last_position = r.last_position, exhausted = r.exhausted, ready = r.ready,
              issued = r.issued, redeemed = r.redeemed, voided = r.voided
       FROM ROWS WHERE code_sets.number = r.number""",
    number="int",
    last_position="int",
    exhausted="int",
    ready="int",
    issued="int",
    redeemed="int",
    voided="int",
)


def load_sets(tx: Tx, ids: Iterable[str], *, lock: bool) -> dict[str, CodeSet]:
    """Whoever changes a set's codes holds that set's lock."""
    sets: dict[str, CodeSet] = {}
    (_LOCK if lock else _READ).then(tx, [(set_id,) for set_id in ids], lambda row: sets.update({row.id: row}))
    return sets


def save_counts(tx: Tx, sets: Iterable[CodeSet]) -> None:
    _SAVE.each(
        tx, [(s.number, s.last_position, s.exhausted, s.ready, s.issued, s.redeemed, s.voided) for s in sets]
    )


def declare(tx: Tx, spec: CodeSetSpec, existing: CodeSet | None) -> list[Fault]:
    """Create the set, or bring its dates in line. Returns what cannot be changed."""
    stated: dict[str, Any] = {
        "source": spec.source,
        "length": spec.length,
        "check_digit": None if spec.check_digit is None else int(spec.check_digit),
        "uses": spec.uses,
    }
    dates: dict[str, Any] = {
        "timezone": spec.timezone,
        "valid_from_ms": spec.valid_from and to_ms(spec.valid_from),
        "expires_ms": spec.expires and to_ms(spec.expires),
    }
    stated, dates = ({k: v for k, v in values.items() if v is not None} for values in (stated, dates))
    if existing is None:
        blank = CodeSet(
            0, spec.id, "generated", LENGTH_DEFAULT, 0, 1, "UTC", None, None, None, 0, 0, 0, 0, 0, 0
        )
        row = msgspec.structs.asdict(blank) | stated | dates | {"created_ms": tx.now_ms()}
        del row["number"]
        tx.execute(insert(code_sets).values(row))
        return []
    remedy = "only its dates can change, so leave this out or use a new set"
    faults = [
        Fault(name, f"the set {spec.id!r} already has {name} = {getattr(existing, name)}; {remedy}")
        for name, value in stated.items()
        if value != getattr(existing, name)
    ]
    merged = msgspec.structs.replace(existing, **dates)
    if merged.valid_from_ms and merged.expires_ms and merged.expires_ms <= merged.valid_from_ms:
        faults.append(
            Fault("expires", f"the set {spec.id!r} would expire before it is valid; give both dates")
        )
    if dates and not faults:
        tx.execute(update(code_sets).where(code_sets.c.number == existing.number).values(dates))
    return faults
