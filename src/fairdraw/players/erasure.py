"""Erases a player, by following what each package declares in its `personal.py`."""

from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec import Struct
from sqlalchemy import ColumnElement, Delete, Table, Update, delete, select, update

from fairdraw.access.actions import Caller, record_alone, write_once
from fairdraw.guards.blocks import blocked_among, subject_of
from fairdraw.players.loose_ends import loose_ends
from fairdraw.players.personal import ANSWERS, COLUMNS, ROWS, find_person
from fairdraw.storage import Storage, Tx
from fairdraw.storage.databases import Databases
from fairdraw.storage.idempotency import IdempotencyStore
from fairdraw.storage.personal import (
    CHUNK_ROWS,
    Person,
    PersonalAnswers,
    PersonalColumns,
    PersonalRows,
    RowKey,
    chunks,
    keys_of,
    with_keys,
)
from fairdraw.storage.tables import blocks, replays
from fairdraw.values.fields import check_label
from fairdraw.values.text import json_text


class Erased(Struct, frozen=True):
    rows: int
    block_kept: bool  # a block in force needs the user_id
    warnings: list[str] = []  # what was still owed to them


def erase(databases: Databases, user_id: str, caller: Caller) -> Erased:
    """Erase a player from every database. It is safe to run again, also after an interruption."""
    check_label("user_id", user_id)
    # A retry, or a key that is refused, must be known before the first row changes.
    key = caller.scoped_key("player.erase", "", user_id)
    if stored := databases.home.read(lambda tx: IdempotencyStore(tx, [key]).find(key, Erased)):
        return stored
    found, warnings = _look_ahead(databases, user_id)
    record_alone(databases.home, caller, "player.erase", "")
    rows = sum(_erase_in(storage, person) for storage, person in found)

    def finish(tx: Tx) -> Erased:
        block = select(blocks.c.subject).filter_by(subject=subject_of("account", user_id))
        return Erased(rows, tx.execute(block).first() is not None, warnings)

    return write_once(databases.home, key, finish, Erased)


def erasure_dry_run(databases: Databases, user_id: str) -> Erased:
    """What `erase` would warn of and keep. It changes no row."""
    subject = subject_of("account", check_label("user_id", user_id))
    _, warnings = _look_ahead(databases, user_id)
    return Erased(0, bool(databases.home.read(lambda tx: blocked_among(tx, [subject]))), warnings)


def _look_ahead(databases: Databases, user_id: str) -> tuple[list[tuple[Storage, Person]], list[str]]:
    found = [(storage, storage.read(partial(find_person, user_id))) for storage in databases.complete()]
    return found, [text for storage, person in found for text in storage.read(partial(loose_ends, person))]


def _erase_in(storage: Storage, person: Person) -> int:
    # Answers come first, since some are found through the columns.
    count = sum(_blank_answers(storage, person, declared) for declared in ANSWERS)
    count += sum(_blank_columns(storage, person, declared) for declared in COLUMNS)
    count += sum(_delete_rows(storage, person, declared) for declared in ROWS)
    return count


def _blank_columns(storage: Storage, person: Person, declared: PersonalColumns) -> int:
    table = declared.table
    change = update(table).values(**declared.blanks)
    return sum(
        _change(storage, table, theirs & declared.is_filled, change) for theirs in declared.rows(person)
    )


def _delete_rows(storage: Storage, person: Person, declared: PersonalRows) -> int:
    table = declared.table
    return sum(_change(storage, table, theirs, delete(table)) for theirs in declared.rows(person))


def _change(storage: Storage, table: Table, condition: ColumnElement[bool], change: Update | Delete) -> int:
    """Apply `change` to the rows that meet `condition`, in short transactions, and count them."""
    found = storage.read(partial(keys_of, table, condition))

    def apply(chunk: Sequence[RowKey], tx: Tx) -> int:
        # The condition is checked again: an ended block may have been renewed since the search.
        return tx.execute(change.where(with_keys(table, chunk), condition)).rowcount

    return sum(storage.write(partial(apply, chunk)) for chunk in chunks(found))


def _blank_answers(storage: Storage, person: Person, declared: PersonalAnswers) -> int:
    blanked = storage.read(partial(_blanked_answers, person, declared))
    for chunk in chunks(blanked):
        storage.write(partial(_store_answers, chunk))
    return len(blanked) if declared.counted else 0


def _blanked_answers(person: Person, declared: PersonalAnswers, tx: Tx) -> list[tuple[bytes, str]]:
    """The scope and the new text of each stored answer that is the person's."""
    values = declared.values(tx, person)
    if not values:
        return []
    # One scan of the text narrows the search. Decoding then decides.
    wanted = f'"{declared.field}":'
    if len(values) == 1:
        wanted += json_text(*values)
    likely = replays.c.answer.contains(wanted, autoescape=True)
    query = select(replays.c.scope, replays.c.answer).where(likely)
    blanked = []
    for scope, text in tx.execute(query.execution_options(yield_per=CHUNK_ROWS)):
        answer = msgspec.json.decode(text)
        if answer.get(declared.field) in values and (declared.marked_by or declared.field) in answer:
            blanks = {field: blank for field, blank in declared.blanks.items() if field in answer}
            blanked.append((scope, json_text(answer | blanks)))
    return blanked


def _store_answers(answers: Sequence[tuple[bytes, str]], tx: Tx) -> None:
    for scope, text in answers:
        tx.execute(update(replays).filter_by(scope=scope).values(answer=text))
