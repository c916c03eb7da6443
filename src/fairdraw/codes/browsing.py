"""Reads codes by their rows, for pages whose addresses must hold no code, and says what a set's page may offer."""

from typing import NamedTuple

from sqlalchemy import select

from fairdraw.access.actions import Caller
from fairdraw.codes import support
from fairdraw.codes.inventory import Shortage, Stocktaker
from fairdraw.codes.registry import wherever
from fairdraw.codes.rows import CodeState, find_codes
from fairdraw.codes.sets import load_set
from fairdraw.codes.spelling import spellings
from fairdraw.codes.support import CodeHistory
from fairdraw.storage import Tx
from fairdraw.storage.databases import Databases
from fairdraw.storage.tables import POSITION_BITS, codes, owned_by

WORDS_SHOWN_MAX = 100


class StoredCode(NamedTuple):
    row: int
    text: str  # as people are shown it


class ListedWord(NamedTuple):
    code: StoredCode
    state: CodeState
    uses_left: int


class Words(NamedTuple):
    latest: list[ListedWord]
    total: int


def locate(databases: Databases, typed: str, caller: Caller) -> StoredCode:
    """The code that is typed this way. Raises UnknownCode."""
    wanted = spellings(typed)
    code = wherever(
        databases, lambda storage: storage.read(lambda tx: support.lock_code(tx, wanted, caller).code)
    )
    return StoredCode(code.id, code.text)


def history_at(databases: Databases, row: int, newest: int | None) -> CodeHistory | None:
    """The history of the code in this row, if there is one, with its uses up to the one numbered `newest`."""

    def read(tx: Tx) -> CodeHistory | None:
        found = find_codes(tx, [(row, None)])
        if not found:
            return None
        locked = support.lock_code(tx, (found[0].code,))
        return support.history(tx, locked, None if newest is None else newest + 1)

    return databases.at(row >> POSITION_BITS).read(read)


def words_of(databases: Databases, set_id: str) -> Words:
    """The set's chosen codes, newest first. Its rows are read only as far back as the last of those."""

    def read(tx: Tx) -> Words:
        code_set = load_set(tx, set_id, lock=False)
        chosen = select(codes.c.id).where(owned_by(codes, code_set.number), codes.c.chosen == 1)
        rows = tx.column(chosen.order_by(codes.c.id.desc()).limit(min(code_set.words, WORDS_SHOWN_MAX)))
        now_ms = tx.now_ms()
        found = [
            ListedWord(StoredCode(code.id, code.text), code.state_at(code_set, 0, now_ms), code.uses_left)
            for code in find_codes(tx, [(row, None) for row in rows])
        ]
        return Words(sorted(found, reverse=True), code_set.words)

    return databases.of_set(set_id).read(read)


def shortage_of(databases: Databases, set_id: str) -> Shortage | None:
    """Why the set can give no code now, or None if it can."""

    def read(tx: Tx) -> Shortage | None:
        code_set = load_set(tx, set_id, lock=False)
        return Stocktaker().judge(tx, [code_set], tx.now_ms())[set_id].shortage

    return databases.of_set(set_id).read(read)
