"""SQLite, the embedded database."""

import fcntl
import math
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import IO, Any

from sqlalchemy import Connection, QueuePool, create_engine

from fairdraw.errors import SetupError
from fairdraw.logs import get_logger
from fairdraw.storage.backend import (
    LOCK_WAIT_MS,
    POOL_WAIT_S,
    VERSION_TABLE,
    BoundStatement,
    ColumnKind,
    Failure,
    Insert,
)
from fairdraw.storage.checkpoints import LOG_PAGES, Checkpointer
from fairdraw.storage.sqlite_driver import HOW_TO_UPGRADE, VERSION_MIN, VERSION_WAL_SAFE, sqlite3
from fairdraw.values.times import system_clock

log = get_logger(__name__)

_POLL_S = 0.001
_TURNSTILE_WAIT_S = 1.0
_AUTOCHECKPOINT_PAGES = 8_000
_ROWS_PER_INSERT = 32  # each length of statement up to this is compiled and kept
STATEMENTS_KEPT = 256  # for each connection
_NULL = math.nan  # SQLite stores it as NULL
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",  # on macOS a plain fsync stops at the drive's cache
    "secure_delete = FAST",  # an erased user_id leaves its page
    "cache_size = -16384",
    "journal_size_limit = 209715200",
)


class _Connection(sqlite3.Connection):  # type: ignore[misc]
    turnstile: IO[bytes]
    checkpointer: Checkpointer | None

    def __init__(self, path: str) -> None:
        super().__init__(
            path,
            timeout=LOCK_WAIT_MS / 1000,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=0,
        )
        self._statements: dict[str, Any] = {}

    def __call__(self, sql: str) -> Any:
        """Give the driver a compiled statement, which it asks for when its own cache has none.

        Once pysqlite3's cache is full, each new statement evicts the one before. A batch's statements would then be
        compiled again in every transaction, which makes a batch of 200 draws a fifth slower.
        """
        if sql not in self._statements:
            if len(self._statements) >= STATEMENTS_KEPT:
                self._statements.clear()
            self._statements[sql] = super().__call__(sql)
        return self._statements[sql]

    def commit(self) -> None:
        super().commit()
        if self.checkpointer:
            self.checkpointer.wake()

    def close(self) -> None:
        self._statements.clear()  # a statement that lives on keeps the file open
        super().close()
        self.turnstile.close()

    def begin_write(self) -> None:
        # SQLite's lock is unfair: a busy server would starve a command such as `campaign pause`.
        # Whoever waits for the lock holds the turnstile, so the last writer cannot slip back in.
        self._enter_turnstile()
        try:
            self.execute("BEGIN IMMEDIATE")
        finally:
            fcntl.flock(self.turnstile, fcntl.LOCK_UN)

    @contextmanager
    def writers_paused(self) -> Iterator[None]:
        """Wait for the open write to end, and keep others at the turnstile, where they wait a second at most."""
        self._enter_turnstile()
        try:
            self.execute("PRAGMA busy_timeout = 0")  # SQLite's own waits grow, and would lengthen the pause
            _poll(lambda: self.execute("BEGIN IMMEDIATE"), _TURNSTILE_WAIT_S)
            self.rollback()
            yield
        finally:
            fcntl.flock(self.turnstile, fcntl.LOCK_UN)
            self.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_MS}")

    def _enter_turnstile(self) -> None:
        with suppress(BlockingIOError):
            _poll(lambda: fcntl.flock(self.turnstile, fcntl.LOCK_EX | fcntl.LOCK_NB), _TURNSTILE_WAIT_S)


class SQLite:
    name = "sqlite"

    def __init__(self, path: Path, pool_size: int) -> None:
        _check_version()
        self.path = path.expanduser().resolve()
        self.label = str(self.path)
        self._checkpointer: Checkpointer | None = None
        self._autocheckpoint_pages = _AUTOCHECKPOINT_PAGES
        try:
            # Seeds and live codes are in it, so it starts as its owner's alone. An existing file is
            # left unopened: closing any descriptor would drop this process's locks on it.
            self.path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
        except OSError as error:
            raise SetupError(
                f"cannot create {self.path}: {error.strerror}; point FAIRDRAW_DATABASE_URL at a writable folder"
            ) from None
        self.engine = create_engine(
            "sqlite://",
            module=sqlite3,
            creator=self._connect,
            poolclass=QueuePool,
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=POOL_WAIT_S,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def _connect(self) -> _Connection:
        try:
            turnstile = os.open(f"{self.path}-turn", os.O_RDONLY | os.O_CREAT, 0o644)
        except OSError as error:
            raise sqlite3.OperationalError(f"cannot open {error.filename}: {error.strerror}") from None
        try:
            driver = _Connection(self.label)
        except sqlite3.Error:
            os.close(turnstile)
            raise
        driver.turnstile = os.fdopen(turnstile, "rb")
        driver.checkpointer = self._checkpointer
        try:
            for pragma in _PRAGMAS:
                driver.execute(f"PRAGMA {pragma}")
            driver.execute(f"PRAGMA wal_autocheckpoint = {self._autocheckpoint_pages}")
        except sqlite3.Error:
            driver.close()
            raise
        if sqlite3.sqlite_version_info < (3, 41):
            driver.create_function("unhex", 1, lambda text: text and bytes.fromhex(text), deterministic=True)
        return driver

    def checkpoint_in_background(self, log_pages: int = LOG_PAGES) -> None:
        # An older SQLite is unsafe with a checkpoint beside a write.
        if self._checkpointer or sqlite3.sqlite_version_info < VERSION_WAL_SAFE:
            return
        self._checkpointer = Checkpointer(self.path, self._connect, log_pages)
        self._autocheckpoint_pages = 2 * log_pages  # commits step in if the thread falls behind
        self.engine.dispose()  # so that every connection has both

    def close(self) -> None:
        if self._checkpointer:
            self._checkpointer.stop()
        self.engine.dispose()

    def begin(
        self, connection: Connection, *, write: bool, checked: bool, stand_ins: Sequence[str]
    ) -> str | None:
        driver: Any = connection.connection.driver_connection
        if write:
            driver.begin_write()
        else:
            driver.execute("BEGIN")
        for statement in stand_ins:
            driver.execute(statement)
        if not checked:
            return None
        [(revision,)] = driver.execute(f"SELECT max(version_num) FROM {VERSION_TABLE}").fetchall()
        return str(revision)

    def plan_lookups(self, driver: Any) -> None:
        """A CROSS JOIN already makes SQLite start from the batch."""

    def run(self, driver: Any, statements: Sequence[BoundStatement], *, write: bool) -> tuple[list[Any], int]:
        results = []
        for sql, parameters, is_query, for_each in statements:
            if for_each:
                result = driver.executemany(sql, parameters).rowcount
            elif is_query and sql.startswith("UPDATE"):  # SQLite lets no query wrap a change
                result = f"[{','.join(item for (item,) in driver.execute(sql, parameters))}]"
            elif is_query:
                cursor = driver.execute(f"SELECT '[' || group_concat(item) || ']' FROM ({sql})", parameters)
                [(result,)] = cursor.fetchall()
            else:
                result = driver.execute(sql, parameters).rowcount
            results.append(result)
        return results, system_clock()

    def now_ms(self, driver: Any) -> int:
        return system_clock()

    def prepare(self, connection: Connection) -> None:
        driver: Any = connection.connection.driver_connection
        # Changing the journal mode does not wait for other connections by itself.
        mode = _poll(
            lambda: driver.execute("PRAGMA journal_mode = WAL").fetchall()[0][0], LOCK_WAIT_MS / 1000
        )
        if mode != "wal":
            raise SetupError(f"{self.path} cannot use a write-ahead log; keep it on a local disk")

    def lock_schema(self, connection: Connection) -> None:
        """A write transaction already excludes every other."""

    def lock_revision(self, connection: Connection) -> None:
        """A write transaction already excludes every other."""

    def classify(self, error: BaseException) -> Failure | None:
        if isinstance(error, sqlite3.IntegrityError):
            return Failure.LOST_RACE if "UNIQUE" in str(error) else None
        if isinstance(error, sqlite3.OperationalError) or type(error) is sqlite3.DatabaseError:
            return Failure.UNAVAILABLE
        return None

    def describe(self, error: BaseException) -> str:
        return str(error)

    def render(self, sql: str, columns: Mapping[str, ColumnKind]) -> str:
        fields = ", ".join(
            f"unhex(value->>{at}) AS {name}" if kind == "blob" else f"value->>{at} AS {name}"
            for at, (name, kind) in enumerate(columns.items())
        )
        each = "jsonb_each" if sqlite3.sqlite_version_info >= (3, 51) else "json_each"
        sql = sql.replace("@ROWS", f"(SELECT {fields} FROM {each}(?1)) AS r")
        sql = re.sub(r"@EACH\((.+?)\)", r"json_each(\1) AS e", sql)
        sql = re.sub(r"@HEX\((.+?)\)", r"lower(hex(\1))", sql)
        sql = sql.replace("@UNHEX(", "unhex(")
        return sql.replace("@ITEM(", "json_array(").replace("@LOCKED", "")

    def render_for_one(self, update: str, columns: Mapping[str, ColumnKind]) -> str:
        """An UPDATE of many rows first copies each page that it changes, to undo the statement with."""
        places = {name: f"?{at}" for at, name in enumerate(columns, 1)}
        return re.sub(r"\br\.(\w+)", lambda found: places[found[1]], update.replace("FROM @ROWS", ""))

    def bind_insert(self, insert: Insert, rows: Iterable[Sequence[Any]]) -> list[BoundStatement]:
        # The driver binds a float or a bytearray at once, but first seeks an adapter for None or bytes.
        values: list[Any] = [_NULL if value is None else value for value in chain.from_iterable(rows)]
        width = len(insert.kinds)
        for at, kind in enumerate(insert.kinds):
            if kind == "blob":
                values[at::width] = map(bytearray.fromhex, values[at::width])
        statements = []
        step = _ROWS_PER_INSERT * width
        for start in range(0, len(values), step):
            chunk = values[start : start + step]
            sql = _insert_sql(insert, len(chunk) // width)
            statements.append(BoundStatement(sql, chunk, False))
        return statements


@cache
def _insert_sql(insert: Insert, row_count: int) -> str:
    """An error rolls the whole transaction back, so OR FAIL spares SQLite a copy of each page to undo this with."""
    row = f"({', '.join('?' * len(insert.kinds))})"
    return f"INSERT OR FAIL {insert.into} VALUES {', '.join([row] * row_count)}"


def _poll(attempt: Callable[[], Any], wait_s: float) -> Any:
    deadline = time.monotonic() + wait_s
    while True:
        try:
            return attempt()
        except (BlockingIOError, sqlite3.OperationalError):
            if time.monotonic() > deadline:
                raise
            time.sleep(_POLL_S)


def _check_version() -> None:
    if sqlite3.sqlite_version_info < VERSION_MIN:
        raise SetupError(f"SQLite {sqlite3.sqlite_version} is older than 3.38; {HOW_TO_UPGRADE}")
    if sqlite3.sqlite_version_info < VERSION_WAL_SAFE:
        log.warning(
            f"SQLite {sqlite3.sqlite_version} can, rarely, corrupt a database that two connections "
            f"write at once (mended in 3.51.3); {HOW_TO_UPGRADE}"
        )
