"""A code set's row: its settings, its counts, and the lock on its codes."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from zoneinfo import ZoneInfo

from msgspec import Struct

from fairdraw.codes.format import Format
from fairdraw.errors import NotFound
from fairdraw.rules.code_sets import LENGTH_DEFAULT, Source
from fairdraw.storage import BatchChange, BatchQuery, Tx
from fairdraw.storage.tables import POSITION_BITS, row_id
from fairdraw.values.fields import ID_PATTERN


class State(IntEnum):
    """As stored. `held` and `expired` follow from the clock."""

    READY = 0
    ISSUED = 1
    REDEEMED = 2
    VOIDED = 3


class CodeSet(Struct, array_like=True):
    number: int
    id: str
    source: Source = "generated"
    length: int = LENGTH_DEFAULT
    check_digit: int = 0
    uses: int = 1
    timezone: str = "UTC"
    valid_from_ms: int | None = None
    expires_ms: int | None = None
    voided_ms: int | None = None
    last_position: int = 0
    exhausted: int = 0  # every code of its format exists
    ready_expiry_ms: int | None = None  # no ready code's own expiry is earlier
    ready: int = 0
    issued: int = 0
    redeemed: int = 0
    voided: int = 0

    @property
    def format(self) -> Format:
        return Format(self.length, bool(self.check_digit))

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def has_issued(self) -> bool:
        """Whether someone holds a code that its dates bear on. A redemption can be rolled back."""
        return bool(self.issued or self.redeemed)

    def is_over(self, now_ms: int) -> bool:
        return self.voided_ms is not None or (self.expires_ms is not None and now_ms >= self.expires_ms)

    def count(self, state: State, change: int) -> None:
        name = state.name.lower()
        setattr(self, name, getattr(self, name) + change)

    def new_ids(self, count: int) -> range:
        first = row_id(self.number, self.last_position + 1)
        self.last_position += count
        return range(first, first + count)


_COLUMNS = ", ".join(f"s.{name}" for name in CodeSet.__struct_fields__)
_SELECT = f"""SELECT @ITEM({_COLUMNS}) AS item
              FROM code_sets s WHERE s.id IN (SELECT r.id FROM @ROWS) ORDER BY s.id"""
_READ = BatchQuery(CodeSet, _SELECT, id="text")
_LOCK = BatchQuery(CodeSet, _SELECT + " @LOCKED", id="text")
_LOCK_BY_CODE = BatchQuery(
    CodeSet,
    f"""SELECT @ITEM({_COLUMNS}) AS item FROM code_sets s WHERE s.number IN (
            SELECT coalesce(r.id, (SELECT id FROM codes WHERE code = r.code)) >> {POSITION_BITS} FROM @ROWS)
        ORDER BY s.id @LOCKED""",
    id="int",
    code="text",
)
_SAVE = BatchChange(
    """UPDATE code_sets SET last_position = r.last_position, exhausted = r.exhausted,
              ready_expiry_ms = r.ready_expiry_ms, ready = r.ready,
              issued = r.issued, redeemed = r.redeemed, voided = r.voided
       FROM @ROWS WHERE code_sets.number = r.number""",
    number="int",
    last_position="int",
    exhausted="int",
    ready_expiry_ms="int",
    ready="int",
    issued="int",
    redeemed="int",
    voided="int",
)


def load_sets(tx: Tx, ids: Iterable[str], *, lock: bool) -> dict[str, CodeSet]:
    """Whoever changes a set's codes holds that set's lock."""
    sets: dict[str, CodeSet] = {}
    (_LOCK if lock else _READ).then(
        tx, [(each,) for each in ids if ID_PATTERN.fullmatch(each)], lambda row: sets.update({row.id: row})
    )
    return sets


def load_set(tx: Tx, set_id: str, *, lock: bool) -> CodeSet:
    for code_set in load_sets(tx, [set_id], lock=lock).values():
        return code_set
    raise unknown_set(set_id)


def unknown_set(set_id: str) -> NotFound:
    name = repr(set_id) if ID_PATTERN.fullmatch(set_id) else "of that id"
    return NotFound(f"there is no code set {name}; `fairdraw codes create` makes one")


def lock_sets_of(tx: Tx, wanted: Sequence[tuple[int | None, str | None]]) -> dict[int, CodeSet]:
    """Lock the sets of some codes, each named by its row's id or by its text. Returns them by number."""
    return {found.number: found for found in _LOCK_BY_CODE(tx, wanted)}


def save_counts(tx: Tx, sets: Iterable[CodeSet]) -> None:
    _SAVE.each(
        tx,
        [
            (
                s.number,
                s.last_position,
                s.exhausted,
                s.ready_expiry_ms,
                s.ready,
                s.issued,
                s.redeemed,
                s.voided,
            )
            for s in sets
        ],
    )
