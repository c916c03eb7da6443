"""The examination of a PostgreSQL database, with no more rights than fairdraw's own role has."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

from fairdraw.errors import Busy, OutcomeUnknown
from fairdraw.operations.doctor.database import commit_latency
from fairdraw.operations.doctor.findings import Launch, Verdict, graded, level_of
from fairdraw.operations.doctor.machine import BYTES_PER_DRAW, clock_skew, free_disk, gigabytes
from fairdraw.storage import Storage, Tx
from fairdraw.storage.replica import flushed_position, replayed_position
from fairdraw.values.times import Clock

SPARE_CONNECTIONS = 5
COMMIT_WAIT_S = 3
START_S_MAX = 10  # a server notes its start twice, a moment apart

_FACTS = """
    SELECT pg_postmaster_start_time()::text, pg_backend_pid(), pg_is_in_recovery(),
        (SELECT json_object_agg(name, setting) FROM pg_settings),
        ARRAY(SELECT sync_state FROM pg_stat_replication WHERE state IS DISTINCT FROM 'backup'),
        (SELECT count(*) FROM pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL
            AND application_name <> current_setting('application_name')),
        CASE WHEN rolsuper THEN -1 ELSE rolconnlimit END, CASE WHEN rolsuper THEN -1 ELSE datconnlimit END,
        rolname, pg_database_size(datname), extract(epoch FROM pg_postmaster_start_time())::bigint,
        datname
    FROM pg_roles, pg_database WHERE rolname = session_user AND datname = current_database()
"""
_IS_FOLLOWING = "SELECT EXISTS (SELECT FROM pg_stat_wal_receiver) AND NOT pg_is_wal_replay_paused()"


class Facts(NamedTuple):
    server: str  # the same for all databases of one server
    is_pooled: bool
    is_standby: bool
    settings: dict[str, str]
    standbys: list[str | None]  # each one's sync_state; None if this role may not see it
    other_clients: int
    role_limit: int  # -1 for none, as is the next
    database_limit: int
    role: str
    database_bytes: int
    started_s: int
    origin: str | None  # the same for a database and its copy on a standby; None if withheld


class _Limit(NamedTuple):
    name: str
    room: int
    pools: int  # how many of a worker's pools count against it


def read_facts(tx: Tx) -> Facts:
    server, pid, *rest, database = tx.driver.execute(_FACTS).fetchone()
    is_pooled = pid != tx.driver.info.backend_pid  # a pooler makes up the id that it reports
    return Facts._make((server, is_pooled, *rest, _origin(tx, database)))


def _origin(tx: Tx, database: str) -> str | None:
    try:
        with tx.driver.transaction():
            [system] = tx.driver.execute("SELECT system_identifier FROM pg_control_system()").fetchone()
    except (psycopg.ProgrammingError, psycopg.NotSupportedError):
        return None
    return f"{system}/{database}"


def log_position(storage: Storage, *, is_replica: bool) -> Iterator[Verdict]:
    """Find whether a server withholds the functions that tell if the replica has caught up."""
    position = replayed_position if is_replica else flushed_position
    storage.read(Tx.now_ms)  # one that is down is reported as that
    try:
        position(storage)
    except Busy as error:
        cause = str(error).rpartition("; ")[0]
        yield Verdict(
            "log_position",
            "warning",
            f"the primary serves every report, since {cause}",
            "GRANT EXECUTE on that function, or unset FAIRDRAW_REPLICA_URL",
        )


def examine_primary(storage: Storage, facts: Facts, launch: Launch, clock: Clock) -> Iterator[Verdict]:
    yield _clock(storage, clock)
    yield _disk(facts, launch)
    if facts.is_standby:
        yield Verdict(
            "role",
            "failure",
            "this server is a standby, and takes no writes",
            "name the primary, or list every host and add target_session_attrs=read-write",
        )
        return
    for name in ("fsync", "full_page_writes"):
        is_off = facts.settings[name] == "off"
        detail = "off: a power cut can lose answers and corrupt the database" if is_off else "on"
        yield graded(name, level_of(failure=is_off), detail, _how_to_set(name, "on"))
    yield _synchronous_commit(facts)
    standbys = _standbys(facts)
    yield standbys
    if standbys.level != "failure":
        yield _commit(storage)


def examine_replica(storage: Storage, facts: Facts, home: Facts | None, clock: Clock) -> Iterator[Verdict]:
    yield _clock(storage, clock)
    if not facts.is_standby or (home and home.origin != facts.origin):
        yield Verdict(
            "role", "failure", "it is no standby of the home database", "point FAIRDRAW_REPLICA_URL at one"
        )
    elif storage.read(lambda tx: tx.driver.execute(_IS_FOLLOWING).fetchone()[0]):
        yield Verdict("role", "ok", "a standby that follows its primary")
    else:
        yield Verdict(
            "role",
            "failure",
            "this standby is cut off from its primary, or its replay is paused",
            "read its log, correct primary_conninfo, or SELECT pg_wal_replay_resume()",
        )


def connections(facts: Facts, everyone: Sequence[Facts], launch: Launch, pool_size: int) -> Verdict:
    """Compare the connections that a launch needs with the tightest limit. Databases on one server share it."""
    each = launch.servers * launch.workers * (pool_size + 1)
    plan = f"{launch.servers} servers × {launch.workers} workers × (a pool of {pool_size} + a writer)"
    if facts.is_pooled:
        return Verdict(
            "connections",
            "unknown",
            f"a pooler stands between, and must take {each:,} clients ({plan})",
            "compare that with its max_client_conn, and its pool with PostgreSQL's max_connections",
            each,
        )
    sharing = [other for other in everyone if other.server == facts.server and not other.is_pooled]
    reserved = sum(int(facts.settings.get(f"{kind}reserved_connections", 0)) for kind in ("", "superuser_"))
    unused = int(facts.settings["max_connections"]) - reserved - facts.other_clients
    limits = [_Limit("max_connections", unused, len(sharing))]
    if facts.role_limit >= 0:
        same_role = [other for other in sharing if other.role == facts.role]
        limits.append(_Limit("the role's CONNECTION LIMIT", facts.role_limit, len(same_role)))
    if facts.database_limit >= 0:
        limits.append(_Limit("the database's CONNECTION LIMIT", facts.database_limit, 1))
    limit, room, pools = min(limits, key=lambda limit: limit.room - each * limit.pools)
    needed = each * pools
    return graded(
        "connections",
        level_of(failure=needed > room, warning=needed + SPARE_CONNECTIONS > room),
        f"{needed:,} needed ({plan}{f' × {pools} databases' if pools > 1 else ''}); {limit} leaves {room:,}",
        f"raise {limit} by {needed + SPARE_CONNECTIONS - room:,}, lower FAIRDRAW_POOL_SIZE, or add PgBouncer",
        needed,
    )


def _how_to_set(name: str, value: str) -> str:
    return f"set {name} = {value} in PostgreSQL's configuration, and reload it"


def _clock(storage: Storage, clock: Clock) -> Verdict:
    return storage.read(lambda tx: clock_skew(tx.now_ms, clock))


def _disk(facts: Facts, launch: Launch) -> Verdict:
    # SQL cannot tell. A folder of that name here is its own only if it records the same start.
    with suppress(OSError, KeyError, ValueError):
        folder = Path(facts.settings["data_directory"])
        _, _, started_s, port, *_ = (folder / "postmaster.pid").read_text().splitlines()
        if abs(int(started_s) - facts.started_s) <= START_S_MAX and port == facts.settings["port"]:
            return free_disk(folder, facts.database_bytes, launch.draws)
    plan = f", and the plan adds about {gigabytes(launch.draws * BYTES_PER_DRAW)}" if launch.draws else ""
    return Verdict(
        "disk",
        "unknown",
        f"its disk cannot be seen from here; the database has {gigabytes(facts.database_bytes)}{plan}",
        "run df on its machine, and leave room for max_wal_size too",
    )


def _synchronous_commit(facts: Facts) -> Verdict:
    value = facts.settings["synchronous_commit"]
    has_standbys = facts.settings["synchronous_standby_names"]
    verdict = partial(Verdict, "synchronous_commit", remedy=_how_to_set("synchronous_commit", "on"))
    if value == "off":
        return verdict("warning", "off: fairdraw overrules it, but changes made by hand can be lost")
    if value == "local" and has_standbys:
        return verdict("failure", "local: commits wait for no standby, so a failover can lose answers")
    if value == "remote_write" and has_standbys:
        return verdict("warning", "remote_write: answers are not yet on the standby's disk")
    return verdict("ok", value, remedy=None)


def _standbys(facts: Facts) -> Verdict:
    states = facts.standbys
    verdict = partial(Verdict, "standbys")
    make_synchronous = "name them in synchronous_standby_names, or never promote them"
    if not facts.settings["synchronous_standby_names"]:
        if not states:
            return verdict("ok", "none, so this server's disk holds the only copy")
        return verdict(
            "warning", f"{len(states)}, none synchronous: a failover can lose answers", make_synchronous
        )
    if None in states:
        return verdict(
            "unknown", "this role may not see which are synchronous", f"GRANT pg_monitor TO {facts.role}"
        )
    synchronous = states.count("sync") + states.count("quorum")
    if not synchronous:
        return verdict(
            "failure",
            "no synchronous standby is connected, so every commit waits",
            "start one under an application_name that synchronous_standby_names lists",
        )
    if behind := len(states) - synchronous:
        return verdict(
            "warning",
            f"{behind} of {len(states)} not synchronous: promoting one can lose answers",
            make_synchronous,
        )
    return verdict("ok", f"{synchronous}, all synchronous")


def _commit(storage: Storage) -> Verdict:
    timers: list[threading.Timer] = []

    def disarm() -> None:
        while timers:
            timers.pop().cancel()

    def touch(tx: Tx) -> None:
        disarm()
        # A transaction that wrote no WAL is not synced. This one does, needs no table, and leaves nothing.
        tx.driver.execute("SELECT lo_unlink(lo_create(0))")
        # No time-out covers the wait for a standby, and the session would outlive this process.
        timer = threading.Timer(COMMIT_WAIT_S, _cancel, [tx.driver])
        timers.append(timer)
        timer.daemon = True
        timer.start()

    remedy = "put pg_wal on a local SSD, and keep every synchronous standby up and close by"
    try:
        return commit_latency(storage, touch, remedy)
    except OutcomeUnknown:
        return Verdict("commit", "failure", f"a commit was not confirmed within {COMMIT_WAIT_S} s", remedy)
    finally:
        disarm()


def _cancel(driver: Any) -> None:
    with suppress(psycopg.Error):
        driver.cancel_safe(timeout=COMMIT_WAIT_S)
