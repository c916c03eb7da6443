"""What differs between the two databases."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from typing import Any, Literal, NamedTuple, Protocol

from sqlalchemy import Connection, Engine

LOCK_WAIT_MS = 5_000
POOL_WAIT_S = 5
VERSION_TABLE = "alembic_version"

# A blob travels as lower-case hex.
ColumnKind = Literal["int", "text", "blob"]


class BoundStatement(NamedTuple):
    """A batch statement in one database's own SQL, with its batch."""

    sql: str
    parameters: Sequence[Any]
    is_query: bool
    for_each: bool = False  # `parameters` holds rows, and the statement runs once for each


class Insert:
    """The table and the columns of a `BatchInsert`."""

    def __init__(self, table: str, columns: Mapping[str, ColumnKind]) -> None:
        self.into = f"INTO {table} ({', '.join(columns)})"
        self.kinds = list(columns.values())


class Failure(Enum):
    """What a driver's error means for the transaction that met it."""

    LOST_RACE = auto()  # another transaction got there first: run again
    DISCONNECTED = auto()  # the connection is of no more use: run again on a new one
    UNAVAILABLE = auto()  # disk full, lock wait over: refuse


class Backend(Protocol):
    name: str
    label: str  # where the database is, without its password
    engine: Engine

    def checkpoint_in_background(self) -> None:
        """Spare commits the upkeep of the write-ahead log, until `close`. A server's processes call this."""

    def close(self) -> None: ...

    def begin(
        self, connection: Connection, *, write: bool, checked: bool, stand_ins: Sequence[str]
    ) -> str | None:
        """Begin a transaction. If `checked`, return the revision, which then holds until its end.

        `stand_ins` are statements that make temporary views for a read.
        """

    def plan_lookups(self, driver: Any) -> None:
        """Use an index for every query in the rest of a read, as in a write."""

    def run(self, driver: Any, statements: Sequence[BoundStatement], *, write: bool) -> tuple[list[Any], int]:
        """Run statements. It gives each query's JSON array or change's row count, and the clock after them."""

    def now_ms(self, driver: Any) -> int: ...

    def prepare(self, connection: Connection) -> None:
        """Make lasting settings, outside any transaction, once the database is known to be ours."""

    def lock_schema(self, connection: Connection) -> None:
        """Wait for any other process that is setting the database up."""

    def lock_revision(self, connection: Connection) -> None:
        """Wait for every write that has checked the revision, and hold back new ones."""

    def classify(self, error: BaseException) -> Failure | None:
        """Tell what an error means. It gives None for one that is fairdraw's own fault."""

    def describe(self, error: BaseException) -> str:
        """The cause, without the values of any row."""

    def render(self, sql: str, columns: Mapping[str, ColumnKind]) -> str:
        """Expand the placeholders of `batch_sql`."""

    def render_for_one(self, update: str, columns: Mapping[str, ColumnKind]) -> str | None:
        """Write a `BatchUpdate` for a single row, where running that for each costs less. Otherwise give None."""

    def bind_insert(self, insert: Insert, rows: Iterable[Sequence[Any]]) -> list[BoundStatement]:
        """Make the statements that insert these rows, in order."""
