"""How a package declares the personal data that it stores. `players/` exports and erases by the declarations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from msgspec import Struct
from sqlalchemy import ColumnElement, Table, or_, select, tuple_

from fairdraw.storage.transactions import Tx

T = TypeVar("T")

# Most tables have no index by user. So they are searched with no lock, and read or changed this many rows at a time.
CHUNK_ROWS = 500

RowKey = tuple[Any, ...]
RowFilters = Sequence[ColumnElement[bool]]
Blanks = Mapping[str, str | None]  # what takes the place of each column or field


class Person(Struct, frozen=True):
    """The names that one database has for a player."""

    user_id: str
    aliases: Mapping[int, bytes]  # by the number of each campaign that they took part in
    codes: Sequence[int]  # the rows of those that they own or won
    now_ms: int

    @property
    def subject(self) -> str:
        """Their name in blocks, bot verdicts and actions."""
        return f"account:{self.user_id}"

    def rows_by_alias(self, table: Table) -> RowFilters:
        """One condition for each campaign, so that each can use the table's index."""
        return [
            (table.c.campaign == number) & (table.c.player == alias) for number, alias in self.aliases.items()
        ]


class PersonalColumns(Struct, frozen=True):
    """Columns that are blanked in a person's rows."""

    table: Table
    blanks: Blanks
    rows: Callable[[Person], RowFilters]

    @property
    def is_filled(self) -> ColumnElement[bool]:
        return or_(*(self.table.c[name].is_distinct_from(blank) for name, blank in self.blanks.items()))


class PersonalRows(Struct, frozen=True):
    """Rows that are deleted, since they are about nothing but the person."""

    table: Table
    rows: Callable[[Person], RowFilters]


class PersonalAnswers(Struct, frozen=True):
    """Fields that are blanked in the answers kept for retries. An answer is theirs if `field` has one of `values`."""

    field: str
    values: Callable[[Tx, Person], set[str]]
    blanks: Blanks
    counted: bool = True  # in `Erased.rows`
    marked_by: str | None = None  # a field that tells these answers from others with the same `field`


def chunks(rows: Sequence[T]) -> Iterator[Sequence[T]]:
    for first in range(0, len(rows), CHUNK_ROWS):
        yield rows[first : first + CHUNK_ROWS]


def keys_of(table: Table, condition: ColumnElement[bool], tx: Tx) -> list[RowKey]:
    """The primary keys of the rows that meet a condition."""
    return [tuple(row) for row in tx.execute(select(*table.primary_key).where(condition))]


def with_keys(table: Table, chunk: Sequence[RowKey]) -> ColumnElement[bool]:
    key = list(table.primary_key)
    leading = key[0].in_({row[0] for row in chunk})  # SQLite uses no index for a list of tuples
    return leading & tuple_(*key).in_(chunk)
