"""Statements that handle a whole batch in one round trip, written once for both databases.

The batch goes in as one JSON array of rows, and a query's answer comes back as another, so the
driver does no work per row. The SQL may use four words of its own:

    ROWS       the batch, as a table `r` with the declared columns
    ITEM(...)  one row of the answer
    HEX(x)     a blob as lower-case hex
    LOCKED     FOR UPDATE, where the database locks rows
"""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import msgspec

from fairdraw.storage.backend import ColumnKind
from fairdraw.storage.transactions import LostRace, Tx

Item = TypeVar("Item")


class _Statement:
    def __init__(self, sql: str, columns: dict[str, ColumnKind]) -> None:
        self._sql = sql
        self._columns = columns
        self._rendered: dict[str, str] = {}

    def _execute(self, tx: Tx, rows: Sequence[Any], *, gather: bool) -> Any:
        backend = tx.backend
        if backend.name not in self._rendered:
            self._rendered[backend.name] = backend.render(self._sql, self._columns, gather=gather)
        return tx.driver.execute(self._rendered[backend.name], (msgspec.json.encode(rows).decode(),))


class BatchQuery(_Statement, Generic[Item]):
    """A SELECT of one column, `ITEM(...) AS item`. The answer comes in no particular order."""

    def __init__(self, item: type[Item], sql: str, /, **columns: ColumnKind) -> None:
        super().__init__(sql, columns)
        self._decoder = msgspec.json.Decoder(list[item])  # type: ignore[valid-type]

    def __call__(self, tx: Tx, rows: Sequence[Any]) -> list[Item]:
        if not rows:
            return []
        return self._decoder.decode(self._execute(tx, rows, gather=True).fetchall()[0][0] or "[]")


class BatchChange(_Statement):
    def __init__(self, sql: str, /, **columns: ColumnKind) -> None:
        super().__init__(sql, columns)

    @classmethod
    def insert(cls, table: str, tail: str = "", /, **columns: ColumnKind) -> "BatchChange":
        # Without a WHERE, SQLite would read ON CONFLICT as the start of a join condition.
        return cls(
            f"INSERT INTO {table} ({', '.join(columns)}) SELECT * FROM ROWS WHERE true {tail}", **columns
        )

    def __call__(self, tx: Tx, rows: Sequence[Any]) -> int:
        """Return how many rows changed."""
        return int(self._execute(tx, rows, gather=False).rowcount) if rows else 0

    def each(self, tx: Tx, rows: Sequence[Any]) -> None:
        """Change one row for each given, or give up the transaction so that it runs again."""
        if self(tx, rows) != len(rows):
            raise LostRace
