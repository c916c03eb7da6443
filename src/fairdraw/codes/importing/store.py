"""Puts checked codes into the database."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

from fairdraw.access.actions import LOCAL, Caller
from fairdraw.codes.importing.description import Details
from fairdraw.codes.registry import register
from fairdraw.codes.sets import CodeSet, State, load_set, save_counts
from fairdraw.codes.spelling import fold
from fairdraw.errors import InvalidRequest, Voided
from fairdraw.files.importing.scratch import Checked
from fairdraw.rules.code_sets import Source
from fairdraw.storage import BatchInsert, BatchQuery, Tx
from fairdraw.storage.backend import ColumnKind
from fairdraw.storage.tables import FIRST_DATABASE_OWNER, POSITION_BITS

_HOLDERS = BatchQuery(
    tuple[str, str | None, Source | None, str | None],
    f"""SELECT @ITEM(c.code, (SELECT s.id FROM code_sets s WHERE s.number = c.id >> {POSITION_BITS}),
                    (SELECT s.source FROM code_sets s WHERE s.number = c.id >> {POSITION_BITS}),
                    (SELECT p.id FROM placements p
                     WHERE p.number = (c.id >> {POSITION_BITS}) - {FIRST_DATABASE_OWNER})) AS item
        FROM @ROWS CROSS JOIN codes c WHERE c.code = r.code""",
    code="text",
)
_STORED = BatchQuery(
    tuple[str, State, str | None, str],
    """SELECT @ITEM(c.code, c.state, c.pin, coalesce(c.written, c.code)) AS item
       FROM @ROWS CROSS JOIN codes c WHERE c.code = r.code""",
    code="text",
)
_KINDS: dict[str, ColumnKind] = {
    "state": "int",
    "uses_left": "int",
    "user_id": "text",
    "reference": "text",
    "expires_ms": "int",
    "issued_ms": "int",
    "voided_ms": "int",
    "pin": "text",
    "offer_version": "int",
}


def set_named(set_id: str, caller: Caller = LOCAL) -> str:
    return f"the set {set_id!r}" if caller.may_use(set_id) else "another set"


def holders_of(
    tx: Tx, codes: Iterable[str], *, only_own: bool = False, caller: Caller = LOCAL
) -> dict[str, str]:
    """For each of these codes that exists, its set, or else the other database that has it, in words.

    `only_own` leaves out those that are known to be a partner's.
    """
    wanted = [(code,) for code in codes]
    found = _HOLDERS(tx, wanted)
    if tx.storage.home:
        found += tx.read_home(lambda home: _HOLDERS(home, wanted))
    return {
        code: set_named(set_id, caller) if set_id else f"the database {database!r}"
        for code, set_id, source, database in found
        if database != tx.storage.name and not (only_own and source == "partner")
    }


class Stored(NamedTuple):
    state: State
    pin: str | None
    text: str  # as it is shown


def stored_codes(tx: Tx, codes: Iterable[str]) -> dict[str, Stored]:
    found = _STORED(tx, [(code,) for code in codes])
    return {code: Stored(state, pin, text) for code, state, pin, text in found}


def stored_forms(code_set: CodeSet, keys: list[str]) -> list[str]:
    """A file's codes as they are stored and looked up."""
    return list(map(fold, keys)) if code_set.has_letters else keys


def open_set(tx: Tx, set_id: str, *, lock: bool) -> CodeSet:
    code_set = load_set(tx, set_id, lock=lock)
    if code_set.voided_ms is not None:
        raise Voided(f"the set {set_id!r} is voided; import into a new set")
    return code_set


def reserve_ids(tx: Tx, set_id: str, count: int) -> int:
    """Set row ids aside, and return the first. Ready codes are handed out in the order of their ids."""
    code_set = open_set(tx, set_id, lock=True)
    ids = code_set.new_ids(count)
    save_counts(tx, [code_set])
    return ids.start


class Chunk:
    """Checked rows to store in one transaction, each with its turn after `first_id`."""

    def __init__(
        self, set_id: str, first_id: int, rows: Sequence[Checked], details_of: Callable[[str], Details]
    ) -> None:
        self._set_id = set_id
        self._first_id = first_id
        self._rows = sorted(rows, key=itemgetter(0))  # by row id, which the table takes faster
        self._details_of = details_of
        self._was_tried = False

    def store(self, tx: Tx) -> Counter[str]:
        """Store the codes that are still new, and return how many there were with each text of details."""
        code_set = open_set(tx, self._set_id, lock=True)
        rows = self._still_new(tx, code_set)
        counts = Counter(map(itemgetter(2), rows))
        now_ms = tx.now_ms()
        cells = {}
        for text, count in counts.items():
            details = self._details_of(text)
            cells[text] = _cells(details, code_set, now_ms)
            _count_in(code_set, details, count)
        # Most columns are empty in most files, and each value sent has its cost.
        filled = tuple(
            any(cell is not None for cell in column) for column in zip(*cells.values(), strict=True)
        )
        sent = {text: tuple(compress(row, filled)) for text, row in cells.items()}
        first_id = self._first_id
        if code_set.has_letters:
            values = [(first_id + turn, *_both_forms(code), *sent[text]) for turn, code, text in rows]
        else:
            values = [(first_id + turn, code, *sent[text]) for turn, code, text in rows]
        _insert_of(filled, code_set.has_letters).send(tx, values)
        save_counts(tx, [code_set])
        return counts

    def _still_new(self, tx: Tx, code_set: CodeSet) -> Sequence[Checked]:
        """The rows whose codes nobody has stored since the check.

        At first that is taken to be all. If one was, the unique index makes the transaction run again.
        """
        codes = stored_forms(code_set, [code for _, code, _ in self._rows])
        is_first_try = not self._was_tried
        self._was_tried = True
        if len(register(tx, codes)) == len(codes) and is_first_try:
            return self._rows
        holders = holders_of(tx, codes)
        if set(holders.values()) - {set_named(self._set_id)}:
            raise InvalidRequest(
                "another set took one of these codes during the import; run it again to find the line"
            )
        return [row for row, code in zip(self._rows, codes, strict=True) if code not in holders]


def _both_forms(plain: str) -> tuple[str, str | None]:
    """A code with letters as it is looked up, and as it is shown if that differs."""
    code = fold(plain)
    written = plain.upper()
    return code, None if written == code else written


@cache
def _insert_of(filled: tuple[bool, ...], has_letters: bool) -> BatchInsert:
    written: dict[str, ColumnKind] = {"written": "text"} if has_letters else {}
    return BatchInsert("codes", id="int", code="text", **written, **dict(compress(_KINDS.items(), filled)))


def _cells(details: Details, code_set: CodeSet, now_ms: int) -> tuple[object, ...]:
    """A row's values for the columns of _KINDS."""
    is_out = details.state in (State.ISSUED, State.REDEEMED)
    return (
        int(details.state),
        details.uses_left,
        details.user_id,
        details.reference,
        details.expires_ms,
        details.issued_ms or (now_ms if is_out else None),
        now_ms if details.state is State.VOIDED else None,
        details.pin,
        code_set.offer_version,
    )


def _count_in(code_set: CodeSet, details: Details, count: int) -> None:
    code_set.count(details.state, count)
    if details.pin:
        code_set.has_pins = 1
    if details.expires_ms and details.state is State.READY:
        code_set.ready_expiry_ms = min(details.expires_ms, code_set.ready_expiry_ms or details.expires_ms)
