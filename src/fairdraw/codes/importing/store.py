"""Puts checked codes into the database."""

from collections.abc import Iterable, Sequence
from typing import Any

from fairdraw.codes.importing.values import Entry
from fairdraw.codes.registry import FIRST_DATABASE_OWNER, register
from fairdraw.codes.sets import CodeSet, State, load_set, save_counts
from fairdraw.errors import InvalidRequest, Voided
from fairdraw.storage import BatchChange, BatchQuery, Tx
from fairdraw.storage.tables import POSITION_BITS

_HOLDERS = BatchQuery(
    tuple[str, str | None, str | None],
    f"""SELECT @ITEM(c.code, (SELECT s.id FROM code_sets s WHERE s.number = c.id >> {POSITION_BITS}),
                    (SELECT p.id FROM placements p
                     WHERE p.number = (c.id >> {POSITION_BITS}) - {FIRST_DATABASE_OWNER})) AS item
        FROM @ROWS CROSS JOIN codes c WHERE c.code = r.code""",
    code="text",
)
_INSERT = BatchChange.insert(
    "codes",
    "ON CONFLICT (code) DO NOTHING",
    id="int",
    code="text",
    state="int",
    uses_left="int",
    user_id="text",
    reference="text",
    expires_ms="int",
    issued_ms="int",
    voided_ms="int",
)


def set_named(set_id: str) -> str:
    return f"the set {set_id!r}"


def holders_of(tx: Tx, codes: Iterable[str]) -> dict[str, str]:
    """For each of these codes that exists, its set, or else the other database that has it, in words."""
    wanted = [(code,) for code in codes]
    found = _HOLDERS(tx, wanted)
    if tx.storage.home:
        found += tx.read_home(lambda home: _HOLDERS(home, wanted))
    return {
        code: set_named(set_id) if set_id else f"the database {database!r}"
        for code, set_id, database in found
        if database != tx.storage.name
    }


def open_set(tx: Tx, set_id: str, *, lock: bool) -> CodeSet:
    code_set = load_set(tx, set_id, lock=lock)
    if code_set.voided_ms is not None:
        raise Voided(f"the set {set_id!r} is voided; import into a new set")
    return code_set


def store_chunk(tx: Tx, set_id: str, rows: Sequence[Any]) -> int:
    """Returns how many were new: another import may have stored some since the check."""
    code_set, now_ms = open_set(tx, set_id, lock=True), tx.now_ms()
    register(tx, [row[0] for row in rows])
    holders = holders_of(tx, (row[0] for row in rows))
    if others := set(holders.values()) - {set_named(set_id)}:
        raise InvalidRequest(
            f"{min(others)} took one of these codes during the import; run it again to find the line"
        )
    entries = [Entry._make(row) for row in rows if row[0] not in holders]
    stored = []
    for row_id, entry in zip(code_set.new_ids(len(entries)), entries, strict=True):
        issued_ms = entry.issued_ms or (now_ms if entry.state in (State.ISSUED, State.REDEEMED) else None)
        stored.append((row_id, *entry[:-1], issued_ms, now_ms if entry.state == State.VOIDED else None))
    _INSERT.each(tx, stored)
    states = [entry.state for entry in entries]
    for state in State:
        code_set.count(state, states.count(int(state)))
    expiries = [e.expires_ms for e in entries if e.expires_ms and e.state == State.READY]
    code_set.ready_expiry_ms = min(filter(None, [code_set.ready_expiry_ms, *expiries]), default=None)
    save_counts(tx, [code_set])
    return len(entries)
