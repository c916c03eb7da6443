"""PostgreSQL, reached directly, through a transaction-mode pooler, or as the writable one of several hosts."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, create_engine

from fairdraw.errors import SetupError
from fairdraw.storage.backend import (
    LOCK_WAIT_MS,
    POOL_WAIT_S,
    VERSION_TABLE,
    BoundStatement,
    ColumnKind,
    Failure,
    Insert,
)
from fairdraw.values.text import json_text

_SCHEMA_LOCK = 0x6661697264726177  # "fairdraw"
_MIGRATION_LOCK_WAIT_S = 20  # longer than a frozen server keeps its locks

# The URL may override these. They bound the wait for a host that has gone silent.
_CONNECTION_DEFAULTS = {
    "application_name": "fairdraw",
    "client_encoding": "UTF8",
    "connect_timeout": "3",
    "keepalives_idle": "5",
    "keepalives_interval": "1",
    "keepalives_count": "3",
    "tcp_user_timeout": "8000",
}
# Parameters of other programs' drivers, which providers put in the URLs that they hand out.
_PARAMETER_REMEDIES = {
    "pgbouncer": "remove it, since fairdraw notices a pooler by itself",
    "schema": "write options=-csearch_path%3DNAME in its place",
}
_HOST_PARTS = ("host", "hostaddr", "port")

# The planner cannot see how many rows a batch has, and a table that was empty a second ago still looks small to it.
_PLAN_LOOKUPS = (
    "SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off"
)
# Writes only look rows up by key. The idle limit frees the locks of a frozen server. An answer must be on disk, so
# `synchronous_commit = off` is overruled, while its stronger values stand. A commit's warnings
# must arrive, whatever the server's settings.
_BEGIN_WRITE = f"""
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = {LOCK_WAIT_MS};
    SET LOCAL idle_in_transaction_session_timeout = 15000;
    {_PLAN_LOOKUPS};
    SET LOCAL jit = off;
    SET LOCAL client_min_messages = warning;
    SET LOCAL plan_cache_mode = force_generic_plan;
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'
"""
_BEGIN_READ = f"""
    BEGIN ISOLATION LEVEL REPEATABLE READ;
    SET LOCAL lock_timeout = {LOCK_WAIT_MS};
    SET LOCAL jit = off
"""
# Reading the revision locks its table until the transaction ends, and a migration waits for that lock.
# A snapshot is taken before a query waits, so a read takes the lock first.
_HOLD_REVISION = f"LOCK TABLE {VERSION_TABLE} IN ACCESS SHARE MODE"
_REVISION = f"SELECT version_num FROM {VERSION_TABLE}"
_NOW_MS = "floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint"
_EACH = r"LATERAL (SELECT t AS value, n - 1 AS key FROM jsonb_array_elements_text(\1::jsonb) WITH ORDINALITY a(t, n)) e"
_CASTS = {"int": "(value->>{})::bigint", "text": "value->>{}", "blob": "decode(value->>{}, 'hex')"}
_COLUMN_FROM_ARRAY = {
    "int": "unnest(%s::bigint[])",
    "text": "json_array_elements_text(%s::json)",
    "blob": "decode(unnest(string_to_array(%s, ',')), 'hex')",
}
_LOST_RACES = (errors.UniqueViolation, errors.DeadlockDetected, errors.SerializationFailure)
_DISCONNECTIONS = (
    errors.AdminShutdown,
    errors.CrashShutdown,
    errors.IdleInTransactionSessionTimeout,
    errors.IdleSessionTimeout,
    errors.ReadOnlySqlTransaction,
)
_NOT_AS_SET_UP = (
    errors.InsufficientPrivilege,
    errors.DuplicateTable,
    errors.InvalidSchemaName,
    errors.UndefinedTable,
    errors.UndefinedColumn,
)
# PgBouncer gives one code to every connection that it closes. After these, a retry would only wait again.
_POOLER_WAITS = ("query_wait_timeout", "query_timeout")


class _Connection(psycopg.Connection[Any]):
    def commit(self) -> None:
        """Commit, and fail if the wait for a standby was cancelled. PostgreSQL only warns, and reports success."""
        sources: list[str | None] = []

        def note(notice: errors.Diagnostic) -> None:
            sources.append(notice.source_function)  # unlike the message, never translated

        self.add_notice_handler(note)
        try:
            super().commit()
        finally:
            self.remove_notice_handler(note)
        if "SyncRepWaitForLSN" in sources:
            raise psycopg.OperationalError("its wait for the standby was cancelled")


class _Connector:
    """Of several hosts, takes the one that can write, and tries that one first from then on.

    Otherwise a first host that has gone silent would cost every new connection its whole time-out.
    """

    def __init__(self, options: dict[str, Any]) -> None:
        several = any("," in options.get(part, "") for part in _HOST_PARTS)
        self._follows_writer = several and "target_session_attrs" not in options
        self._options = options | {"target_session_attrs": "read-write"} if self._follows_writer else options

    def connect(self) -> _Connection:
        options = self._options
        connection = _Connection.connect(autocommit=True, prepare_threshold=None, **options)
        # A pooler makes up the process id that it reports, and may move a session between servers.
        if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
            connection.prepare_threshold = sys.maxsize  # prepare on request alone
        if self._follows_writer:
            self._options = _with_host_first(options, connection.info)
        return connection


def _with_host_first(options: dict[str, Any], reached: psycopg.ConnectionInfo) -> dict[str, Any]:
    """Rotate the lists of hosts and ports, so that the one that was reached leads."""
    lists = {part: options[part].split(",") for part in _HOST_PARTS if "," in options.get(part, "")}
    for at, entry in enumerate(zip(*lists.values(), strict=False)):
        named = zip(lists, entry, strict=True)
        if all(value in ("", str(getattr(reached, part))) for part, value in named):
            return options | {part: ",".join(each[at:] + each[:at]) for part, each in lists.items()}
    return options


def _options_in(url: str) -> dict[str, Any] | None:
    try:
        options: dict[str, Any] = _CONNECTION_DEFAULTS | conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        return None
    # A bare @ or / in the password spills its rest into these, which messages would then show.
    if any("@" in options.get(part, "") for part in ("host", "port", "dbname")):
        return None
    return options


def _fault_of(url: str) -> str:
    """What is wrong with a URL, and the remedy. It quotes nothing that may be part of a password."""
    address, _, query = url.partition("?")
    if "@" in query or _options_in(address) is None:
        return (
            "; write postgresql://USER:PASSWORD@HOST:PORT/NAME, "
            "with any @, / or % in the password percent-encoded"
        )
    for parameter in query.split("&"):
        name = parameter.partition("=")[0]
        if name == "password":  # a bare & in it would make a parameter of its rest
            break
        if re.fullmatch(r"\w{1,40}", name) and _options_in(f"{address}?{name}=1") is None:
            return f": PostgreSQL has no parameter {name!r}; {_PARAMETER_REMEDIES.get(name, 'remove it')}"
    return "; write each parameter as NAME=VALUE, with a name that PostgreSQL knows and the value percent-encoded"


class Postgres:
    name = "postgresql"

    def __init__(self, url: str, pool_size: int) -> None:
        options = _options_in(url)
        if options is None:
            raise SetupError(f"the database URL cannot be read{_fault_of(url)}")
        self.label = f"PostgreSQL database {options.get('dbname', '')!r}"
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=_Connector(options).connect,
            pool_size=pool_size,
            max_overflow=0,
            pool_timeout=POOL_WAIT_S,
            pool_use_lifo=True,
            hide_parameters=True,
            use_native_hstore=False,
        )

    def checkpoint_in_background(self) -> None:
        """PostgreSQL always does."""

    def close(self) -> None:
        self.engine.dispose()

    def begin(
        self, connection: Connection, *, write: bool, checked: bool, stand_ins: Sequence[str]
    ) -> str | None:
        """Begin with one message, so that the check of the revision costs no round trip."""
        driver: Any = connection.connection.driver_connection
        if write:
            statements = [_BEGIN_WRITE]
        else:
            held = [_HOLD_REVISION] if checked else []
            statements = [_BEGIN_READ, *held, *stand_ins, "SET LOCAL transaction_read_only = on"]
        if not checked:
            driver.execute(";".join(statements))
            return None
        row = driver.execute(";".join([*statements, _REVISION])).set_result(-1).fetchone()
        return str(row and row[0])

    def plan_lookups(self, driver: Any) -> None:
        driver.execute(_PLAN_LOOKUPS)

    def run(self, driver: Any, statements: Sequence[BoundStatement], *, write: bool) -> tuple[list[Any], int]:
        parts = []
        results = []
        for index, statement in enumerate(statements):
            if statement.is_query:
                parts.append(f"s{index} AS ({statement.sql})")
                results.append(f"(SELECT json_agg(item)::text FROM s{index})")
            else:
                parts.append(f"s{index} AS ({statement.sql} RETURNING 1)")
                results.append(f"(SELECT count(*) FROM s{index})")
        # The clock comes last, so it is read after any lock was granted. Planning costs more than
        # running, but only a plan made under a write's settings is worth keeping.
        sql = f"WITH {', '.join(parts)} SELECT {', '.join(results)}, {_NOW_MS}"
        parameters = [parameter for statement in statements for parameter in statement.parameters]
        *answers, now_ms = driver.execute(sql, parameters, prepare=write).fetchone()
        return answers, now_ms

    def now_ms(self, driver: Any) -> int:
        return int(driver.execute(f"SELECT {_NOW_MS}").fetchone()[0])

    def prepare(self, connection: Connection) -> None:
        encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
        if encoding != "UTF8":
            raise SetupError(f"{self.label} is in {encoding}; create one with ENCODING 'UTF8'")
        if connection.exec_driver_sql("SELECT current_schema()").scalar() is None:
            path = connection.exec_driver_sql("SHOW search_path").scalar()
            raise SetupError(
                f"{self.label} has no schema that this role may use in its search_path ({path}); "
                "CREATE SCHEMA, GRANT USAGE and CREATE on it, or correct the search_path"
            )

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET LOCAL lock_timeout = '10min'")
        connection.exec_driver_sql("SET LOCAL enable_seqscan = on")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SCHEMA_LOCK})")

    def lock_revision(self, connection: Connection) -> None:
        # Servers queue behind this lock, so it does not outwait a long reader such as pg_dump.
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{_MIGRATION_LOCK_WAIT_S}s'")
        connection.exec_driver_sql(f"LOCK TABLE {VERSION_TABLE} IN ACCESS EXCLUSIVE MODE")

    def classify(self, error: BaseException) -> Failure | None:
        if isinstance(error, _LOST_RACES):
            return Failure.LOST_RACE
        if isinstance(error, _DISCONNECTIONS):
            return Failure.DISCONNECTED
        if isinstance(error, errors.ProtocolViolation) and not str(error).startswith(_POOLER_WAITS):
            return Failure.DISCONNECTED
        if isinstance(error, psycopg.OperationalError):
            return Failure.UNAVAILABLE if error.sqlstate else Failure.DISCONNECTED
        if isinstance(error, _NOT_AS_SET_UP):
            return Failure.UNAVAILABLE
        return None

    def describe(self, error: BaseException) -> str:
        return str(error).partition("\n")[0]  # the DETAIL lines quote rows

    def render(self, sql: str, columns: Mapping[str, ColumnKind]) -> str:
        fields = ", ".join(
            f"{_CASTS[kind].format(at)} AS {name}" for at, (name, kind) in enumerate(columns.items())
        )
        sql = sql.replace("@ROWS", f"(SELECT {fields} FROM jsonb_array_elements(%s::jsonb)) AS r")
        sql = re.sub(r"@EACH\((.+?)\)", _EACH, sql)
        sql = re.sub(r"@HEX\((.+?)\)", r"encode(\1, 'hex')", sql)
        sql = re.sub(r"@UNHEX\((.+?)\)", r"decode(\1, 'hex')", sql)
        return sql.replace("@ITEM(", "json_build_array(").replace("@LOCKED", "FOR UPDATE")

    def render_for_one(self, update: str, columns: Mapping[str, ColumnKind]) -> None:
        """Each row would be a message of its own."""

    def bind_insert(self, insert: Insert, rows: Iterable[Sequence[Any]]) -> list[BoundStatement]:
        """Send each column as one array, written here because the driver would take a step for each value."""
        parameters = []
        for kind, column in zip(insert.kinds, zip(*rows, strict=True), strict=True):
            if kind == "int":
                parameters.append("{" + json_text(column)[1:-1] + "}")
            elif kind == "text":
                parameters.append(json_text(column))
            else:
                parameters.append(",".join(column))
        return [BoundStatement(_insert_sql(insert), parameters, False)]


@cache
def _insert_sql(insert: Insert) -> str:
    """The arrays of one SELECT list are unpacked in step."""
    fields = [_COLUMN_FROM_ARRAY[kind] for kind in insert.kinds]
    return f"INSERT {insert.into} SELECT {', '.join(fields)}"
