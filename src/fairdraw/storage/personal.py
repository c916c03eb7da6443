"""How a package declares the personal data that it stores. `players/erasure.py` follows the declarations."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct
from sqlalchemy import ColumnElement, Table

from fairdraw.storage.transactions import Tx

RowFilters = Sequence[ColumnElement[bool]]
Blanks = Mapping[str, str | None]  # what takes the place of each column or field


class Person(Struct, frozen=True):
    """The names that one database has for a player."""

    user_id: str
    aliases: Mapping[int, bytes]  # by campaign number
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
