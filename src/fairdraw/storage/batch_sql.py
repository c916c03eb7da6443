"""Statements that handle a whole batch in one round trip, written once for both databases.

The batch goes in as one JSON array of rows, and a query's answer comes back as another, so the
driver does no work per row. They are for hot paths and bulk work; anything else uses plain SQLAlchemy.

The SQL may use six placeholders, whose `@` keeps them apart from SQL's own `ROWS BETWEEN` and `SKIP LOCKED`:

    @ROWS       the batch, as a table `r` with the declared columns
    @ITEM(...)  one row of the answer
    @EACH(x)    a JSON array of text, as a table `e` of `value` and its index `key`
    @HEX(x)     a blob as lower-case hex
    @UNHEX(x)   the reverse
    @LOCKED     FOR UPDATE, in a write to a database that locks rows
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import msgspec

from fairdraw.storage.backend import BoundStatement, ColumnKind, Insert
from fairdraw.storage.transactions import LostRace, Tx

Item = TypeVar("Item")


@contextmanager
def pipelined(tx: Tx) -> Iterator[None]:
    """Hold back the `then`, `send` and `each` calls of this block, and send them at its end in one round trip.

    They must not depend on one another, and no two may change the same table.
    """
    tx.held = []
    try:
        yield
    finally:
        held = tx.held
        tx.held = None
    if held:
        results = tx.run([statement for statement, _ in held])
        for (_, finish), result in zip(held, results, strict=True):
            finish(result)


class _Statement:
    _is_query: bool

    def __init__(self, sql: str, columns: dict[str, ColumnKind]) -> None:
        self._sql = sql
        self._columns = columns
        self._rendered: dict[tuple[str, bool], str] = {}

    def _bind(self, tx: Tx, rows: Sequence[Any]) -> BoundStatement:
        form = (tx.backend.name, tx.is_write)
        if form not in self._rendered:
            sql = self._sql if tx.is_write else self._sql.replace("@LOCKED", "")
            self._rendered[form] = tx.backend.render(sql, self._columns)
        return BoundStatement(self._rendered[form], (msgspec.json.encode(rows).decode(),), self._is_query)

    def _send(self, tx: Tx, rows: Sequence[Any], finish: Callable[[Any], None]) -> None:
        if not rows:
            return
        statement = self._bind(tx, rows)
        if tx.held is None:
            [result] = tx.run([statement])
            finish(result)
        else:
            tx.held.append((statement, finish))


class BatchQuery(_Statement, Generic[Item]):
    """A SELECT, or an UPDATE with RETURNING, of one column: `@ITEM(...) AS item`. Its order is not fixed."""

    _is_query = True

    def __init__(self, item: type[Item], sql: str, /, **columns: ColumnKind) -> None:
        super().__init__(sql, columns)
        self._decode = msgspec.json.Decoder(list[item]).decode  # type: ignore[valid-type]

    def __call__(self, tx: Tx, rows: Sequence[Any]) -> list[Item]:
        if not rows:
            return []
        [answer] = tx.run([self._bind(tx, rows)])
        return self._decode(answer or "[]")

    def then(self, tx: Tx, rows: Sequence[Any], keep: Callable[[Item], None]) -> None:
        """Pass each item to `keep`: now, or at the end of a `pipelined` block."""

        def finish(answer: str | None) -> None:
            for item in self._decode(answer or "[]"):
                keep(item)

        self._send(tx, rows, finish)


class BatchInsert:
    """An INSERT of wide rows, for the hottest tables.

    Taking a value out of JSON costs either database more than storing it. So these rows travel as the backend's own
    parameters. A blob may not be None.
    """

    def __init__(self, table: str, /, **columns: ColumnKind) -> None:
        self._insert = Insert(table, columns)

    def send(self, tx: Tx, rows: Sequence[Sequence[Any]]) -> None:
        """Insert every row. One that repeats a unique key makes the transaction run again."""
        if not rows:
            return
        statements = tx.backend.bind_insert(self._insert, rows)
        if tx.held is None:
            tx.run(statements)
        else:
            tx.held += [(statement, _ignore) for statement in statements]


def _ignore(_: object) -> None:
    pass


class BatchChange(_Statement):
    """An INSERT, UPDATE or DELETE for a batch of rows."""

    _is_query = False

    def __init__(self, sql: str, /, **columns: ColumnKind) -> None:
        super().__init__(sql, columns)

    @classmethod
    def insert(cls, table: str, tail: str = "", /, **columns: ColumnKind) -> "BatchChange":
        # Without a WHERE, SQLite would read ON CONFLICT as the start of a join condition.
        sql = f"INSERT INTO {table} ({', '.join(columns)}) SELECT * FROM @ROWS WHERE true {tail}"
        return cls(sql, **columns)

    def __call__(self, tx: Tx, rows: Sequence[Any]) -> int:
        """Return how many rows changed."""
        return int(tx.run([self._bind(tx, rows)])[0]) if rows else 0

    def send(self, tx: Tx, rows: Sequence[Any]) -> None:
        """Make a change that may rightly touch no row."""
        self._send(tx, rows, _ignore)

    def each(self, tx: Tx, rows: Sequence[Any]) -> None:
        """Change one row for each given, or give up the transaction so that it runs again."""

        def finish(changed: int) -> None:
            if changed != len(rows):
                raise LostRace

        self._send(tx, rows, finish)


class BatchUpdate(BatchChange):
    """An `UPDATE ... FROM @ROWS WHERE ...` of rows that lie far apart. Its batch is tuples, and holds no blob."""

    def __init__(self, sql: str, /, **columns: ColumnKind) -> None:
        super().__init__(sql, **columns)
        self._for_one: dict[str, str | None] = {}  # by backend

    def _bind(self, tx: Tx, rows: Sequence[Any]) -> BoundStatement:
        if tx.backend.name not in self._for_one:
            self._for_one[tx.backend.name] = tx.backend.render_for_one(self._sql, self._columns)
        if sql := self._for_one[tx.backend.name]:
            return BoundStatement(sql, rows, is_query=False, for_each=True)
        return super()._bind(tx, rows)
